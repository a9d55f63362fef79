"""`optbench run` and `optbench measure` for Python. docs/python.md has examples."""

from collections.abc import Sequence

import pandas as pd

from compiler_opt.analysis.api import samples
from compiler_opt.experiment.commands import measure_path, run_config
from compiler_opt.files import StrPath


def run(
    config: StrPath | None = None, output_dir: StrPath = "optbench-out"
) -> dict[str, pd.DataFrame]:
    """Builds and measures every variant; with no config, those of the built-in experiment.

    Gives each variant's samples as `load` does, the baseline first.
    """
    return {name: samples(result) for name, result in run_config(config, output_dir).items()}


def measure(
    executable: StrPath,
    output: StrPath | None = None,
    *,
    arguments: Sequence[str] = (),
    counters: Sequence[str] | None = None,
    engine: str | None = None,
    filter: str | None = None,
    repetitions: int | None = None,
    iterations: int | None = None,
    min_time: float | None = None,
    timeout: float | None = None,
    num_threads: int | None = None,
    isolation: str | None = None,
    working_dir: StrPath | None = None,
) -> pd.DataFrame:
    """Measures an executable that is already built, and gives its samples as `load` does."""
    result = measure_path(
        executable,
        arguments,
        output,
        working_dir,
        counters=counters,
        engine=engine,
        filter=filter,
        repetitions=repetitions,
        iterations=iterations,
        min_time=min_time,
        timeout=timeout,
        num_threads=num_threads,
        isolation=isolation,
    )
    return samples(result)
