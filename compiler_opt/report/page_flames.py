"""The flame graphs of report.html, which assets/flame.js draws."""

import base64
import contextlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compiler_opt.analysis.comparison import Comparison, in_turns
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.choice import simulated_counters
from compiler_opt.explaining.graphs import open_graphs
from compiler_opt.explaining.stored_variants import find_cases, open_variant
from compiler_opt.report.explanation.side_by_side import clip_function
from compiler_opt.results.model import Case
from compiler_opt.support.console import printable

if TYPE_CHECKING:
    from compiler_opt.explaining.flames import Frame

MOST_FLAMES = 900  # The page's variants share them. Each takes up to a few kilobytes.
_LONGEST_NAME = 120


def flame_graphs(
    comparison: Comparison, paths: Mapping[str, Path], comparisons: int
) -> dict[Case, str]:
    """Gives each as deflated JSON. If there are too many, the cases that changed most have one."""
    base, exp = map(paths.get, comparison.variants)
    rows = in_turns(comparison.changes[counter] for counter in simulated_counters(comparison))
    cases = list(dict.fromkeys(row.case for row in rows))[: MOST_FLAMES // comparisons]
    if not (base and exp and cases):
        return {}
    from compiler_opt.explaining.flames import flame  # It brings SciPy's sparse matrices.

    variants, packed = (open_variant(base), open_variant(exp)), {}
    for case in cases:
        with contextlib.suppress(OptbenchError):  # The case's explanation says what is wrong.
            if graphs := open_graphs(variants, find_cases(*variants, *case)):
                data = {
                    "counter": printable(graphs.counters[0]),
                    "variants": list(map(printable, comparison.variants)),
                    "root": _frame(flame(graphs, graphs.counters[0])),
                }
                text = json.dumps(data, separators=(",", ":")).encode()
                packed[case] = base64.b64encode(zlib.compress(text)).decode()
    return packed


def _frame(frame: "Frame") -> list[Any]:
    """Its name, its library if it is in one, each side's cost, its own change, and its callees."""
    about = frame.function.describe() if frame.function else {"function": "all", "library": False}
    return [
        clip_function(str(about["function"]), _LONGEST_NAME),
        printable(str(about["module"])) if about["library"] else "",
        *(round(cost, 2) for cost in (*frame.cost.tolist(), float(frame.own[1] - frame.own[0]))),
        list(map(_frame, frame.children)),
    ]
