"""`optbench run` and `optbench measure` for Python. docs/config.md has examples."""

from collections.abc import Sequence

import pandas as pd

from compiler_opt.experiment.commands import measure_path, run_config
from compiler_opt.report.api import samples
from compiler_opt.support.files import StrPath


def run(
    config: StrPath | None = None,
    output_dir: StrPath = "optbench-out",
    *,
    counters: Sequence[str] | None = None,
    filter: str | None = None,
    repetitions: int | None = None,
    measure_same_code: bool | None = None,
    precision: float | None = None,
    time_budget: float | None = None,
    warmup: int | None = None,
    pin: bool | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
) -> dict[str, pd.DataFrame]:
    """Builds and measures every variant; with no config, those of the built-in experiment.

    `config` is a file, or the name of a ready one. Gives each variant's samples as `load` does,
    the baseline first. Keywords replace the config's keys of the same name.
    """
    results = run_config(
        config,
        output_dir,
        counters=counters,
        filter=filter,
        repetitions=repetitions,
        measure_same_code=measure_same_code,
        precision=precision,
        time_budget=time_budget,
        warmup=warmup,
        pin=pin,
        fresh=fresh,
        scheduler=scheduler,
    )
    return {name: samples(result) for name, result in results.items()}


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
    precision: float | None = None,
    time_budget: float | None = None,
    warmup: int | None = None,
    pin: bool | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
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
        precision=precision,
        time_budget=time_budget,
        warmup=warmup,
        pin=pin,
        fresh=fresh,
        scheduler=scheduler,
    )
    return samples(result)
