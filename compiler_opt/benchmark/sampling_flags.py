"""The flags that say how a classic script takes its samples."""

from typing import Any

from absl import flags


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("repetitions", None, "2 for exact counts, else 10.", flag_values=values)
    flags.DEFINE_float(
        "precision", None, "Sample until each case is within this percentage.", flag_values=values
    )
    flags.DEFINE_float("time_budget", None, "Seconds to measure for at most.", flag_values=values)
    flags.DEFINE_integer(
        "warmup", None, "Unrecorded runs before noisy ones: 1.", flag_values=values
    )
    flags.DEFINE_boolean("pin", True, "Pin noisy measurements to one CPU.", flag_values=values)
    flags.DEFINE_boolean("fresh", False, "Do not resume an interrupted run.", flag_values=values)
    flags.DEFINE_string("scheduler", None, "A Dask cluster to measure on.", flag_values=values)


def settings(values: flags.FlagValues) -> dict[str, Any]:
    """The same as keys of a config."""
    keys = ("repetitions", "precision", "time_budget", "warmup", "pin")
    return {key: values[key].value for key in keys}
