"""Time, from a plain build with nothing attached to it."""

from collections.abc import Sequence

from compiler_opt.engines.base import Counter, Engine, Pass


class Clock(Engine):
    name = "time"
    instrumented = False
    own_counters = ("time",)
    needs_region = False

    def why_not(self, counter: str) -> str | None:
        return None if counter == "time" else "it measures only time"

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        return [Pass(self.name, counters, timed=True)]
