"""Block counts times static weights. Needs no PMU, but a build of its own."""

import platform
from collections.abc import Sequence

from compiler_opt.engines.base import Counter, Engine, Pass

COUNTERS = ("instructions", "loads", "stores", "branches", "spills", "reloads", "external_calls")


class Exact(Engine):
    name = "exact"

    def why_not(self, counter: str) -> str | None:
        if platform.machine() not in ("x86_64", "aarch64"):
            return "it works on x86-64 and AArch64 only"
        return None if counter in COUNTERS else f"it counts only {', '.join(COUNTERS)}"

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        # The second run shows whether the program itself is deterministic.
        return [
            Pass(self.name, counters, instrumented=True, default_repetitions=2, deterministic=True)
        ]
