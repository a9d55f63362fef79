"""Questions to Ninja about a build."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from compiler_opt.support import process

_NAMES_A_QUERY = 5000  # Within the limit on a command line.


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

    def _ask(self, tool: str, names: Sequence[str]) -> Iterator[str]:
        for start in range(0, len(names), _NAMES_A_QUERY):
            answer = self.run(["-t", tool, *names[start : start + _NAMES_A_QUERY]])
            if answer.ok:  # Otherwise the build itself will say what is wrong with its files.
                yield from answer.text.splitlines()
