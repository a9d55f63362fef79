"""Kernel figures as cells of text, for the terminal and the report alike."""

import statistics
from collections.abc import Mapping, Sequence

from compiler_opt.report.kernels.data import Figures, bandwidth_roof
from compiler_opt.report.text import quantity
from compiler_opt.results.model import Row
from compiler_opt.support.console import printable

_NOISE = 1.1
Table = list[dict[str, str]]  # A row has a cell for each heading.
WORDS = ("kernel", "variant", "run by", "against", "best kernel", "worst kernel")  # Not numbers.


def kernel_table(figures: Sequence[Figures], baseline: str) -> Table:
    # A kernel's runtimes stand together.
    order = {name: at for at, name in enumerate(dict.fromkeys(each.name for each in figures))}
    rows = [
        {
            "kernel": each.name,
            "run by": each.executable,
            "mean": _time(statistics.fmean(each.times)),
            "median": _time(each.median),
            "min": _time(min(each.times)),
            "max": _time(max(each.times)),
            "std dev": _time(statistics.stdev(each.times)) if len(each.times) > 1 else "",
            "items/s": _scaled(each.rates.get("items_per_second")),
            "bytes/s": _scaled(each.rates.get("bytes_per_second")),
            "FLOP/s": _scaled(each.rates.get("flops_per_second")),
            "of peak B/s": _share(each.bandwidth),
            "of peak FLOP/s": _share(each.arithmetic),
            "vs native": _speed(each.against_native),
            f"vs '{baseline}'": _speed(each.against_base),
        }
        for each in sorted(figures, key=lambda each: order[each.name])
    ]
    return _filled(rows)


def speed_up_table(figures: Mapping[str, Sequence[Figures]], baseline: str) -> Table:
    groups: dict[tuple[str, str, str], list[tuple[float, str]]] = {}
    for field, against in (("against_base", baseline), ("against_native", "its native build")):
        for variant, own in figures.items():
            for each in own:
                if speed := getattr(each, field):
                    key = (variant, each.executable, against)
                    groups.setdefault(key, []).append((speed, each.name))
    rows = []
    for key, speeds in groups.items():
        row = dict(zip(("variant", "run by", "against"), key, strict=True))
        row["kernels"] = str(len(speeds))
        row["mean speed-up"] = _speed(statistics.geometric_mean(speed for speed, _ in speeds))
        even = all(speed == 1 for speed, _ in speeds)  # The same code has no best kernel.
        for rank, (speed, kernel) in {"best": max(speeds), "worst": min(speeds)}.items():
            row |= {rank: _speed(speed), f"{rank} kernel": "" if even else kernel}
        rows.append(row)
    return _filled(rows)


def peak_notes(peaks: Row, figures: Sequence[Figures]) -> list[str]:
    if not peaks:
        return []
    flops, sizes = peaks["flops_per_second"], sorted(map(int, peaks["bytes_per_second"]))
    near, far = (
        f"{giga(bandwidth_roof(peaks, size), 'B')} on {binary_size(size)}"
        for size in (sizes[0], sizes[-1])
    )
    notes = [
        f"One core's measured peaks: from {near} of data to {far}; "
        f"{giga(flops['32'], 'FLOP')} in 32 bits, {giga(flops['64'], 'FLOP')} in 64."
    ]
    beyond = [
        each.name for each in figures if max(each.bandwidth or 0, each.arithmetic or 0) > _NOISE
    ]
    if beyond:
        notes.append(
            f"A kernel that beats a peak, as {printable(beyond[0])} does, does less work than it "
            "declares, or uses more than one core. The compiler may have removed some of the work."
        )
    return notes


def giga(rate: float, unit: str) -> str:
    return f"{float(f'{rate / 1e9:.3g}'):g} G{unit}/s"


def _scaled(value: float | None) -> str:
    return "" if value is None else quantity(float(f"{value:.3g}"))


def binary_size(size: int) -> str:
    return f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB"


def _time(nanoseconds: float) -> str:
    return quantity(nanoseconds, time=True)


def _share(fraction: float | None) -> str:
    if fraction is None:
        return ""
    return f"{fraction:.1%}" if fraction >= 0.0005 else "<0.1%"


def _speed(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.3f}x"


def _filled(rows: Table) -> Table:
    """Drops the columns that are empty."""
    header = [key for key in (rows[0] if rows else ()) if any(row[key] for row in rows)]
    return [{printable(key): printable(row[key]) for key in header} for row in rows]
