"""Each kernel's figures, worked out from results. docs/suites.md describes them."""

import dataclasses
import re
import statistics
from collections.abc import Iterator, Mapping

from compiler_opt.results.fields import NANOSECONDS
from compiler_opt.results.model import Case, Result, Row, case_of

NATIVE = "native"
RATES = ("items_per_second", "bytes_per_second", "flops_per_second")

_THREADS = re.compile(r"/threads:(?!1\b)")


@dataclasses.dataclass
class Figures:
    executable: str
    name: str
    times: list[float]  # Each sample's time, in nanoseconds.
    rates: dict[str, float]  # Medians.
    hosts: set[str]
    work: Row  # The amounts of work that the kernel declares.
    arithmetic: float | None = None  # Fractions of the peaks.
    bandwidth: float | None = None
    against_native: float | None = None  # Speeds: 2 is twice as fast.
    against_base: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.times)


def collect(results: Mapping[str, Result]) -> dict[str, list[Figures]]:
    """Gives each variant's kernels and benchmarks with a throughput, the baseline first."""
    cases = {variant: dict(_cases(result)) for variant, result in results.items()}
    base = next(iter(cases.values()))
    for own in cases.values():
        for key, figures in own.items():
            if figures.executable != NATIVE and figures.work:
                figures.against_native = _speed(figures, own.get((NATIVE, figures.name)))
            if own is not base:
                figures.against_base = _speed(figures, base.get(key))
    return {variant: list(own.values()) for variant, own in cases.items() if own}


def peaks_of(result: Result) -> Row:
    peaks: Row = result.context.get("optbench", {}).get("peaks", {})
    return peaks


def bandwidth_roof(peaks: Row, footprint: float) -> float:
    """The most that data of this size can get: the best from the next smaller size upwards."""
    measured = {int(size): float(rate) for size, rate in peaks["bytes_per_second"].items()}
    floor = max((size for size in measured if size <= footprint), default=0)
    return max(rate for size, rate in measured.items() if size >= floor)


def _cases(result: Result) -> Iterator[tuple[Case, Figures]]:
    failed, here = set(map(case_of, result.failures)), result.context.get("host_name", "")
    executables = result.context.get("optbench", {}).get("executables", {})
    for (executable, name), samples in result.by_case().items():
        if (executable, name) in failed or not (rows := list(filter(_time, samples))):
            continue
        values = {rate: [row[rate] for row in rows if row.get(rate, 0) > 0] for rate in RATES}
        rates = {rate: statistics.median(own) for rate, own in values.items() if own}
        hosts = {row.get("host", here) for row in rows}
        work = (executables.get(executable) or {}).get("work", {}).get(name, {})
        figures = Figures(executable, name, list(map(_time, rows)), rates, hosts, work)
        # The peaks are those of one core, on the machine that led the run.
        if (peaks := peaks_of(result)) and hosts == {here} and not _THREADS.search(name):
            _set_efficiency(figures, peaks)
        yield (executable, name), figures


def _time(row: Row) -> float:
    """Gives a row's time in nanoseconds, or 0 if it is of no kernel and has no throughput."""
    if "inner_call_time" in row:
        return float(row["inner_call_time"])
    if "items_per_second" in row or "bytes_per_second" in row:
        return float(row.get("real_time", 0) * NANOSECONDS[row.get("time_unit", "ns")])
    return 0


def _set_efficiency(figures: Figures, peaks: Row) -> None:
    rates, work = figures.rates, figures.work
    if "flops_per_second" in rates and "flop_bits" in work:
        peak = peaks["flops_per_second"][str(work["flop_bits"])]
        figures.arithmetic = rates["flops_per_second"] / peak
    if "bytes_per_second" in rates:
        # Too large a footprint would give too low a roof. A byte may be both read and written.
        footprint = min(work.get("bytes", 0), work.get("buffer_bytes", 0)) / 2
        figures.bandwidth = rates["bytes_per_second"] / bandwidth_roof(peaks, footprint)


def _speed(figures: Figures, other: Figures | None) -> float | None:
    return other.median / figures.median if other and other.hosts == figures.hosts else None
