"""Turns the trace of one executable's runs into facts, for the cache, the journal and its twins."""

from collections.abc import Iterable, Sequence

from compiler_opt.cache import store
from compiler_opt.cache.manifest import UNSEEN, Fact, Observer, facts_of, surroundings
from compiler_opt.cache.paths import PathMap
from compiler_opt.cache.trace import Trace
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program


class ProgramInputs:
    def __init__(self, programs: Sequence[Program], paths: PathMap, spreads: bool) -> None:
        """`spreads` says that it runs on a cluster, and that its inputs are traced beforehand."""
        self.now = Observer(paths, surroundings())
        modules = [module for each in programs for module in each.modules]
        # Their code is hashed apart, without the paths and debug information in it.
        self._modules = {str(path) for module in modules for path in (module, module.resolve())}
        self._hashes = {each: store.remembered_hash(each) for each in modules}
        self._needs_trace = not spreads and not harness_of(programs[0]).lists_all_its_code

    def code_is_unchanged(self) -> bool:
        return all(store.remembered_hash(path) == was for path, was in self._hashes.items())

    def at_the_start(self) -> set[Fact]:
        return facts_of(self.now.settings)

    def news(self, trace: Trace | None) -> set[Fact]:
        """What it has used since the last call. The files that it changes are its own doing."""
        if not trace:
            return {UNSEEN} if self._needs_trace else set()
        trace.update()
        paths, trace.news = trace.news, []
        return self.facts(trace, (each for each in paths if not trace.has_altered(each)))

    def facts(self, trace: Trace, paths: Iterable[str]) -> set[Fact]:
        if not trace.started or not trace.complete:
            return {UNSEEN}
        files = (each for each in paths if each not in self._modules)
        return {self.now.fact(each, trace.inputs[each]) for each in files}
