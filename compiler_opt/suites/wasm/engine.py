"""The sizes, times and rates of kernels, native and WebAssembly. docs/suites.md defines them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from compiler_opt.engines.base import Counter, Engine, Pass

TIMES = ("inner_call_time", "call_time", "program_load_time", "runtime_startup_time")
SIZES = ("program_size", "program_size_gzip", "runtime_size", "runtime_size_gzip")
# Each rate, with the amount that a kernel declares for it.
RATES = {"items_per_second": "elements", "bytes_per_second": "bytes", "flops_per_second": "flops"}

TRAITS: Mapping[str, Mapping[str, Any]] = {
    **{name: {"unit": "ns", "noisy": True} for name in TIMES},
    **{name: {"unit": "bytes", "noisy": False} for name in SIZES},
    **{name: {"higher_is_better": True, "noisy": True} for name in RATES},
}


class KernelRunner(Engine):
    name = "kernel"
    own_counters = tuple(TRAITS)
    suite = "wasm"

    def why_not(self, counter: str) -> str | None:
        return None if counter in TRAITS else "it has no such counter"

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        described = [dataclasses.replace(each, traits=TRAITS[each.source]) for each in counters]
        timed = [each for each in described if each.source not in SIZES]
        sized = [each for each in described if each.source in SIZES]
        passes = [
            Pass(self.name, timed, self_paced=True),
            Pass(self.name, sized, default_repetitions=1, deterministic=True, self_paced=True),
        ]
        return [one for one in passes if one.counters]
