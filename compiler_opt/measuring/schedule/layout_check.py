"""Holds a program in another layout to what it does as the project linked it."""

import filecmp
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from compiler_opt.cache.trace import Trace
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
)
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.sampler import Outcomes
from compiler_opt.model.layout import Layout
from compiler_opt.results.model import Failure

Layouts = Mapping[Side, Layout]
_Key = tuple[Side, int]

# A program that prints a time or a random number differs now and then, whatever its layout.
_RERUNS = 3


class LayoutCheck:
    def __init__(self, as_linked: Outcomes) -> None:
        self._printed = {
            key: each.printed for key, each in as_linked.items() if isinstance(each, Reading)
        }
        self.doubted: set[_Key] = set()
        self._layouts: Layouts = {}  # The first in which a case was doubted.

    def accepts(self, side: Side, index: int, outcome: Outcome, layouts: Layouts) -> bool:
        """Whether the case behaved as it does when linked as usual. If not, ask `objection`."""
        if not layouts or not self._departs((side, index), outcome):
            return True
        if not self.doubted or layouts is self._layouts:
            self.doubted.add((side, index))
            self._layouts = layouts
        return False

    def objection(self, run: Callable[[Layouts], Outcomes]) -> str | None:
        """Why layouts cannot be used, if a doubted case differs every time that `run` runs it."""
        blamed, failed = set(self.doubted), False
        for _ in range(_RERUNS):
            relinked = run(self._layouts)
            blamed &= self._departing(relinked)
            blamed -= self._departing(run({})) if blamed else set()
            failed = any(isinstance(relinked[key], Failure) for key in blamed)
            if failed or not blamed:
                break
        self._printed |= dict.fromkeys(self.doubted)  # What they print says nothing.
        self.doubted, self._layouts = set(), {}
        how = "failed" if failed else "printed something else"
        return f"it {how} when it was linked again" if blamed else None

    def _departing(self, outcomes: Outcomes) -> set[_Key]:
        return {key for key, outcome in outcomes.items() if self._departs(key, outcome)}

    def _departs(self, key: _Key, outcome: Outcome) -> bool:
        return isinstance(outcome, Failure) or self._printed.get(key) not in (None, outcome.printed)


def other_code(layout: Layout, trace: Trace) -> str | None:
    """How a traced run in this layout ran code that the layout does not move."""
    if not trace.started or trace.traces:
        return None
    opened = [path for path, used in trace.inputs.items() if used.opened]
    files = {Path(os.path.realpath(path)) for path in opened}
    for built in layout.files:
        if built not in files:
            return f"it does not run {built.name} from where the build put it"
        for file in files - {built}:
            if file.is_file() and os.access(file, os.R_OK) and filecmp.cmp(file, built, False):
                return f"it runs {file.name}, a copy of {built.name} that was not linked again"
    return None
