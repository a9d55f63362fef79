"""The roofline plot (Williams, Waterman and Patterson, 2009), as SVG."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from compiler_opt.report.kernels.data import Figures, bandwidth_roof
from compiler_opt.report.kernels.tables import binary_size, giga
from compiler_opt.results.model import Row
from compiler_opt.support.console import printable

_WIDTH, _HEIGHT = 380, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 372, 8, 342
# Centred on the origin. Shapes differ as well as colours.
_MARKS = {
    "native": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "node": "m-3.5-3.5h7v7h-7z",
    "chromium": "m0-5 4.8 8.4h-9.6z",
}


@dataclasses.dataclass(frozen=True)
class _Axis:
    low: float  # Powers of ten.
    high: float
    start: float  # Pixels.
    end: float

    def __call__(self, value: float) -> float:
        share = (math.log10(value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        return [10.0**power for power in range(math.ceil(self.low), math.floor(self.high) + 1)]


def rooflines(figures: Mapping[str, Sequence[Figures]], peaks: Row) -> dict[str, str]:
    """Plots the kernels that declare flops and bytes, once for each variant on the same scales."""
    points = {
        variant: [each for each in own if each.arithmetic and each.bandwidth]
        for variant, own in figures.items()
    }
    everyone = [each for own in points.values() for each in own]
    if not everyone:
        return {}
    flops = list(peaks["flops_per_second"].values())
    ridges = [min(flops) / bandwidth_roof(peaks, 0), max(flops) / bandwidth_roof(peaks, math.inf)]
    xs = [math.log10(value) for value in (*map(_intensity, everyone), *ridges)]
    ys = [math.log10(value) for value in (*map(_flops, everyone), *flops)]
    x = _Axis(min(xs) - 0.7, max(xs) + 0.9, _LEFT, _RIGHT)
    # The names stand below the lowest point.
    y = _Axis(min(ys) - 0.6 * max(max(ys) - min(ys), 1), max(ys) + 0.25, _BOTTOM, _TOP)
    backdrop = "".join([*_grid(x, y), *_roofs(peaks, x, y)])
    return {
        variant: f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Roofline plot">'
        f"{backdrop}{''.join(_points(own, x, y))}</svg>"
        for variant, own in points.items()
        if own
    }


def legend(figures: Sequence[Figures]) -> str:
    return "".join(
        f'<span><svg viewBox="-6 -6 12 12"><path class="{name}" d="M0 0{mark}"/></svg>{name}</span>'
        for name, mark in _MARKS.items()
        if any(each.executable == name for each in figures)
    )


def _flops(figures: Figures) -> float:
    return figures.rates["flops_per_second"]


def _intensity(figures: Figures) -> float:
    return _flops(figures) / figures.rates["bytes_per_second"]


def _text(x: float, y: float, words: str, anchor: str = "start", angle: float = 0) -> str:
    place = f"translate({x} {y}) rotate({angle:.1f})"
    return f'<text transform="{place}" text-anchor="{anchor}">{escape(printable(words))}</text>'


def _grid(x: _Axis, y: _Axis) -> Iterator[str]:
    for tick in x.ticks():
        yield f'<path class="rule" d="M{x(tick)} {_TOP}V{_BOTTOM}"/>'
        yield _text(x(tick), _BOTTOM + 15, f"{tick:g}", "middle")
    for tick in y.ticks():
        yield f'<path class="rule" d="M{_LEFT} {y(tick)}H{_RIGHT}"/>'
        yield _text(_LEFT - 6, y(tick) + 4, f"{tick / 1e9:g}", "end")
    yield f'<path class="rule" d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}V{_TOP}z"/>'
    yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "operations per byte", "middle")
    yield _text(13, (_TOP + _BOTTOM) / 2, "GFLOP/s", "middle", -90)


def _roofs(peaks: Row, x: _Axis, y: _Axis) -> Iterator[str]:
    flops, sizes = peaks["flops_per_second"], sorted(map(int, peaks["bytes_per_second"]))
    for bits, peak in flops.items():
        yield f'<path class="roof" d="M{x(peak / bandwidth_roof(peaks, 0))} {y(peak)}H{_RIGHT}"/>'
        yield _text(_RIGHT - 4, y(peak) - 4, f"{bits}-bit: {peak / 1e9:.3g}", "end")
    top = max(flops.values())
    for size in (sizes[0], sizes[-1]):
        rate = bandwidth_roof(peaks, size)
        first = max(10**x.low, 10**y.low / rate)
        (x0, y0), (x1, y1) = (x(first), y(first * rate)), (x(top / rate), y(top))
        yield f'<path class="roof" d="M{x0} {y0}L{x1} {y1}"/>'
        angle = math.degrees(math.atan2(y1 - y0, x1 - x0))
        yield _text(x0 + 6, y0 - 14, f"{binary_size(size)}: {giga(rate, 'B')}", "start", angle)


def _points(figures: Sequence[Figures], x: _Axis, y: _Axis) -> Iterator[str]:
    highest = {each.name: each for each in sorted(figures, key=_flops)}
    free = -math.inf  # A name that would overlap the last one is left to the tooltips.
    for each in sorted(highest.values(), key=_intensity):
        at = x(_intensity(each))
        yield f'<path class="stem" d="M{at} {y(_flops(each))}V{_BOTTOM}"/>'
        if at >= free:
            yield _text(at - 4, _BOTTOM - 5, each.name[:20], "start", -90)
            free = at + 11
    for each in figures:
        kind = each.executable if each.executable in _MARKS else "native"
        tip = printable(f"{each.name}, {each.executable}: {giga(_flops(each), 'FLOP')}")
        yield (
            f'<path class="{kind}" d="M{x(_intensity(each))} {y(_flops(each))}{_MARKS[kind]}">'
            f"<title>{escape(tip)}</title></path>"
        )
