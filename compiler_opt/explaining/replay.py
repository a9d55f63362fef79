"""Replays decisions for a search: a build makes the code again, and a harness counts the case."""

import contextlib
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compiler_opt import _core
from compiler_opt.advisors.channel import Answer
from compiler_opt.building.replays import FunctionRebuild, served_models
from compiler_opt.engines.choose import plan_passes
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.experiment.config import BUILTIN, Experiment, validated
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.recorded_compiles import build_behind
from compiler_opt.explaining.stored_variants import StoredVariant
from compiler_opt.explaining.trials import Replay, Tally
from compiler_opt.harnesses.base import CannotListError, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.results.model import Failure
from compiler_opt.results.private import LOCAL_FOLDER
from compiler_opt.results.profiles_format import Function, plain_name
from compiler_opt.support import build_dirs
from compiler_opt.support.files import file_hash, scratch_folder
from compiler_opt.support.stand_ins import standing_in


@contextlib.contextmanager
def open_replay(counts: Counts, function: Function) -> Iterator[Replay]:
    build = build_behind(counts, function)
    with build_dirs.locked(build, shared=False), scratch_folder() as scratch:
        yield _BuildReplay(counts, function, build, scratch)


def experiment_of(variant: StoredVariant, **settings: Any) -> Experiment:
    """The suite that gave a result, and the settings that say how its cases run."""
    if "local" in variant.context and "suite" not in variant.context:
        raise UsageError(
            f"{variant.path} has lost the folder {LOCAL_FOLDER} that was beside it, which says "
            "how its programs run. Run the experiment again."
        )
    if "suite" not in variant.context:
        raise UsageError(f"{variant.path} is no result of `optbench run`, so nothing is rebuilt.")
    ways = ("timeout", "num_threads", "isolation", "min_time", "pin")
    table = {key: value for key, value in variant.context["settings"].items() if key in ways}
    table |= {**BUILTIN, "suite": variant.context["suite"], **settings}
    return validated(Experiment, table, str(variant.path))


class _BuildReplay:
    def __init__(self, counts: Counts, function: Function, build: Path, scratch: Path) -> None:
        self.models = served_models(build)
        self._counts, self._function, self._build, self._scratch = counts, function, build, scratch
        self._rebuild: FunctionRebuild | None = None
        self._request: Request | None = None
        self._tallies: dict[str, Tally] = {}  # By the code's hash: most decisions change nothing.

    def compile(self, answer: Answer) -> str:
        self._rebuild = self._rebuild or FunctionRebuild(
            self._build, self._function, self.models, self._scratch
        )
        return self._rebuild.compile(answer)

    def count(self, answer: Answer) -> Tally:
        assert self._rebuild
        code = file_hash(self._rebuild.product)
        if code not in self._tallies:
            self._request = self._request or self._first_request()
            module, ours = self._function.module.path.resolve(), self._build / build_dirs.MARKER
            with tempfile.TemporaryDirectory(dir=ours) as folder:
                self._rebuild.link(Path(folder, module.name), answer)
                with standing_in(ours, {module: Path(folder, module.name)}):
                    self._tallies[code] = _run(self._request, module)
        return self._tallies[code]

    def _first_request(self) -> Request:
        executable, case = self._counts.case
        experiment = experiment_of(self._counts.variant, iterations=self._counts.iterations)
        programs = {each.name: each for each in experiment.suite.programs(self._build)}
        program, limits = programs[executable], experiment.limits
        try:
            cases = harness_of(program).list_cases(program, limits)
        except CannotListError as error:
            raise OptbenchError(f"{executable}: {error}") from None
        name, number = (case, "1") if case in cases else case.rpartition(" #")[::2]
        chosen = [index for index, each in enumerate(cases) if each == name][int(number) - 1 :][:1]
        (counting,) = plan_passes(["instructions"], "exact", {})
        return Request(program, cases, chosen, counting, limits, profile=True)


def _run(request: Request, replaced: Path) -> Tally:
    profile: dict[str, list[int]] = {}
    for _, outcome in harness_of(request.program).collect(request):
        if isinstance(outcome, Failure):
            raise OptbenchError(f"The case failed in a replay: {outcome.message}")
        profile = outcome.profile or {}
    if str(replaced) not in profile:
        raise OptbenchError(f"The case did not run the {replaced.name} that was linked for it.")
    tally = defaultdict[str, Counter[str]](Counter)
    tables = [_core.BlockTable(Path(module)) for module in profile]
    exports = [table.exports() for table in tables]
    for table, pairs in zip(tables, profile.values(), strict=True):
        blocks = table.describe(pairs[::2], (), exports)
        for (symbol, _, text), times in zip(blocks, pairs[1::2], strict=True):
            weights = json.loads(text)["weights"]
            tally[plain_name(symbol)].update({name: n * times for name, n in weights.items()})
    return tally
