from collections.abc import Sequence

from compiler_opt.engines.base import Counter, Engine, Pass


class KernelRunner(Engine):
    name = "kernel"

    def why_not(self, counter: str) -> str | None:
        return "it has no such counter"

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        return []
