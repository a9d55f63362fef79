"""The tensors that an advisor is sent, as named NumPy arrays."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler_opt.errors import OptbenchError

Features = Mapping[str, NDArray[Any]]

# use_def_density is NaN for a range that cannot be spilled. TensorFlow and LiteRT put NaN in the
# last bucket and the embedded (XLA) form in the first, as all three do with -1.
_FOR_NAN = -1


class AdviceError(OptbenchError):
    """The model cannot answer, or gave an answer that the compiler must not see."""

    key = ""  # The key of the advisor's kind, once a channel has passed the error on.
    output = ""  # The failing compile's output file, if another compile may report the error.

    def within(self, function: str, key: str = "") -> "AdviceError":
        error = AdviceError(
            f"In function '{function}', {self}" if function else f"At a call, {self}"
        )
        error.key = key
        return error


def numpy_type(c_type: str) -> np.dtype[Any]:
    names = {"float": "float32", "double": "float64"}
    return np.dtype(names.get(c_type, c_type.removesuffix("_t")))


class FeatureLayout:
    """Where each feature lies in an observation. It differs between LLVM versions."""

    def __init__(self, specs: list[dict[str, Any]]) -> None:
        self.specs, self.size = specs, 0
        self.fields: dict[str, tuple[np.dtype[Any], int, int]] = {}  # Type, count and offset.
        for spec in specs:
            dtype, count = numpy_type(spec["type"]), math.prod(spec["shape"])
            self.fields[spec["name"]] = dtype, count, self.size
            self.size += count * dtype.itemsize
        # Neighbours of one type are read together, which saves most of NumPy's time.
        self.runs: list[tuple[tuple[np.dtype[Any], int, int], list[tuple[str, slice]]]] = []
        for dtype, group in itertools.groupby(self.fields, key=lambda name: self.fields[name][0]):
            names = list(group)
            ends = list(itertools.accumulate(self.fields[name][1] for name in names))
            parts = list(zip(names, map(slice, [0, *ends], ends), strict=True))
            self.runs.append(((dtype, ends[-1], self.fields[names[0]][2]), parts))

    def decode(self, data: bytearray) -> "Observation":
        """Replaces each NaN in `data`, and gives it as named arrays."""
        for place, _ in self.runs:
            if place[0].kind == "f":
                values = np.frombuffer(data, *place)
                values[np.isnan(values)] = _FOR_NAN
        return Observation(self, data)


class Observation(Features):
    """Flat arrays over `data`, made on demand, because LiteRtPolicy needs only the bytes."""

    def __init__(self, layout: FeatureLayout, data: bytearray) -> None:
        self.layout, self.data = layout, data

    def copy(self) -> "Observation":
        return Observation(self.layout, self.data.copy())

    def as_dict(self) -> dict[str, NDArray[Any]]:
        runs = [(np.frombuffer(self.data, *place), parts) for place, parts in self.layout.runs]
        return {name: run[part] for run, parts in runs for name, part in parts}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.frombuffer(self.data, *self.layout.fields[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.layout.fields)

    def __len__(self) -> int:
        return len(self.layout.fields)
