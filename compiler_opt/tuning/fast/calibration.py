"""Sets up the fast scorer, and holds it against the exact one."""

import dataclasses
import functools
import math
import platform
from collections.abc import Sequence

import numpy as np
import pandas as pd
import psutil

from compiler_opt.advisors.kinds import EVICTION, INLINER, PRIORITY
from compiler_opt.advisors.models import Model
from compiler_opt.errors import OptbenchError
from compiler_opt.support import console
from compiler_opt.support.files import scratch_folder
from compiler_opt.toolchain import emulation
from compiler_opt.tuning.exact import ExactScorer
from compiler_opt.tuning.fast.estimator import EFFECTS, Estimator
from compiler_opt.tuning.fast.marks import MarkedRun, read_marked_run
from compiler_opt.tuning.fast.server import Plan, PlannedFunction, Server
from compiler_opt.tuning.fast.tools import tools_for

TOLERANCE = 0.001  # Of each real count.
_AIM = TOLERANCE / 4  # It leaves room for the policies that are not checked.
_SHARES = (0.99, 0.999, 1)  # Colder functions are added until the error is that small.
_BYTES_A_FUNCTION = 5 << 20  # A server takes about 2 MB, and two may be alive.
# For each kind, a sensible policy and a poor one.
_TRIALS = {
    EVICTION: (lambda features: EVICTION.replies(features)[0], EVICTION.mock),
    PRIORITY: (lambda features: features["li_size"], PRIORITY.mock),
}


def calibrated(exact: ExactScorer) -> Estimator:
    """Raises an error that says why, if the fast scorer cannot work or is not accurate enough."""
    _check_applies(exact)
    flag = tools_for(exact.plain.toolchain).plugin_flag
    anchor = exact.baseline
    cases = list(dict.fromkeys(_cases(anchor)))
    with scratch_folder() as folder:
        exact.count_with_flag(flag, folder / "marked.json")
        run = read_marked_run(folder / "marked.json", cases)
    plans = _plans(exact, run)  # At once, since the next count replaces the build.
    trials = [exact.model(policy, {}) for policy in _TRIALS[exact.kind]]
    truth = functools.cache(exact.count)

    best, least, worst_at = None, math.inf, ""
    for plan in plans:
        estimator = _estimator(exact, plan, cases, run.iterations, trials[0])
        error, where = max(_worst(estimator(each), truth(each), exact.counters) for each in trials)
        console.detail(f"With {len(plan.functions)} functions, {where} are off by {error:.4%}.")
        # More functions make every score slower, so they have to earn their place.
        if least > TOLERANCE or error < least / 2:
            best, least, worst_at = estimator, error, where
        if least <= _AIM:
            break
    if best is None or least > TOLERANCE:
        raise OptbenchError(
            f"It is off by {least:.2%} in {worst_at}, and may be by {TOLERANCE:.1%}. Check that "
            "the program counts the same in every run, or leave out that case or counter."
        )
    return best


def _check_applies(exact: ExactScorer) -> None:
    if exact.kind is INLINER:
        raise OptbenchError("The inliner changes the paths through a program.")
    if platform.machine() != "x86_64" or emulation.is_needed_for(exact.flags):
        raise OptbenchError("It knows only x86-64 code.")
    if unknown := [name for name in exact.counters if name.lower() not in EFFECTS]:
        raise OptbenchError(f"It cannot estimate {', '.join(unknown)}. Name other `counters`.")


def _cases(rows: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(rows["executable"], rows["name"], strict=True))


def _others(exact: ExactScorer) -> list[Model]:
    return [each for each in exact.plain.served if each.kind is not INLINER]


def _plans(exact: ExactScorer, run: MarkedRun) -> list[Plan]:
    """Plans for LLVM's own heuristic, with more and more functions."""
    most = psutil.virtual_memory().available // _BYTES_A_FUNCTION
    choices = {len(each): each for each in map(run.hottest, _SHARES)}
    if min(choices) > most:
        raise OptbenchError(
            f"Its {min(choices):,} hot functions need more memory. Use fewer cases."
        )
    options, got, served = run.llvm_options(), run.got_symbols(), _others(exact)
    return [
        Plan(
            exact.plain.toolchain,
            options,
            [each.kind.key for each in served],
            run.snapshots(chosen),
            got,
            [PlannedFunction(*each, run.executions(each)) for each in chosen],
            len(run.iterations),
        )
        for size, chosen in choices.items()
        if size <= most
    ]


def _estimator(
    exact: ExactScorer,
    plan: Plan,
    cases: list[tuple[str, str]],
    iterations: Sequence[int],
    trial: Model,
) -> Estimator:
    others, kind = _others(exact), exact.kind
    origin = Server(plan).score(others)
    plan = dataclasses.replace(
        plan, options=[*plan.options, kind.enable_option], served=[*plan.served, kind.key]
    )
    # A function that does not ask one policy asks none, and so always gets the same code.
    server = Server(plan)
    allocation = server.allocate([*others, trial])
    asks = [(kind.key, name) in allocation.asking for name in server.names]
    if not all(asks):
        origin -= server.by_case(allocation, [i for i, each in enumerate(asks) if not each])
        functions = [each for each, kept in zip(plan.functions, asks, strict=True) if kept]
        snapshots = {each.snapshot: plan.snapshots[each.snapshot] for each in functions}
        del server
        server = Server(dataclasses.replace(plan, functions=functions, snapshots=snapshots))
    numbers = {case: number for number, case in enumerate(cases)}
    rows = [numbers[case] for case in _cases(exact.baseline)]
    return Estimator(server, others, exact.baseline, rows, iterations, origin, exact.counters)


def _worst(
    estimate: pd.DataFrame, real: pd.DataFrame, counters: Sequence[str]
) -> tuple[float, str]:
    """The largest error, as a share of the real count, and where it is."""
    if _cases(estimate) != _cases(real):
        raise OptbenchError("The program has other cases under another policy.")
    guessed, counted = (each[list(counters)].to_numpy() for each in (estimate, real))
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.where(abs(guessed - counted) < 1e-6, 0, abs(guessed / counted - 1))
    errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
    row, column = divmod(int(errors.argmax()), len(counters))
    return float(errors.max()), f"the {counters[column]} of {real['name'][row]}"
