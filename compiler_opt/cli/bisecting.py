"""`optbench run --bisect`: the exit statuses that `git bisect run` understands.

It takes 125 for a commit that cannot be tested, any other status from 1 to 127 for a bad one, and
stops at a higher one. So nothing but the gate, or a failing case, may give such a status.
"""

import argparse
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from compiler_opt.cli import options
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console
from compiler_opt.support.exits import exit_status

if TYPE_CHECKING:
    from compiler_opt.analysis.comparison import Comparison

SKIP, ABORT = 125, 128


def bisected(arguments: argparse.Namespace, run: Callable[[], int]) -> int:
    verdicts = []

    def step() -> int:
        _check(arguments)
        try:
            verdicts.append(run())
        except OptbenchError as error:
            console.error(str(error))
            verdicts.append(SKIP)
        return 0

    try:
        status = exit_status(step)
    except Exception:  # Python would exit 1.
        traceback.print_exc()
        status = ABORT
    if status:
        return max(status, ABORT)
    meaning = {0: "is good", SKIP: "cannot be tested"}.get(verdicts[0], "is bad")
    console.note(f"--bisect: this commit {meaning}.")
    return verdicts[0]


def gated(comparisons: list["Comparison"], gate: int) -> int:
    """A case that fails in the baseline too says nothing of the commit, unless no other is left."""
    failures = (row for each in comparisons for row in each.matching.failures)
    base_fails = any(row["side"] == "base" for row in failures)
    return SKIP if base_fails and not any(each.case_count for each in comparisons) else gate


def _check(arguments: argparse.Namespace) -> None:
    """What would be wrong at every commit stops the search at the first."""
    from compiler_opt.engines.choose import plan_passes
    from compiler_opt.experiment.changes import UNCHANGED, Changes
    from compiler_opt.experiment.config import overridden, read_config
    from compiler_opt.experiment.quick_start import config_for_sources, config_of
    from compiler_opt.model.options import OPTIONS
    from compiler_opt.support.ready_configs import find_config

    changes = Changes(arguments.pgo, arguments.against)
    table = config_for_sources(
        arguments.config, arguments.variant, arguments.executable, arguments.passed_on, changes
    )
    values = options.values(arguments)
    given = {key: values[key] for key in OPTIONS if values[key] is not None}
    with config_of(arguments.config, table) as config:
        if config is None:
            return
        experiment = overridden(
            read_config(find_config(config), UNCHANGED if table else changes), given
        )
    plan_passes(experiment.counters, experiment.engine, {})
    if arguments.fail_above is not None and len(experiment.variants) < 2:
        raise UsageError(
            "--fail_above needs a second variant. Add a baseline that does not change."
        )
