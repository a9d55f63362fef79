"""The flags that say how a classic script measures."""

from collections.abc import Collection
from typing import Any

from absl import flags

from compiler_opt.model.options import OPTIONS, Options, described

# The scripts have older names for the counters, and one variant.
_USUAL = {*OPTIONS, "fresh"} - {"counters", "measure_same_code"}
_DEFINE = {bool: flags.DEFINE_boolean, int: flags.DEFINE_integer, float: flags.DEFINE_float}


def define(values: flags.FlagValues, names: Collection[str] = _USUAL) -> None:
    for name, kind, _, about in described():
        if name in names:
            default = getattr(Options, name) if kind is bool else None
            _DEFINE.get(kind, flags.DEFINE_string)(name, default, about, flag_values=values)
    if "fresh" in names:
        flags.DEFINE_boolean("fresh", False, "Build and measure everything again.", values)
        flags.DEFINE_boolean("verbose", False, "Say why each thing is done again.", values)
        flags.DEFINE_string("scheduler", None, "A Dask cluster to measure on.", values)


def settings(values: flags.FlagValues) -> dict[str, Any]:
    """Turns the flags that were given into keys of a config."""
    return {
        name: values[name].value
        for name in OPTIONS
        if name in values and values[name].value is not None
    }
