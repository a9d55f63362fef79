"""The classic report's arithmetic: geometric means of the samples, and no test."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from compiler_opt.analysis.cases import match_cases
from compiler_opt.analysis.counters import select_counters
from compiler_opt.analysis.side import Floats, Indices, Side
from compiler_opt.analysis.traits import traits_of


@np.errstate(all="ignore")
def geomean_report(base: Side, exp: Side, counters: Sequence[str] | None) -> pd.DataFrame:
    """name, counter, improvement, base_spread, exp_spread; NaN where undefined."""
    matching = match_cases(base, exp)
    uses = Counter(matching.names)
    # The report has no column for the executable.
    names = pd.Series(
        name if uses[name] == 1 else f"{executable}/{name}"
        for executable, name in zip(matching.shown_executables, matching.names, strict=True)
    )
    tables = []
    for counter in select_counters(base, exp, counters)[0]:
        if not counters and traits_of((base, exp), counter).per_executable:
            continue  # Every run records code_size, and this report is of what was asked for.
        of_base = _geomeans(matching.case_of_sample[0], base.values(counter.columns[0]))
        of_exp = _geomeans(matching.case_of_sample[1], exp.values(counter.columns[1]))
        a, b = of_base.align(of_exp, join="inner", axis=0)
        ratio = (b["geomean"] / a["geomean"]).mask(a["geomean"] == b["geomean"], 1.0)
        columns = {
            "name": names[a.index],
            "counter": counter.name,
            "improvement": (1 - ratio).where(np.isfinite(ratio)),
            "base_spread": a["spread"],
            "exp_spread": b["spread"],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).sort_index(kind="stable") if tables else pd.DataFrame()


def _geomeans(case: Indices, values: Floats) -> pd.DataFrame:
    used = (case >= 0) & ~np.isnan(values)
    samples = pd.DataFrame({"value": values[used], "log": np.log(values[used])})
    cases = samples.groupby(case[used])
    low, high = cases["value"].min(), cases["value"].max()
    geomean = cases["log"].mean().transform(np.exp).where(low > 0)
    # Equal samples are their own geomean, without rounding, and even if they are 0.
    geomean = geomean.mask((low == high) & (low >= 0), low)
    spread = (cases["value"].std() / geomean).mask(low == high, 0.0)
    return pd.DataFrame({"geomean": geomean, "spread": spread})
