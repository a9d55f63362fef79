"""Questions to Ninja about a build."""

import dataclasses
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from compiler_opt.building.calls import Call, Reader, split_words
from compiler_opt.support import console, process

_NAMES_A_QUERY = 5000  # Within the limit on a command line.
_MANY_TARGETS = 50_000  # Ninja loads them for each question: 33 s for Chromium's 266,000.
_COMPILER = re.compile(r"\b(clang|gcc|g\+\+|cc)(\+\+)?(-\d+)?$")


@dataclasses.dataclass(frozen=True)
class Ninja:
    directory: Path
    program: str
    environment: Mapping[str, str]

    def run(self, arguments: Sequence[str], **environment: str) -> process.Output:
        env = {**self.environment, **environment}
        return process.capture([self.program, *arguments], cwd=self.directory, env=env)

    def inputs(
        self, targets: Sequence[str], follow: Callable[[str], object]
    ) -> dict[str, list[str]]:
        """What each is made from, without what only has to come first. Also for those to follow."""
        inputs: dict[str, list[str]] = {}
        while targets:
            current: list[str] = []
            listing_inputs = False
            for line in self._ask("query", targets):
                if not line.startswith(" "):
                    current = inputs.setdefault(line.removesuffix(":"), [])
                elif not line.startswith("    "):
                    listing_inputs = line.startswith("  input: ")
                elif listing_inputs and not line.startswith("    || "):
                    current.append(line[4:].removeprefix("| "))
            found = {name for target in targets for name in inputs.setdefault(target, [])}
            targets = [name for name in found if name not in inputs and follow(name)]
        return inputs

    def calls(
        self, since: int, launched: Callable[[str], bool], reader: Reader, toolchain: str
    ) -> Iterator[Call]:
        """The commands that ran past the launcher: generators, assemblers, CMake itself."""
        cwd, inside = str(self.directory), f"{self.directory}/"
        if max(reader.changed_at(f"{cwd}/{f}") for f in ("build.ninja", ".ninja_log")) < since:
            return
        rules = dict(line.rpartition(": ")[::2] for line in self._ask("targets", ["all"]))
        if len(rules) >= _MANY_TARGETS:
            console.note(f"Asking Ninja about its {len(rules):,} targets, which can take minutes.")
        paths = {name: os.path.normpath(self.directory / name) for name in rules}
        made = [
            name
            for name, path in paths.items()
            if rules[name] != "phony" and reader.changed_at(path) >= since and not launched(path)
        ]
        inputs = self.inputs(made, lambda name: rules.get(name) == "phony")
        listed = self._listed(made, reader)
        commands = self._commands({rules[name] for name in made})
        for name in made:
            declared = dict.fromkeys(pending := list(inputs[name]))
            for each in pending:  # Grows meanwhile.
                if rules.get(each) == "phony":
                    pending += [other for other in inputs[each] if other not in declared]
                    declared |= dict.fromkeys(inputs[each])
            watched = {str(self.directory / each) for each in declared} | listed.get(name, set())
            if name.startswith("build.ninja"):  # The generator has its own files in hand.
                watched = {
                    each for each in watched if not os.path.realpath(each).startswith(inside)
                }
            words = commands.get(name, [])
            reads = {each for each in reader.named(cwd, words) if reader.changed_at(each) < since}
            if any(map(_COMPILER.search, words)):
                reads.add(toolchain)
            started, searched = reader.changed_at(paths[name]), reader.searched(cwd, words)
            yield Call(paths[name], started, reads - watched, searched, frozenset(watched))

    def _listed(self, outputs: Sequence[str], reader: Reader) -> dict[str, set[str]]:
        """By the outputs' dependency files, some of which Ninja takes in, and some not."""
        listed: dict[str, set[str]] = {}
        current: set[str] = set()
        for line in self._ask("deps", outputs):
            if line.startswith("    "):
                current.add(str(self.directory / line[4:]))
            else:
                current = listed.setdefault(line.partition(": ")[0], set())
        for rules in self.directory.glob("*.ninja"):
            for name in re.findall(rb"(?m)^ +depfile = (.+)", rules.read_bytes()):
                file = self.directory / re.sub(r"\$([ :$])", r"\1", os.fsdecode(name))
                text = os.fsdecode(file.read_bytes()) if file.is_file() else ""
                for output in split_words(text.partition(":")[0]):
                    listed[output] = reader.listed(str(self.directory), text)
        return listed

    def _commands(self, rules: set[str]) -> dict[str, list[str]]:
        text = "".join(self._ask("compdb", sorted(rules))).replace("][", ",")
        entries = json.loads(text or "[]", strict=False)
        return {entry["output"]: split_words(entry["command"]) for entry in entries}

    def _ask(self, tool: str, names: Sequence[str]) -> Iterator[str]:
        for start in range(0, len(names), _NAMES_A_QUERY):
            answer = self.run(["-t", tool, *names[start : start + _NAMES_A_QUERY]])
            if answer.ok:  # Otherwise the build itself will say what is wrong with its files.
                yield from answer.text.splitlines()
