"""Picks what a reproducer is to show: a function of a case, and a counter."""

from collections.abc import Sequence
from typing import NamedTuple

from compiler_opt.errors import UsageError
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.functions import Match, match_functions, named
from compiler_opt.explaining.listings import listing
from compiler_opt.explaining.ranking import Scale
from compiler_opt.explaining.reproducer import PATTERNS
from compiler_opt.results.folders import distinct_names


class Regression(NamedTuple):
    match: Match
    counter: str
    in_loop: bool  # Whether the block that lost the most is in a loop.
    executed: dict[str, tuple[float, float]]  # The function's counts per iteration, on each side.


def worst_regression(
    sides: Sequence[Counts], counter: str | None, function: str | None
) -> Regression:
    iterations = sides[0].iterations, sides[1].iterations
    scale = Scale({name: {name: 1} for name in PATTERNS}, iterations)
    matches = [match for match in match_functions(*sides) if all(match.functions)]
    if function is not None:
        matches = named(matches, function, "both variants")
    rises = {match: scale.differences(match.counts) for match in matches}
    counter = counter or _telling_counter(list(rises.values()))
    worse = [match for match in matches if rises[match][counter] > 0]
    if not worse:
        base, exp = distinct_names([side.variant.path for side in sides])
        which = function or "no function that both variants run"
        raise UsageError(
            f"In this case, {which} executes {'no ' if function else ''}more {counter} in '{exp}' "
            f"than in '{base}'. To reduce an improvement, swap the sides."
        )
    match = max(worse, key=lambda match: rises[match][counter])
    pairs = listing(match, sides, Scale({counter: {counter: 1}}, iterations), blocks=20)["blocks"]
    worst = max(pairs, key=lambda pair: pair["difference"][counter])
    base_counts, exp_counts = match.counts
    executed = {
        name: (base_counts[name] / iterations[0], exp_counts[name] / iterations[1])
        for name in PATTERNS
    }
    return Regression(match, counter, bool((worst["exp"] or {}).get("loops")), executed)


def _telling_counter(rises: list[dict[str, float]]) -> str:
    """Picks spills or reloads if they are most of the loss, as they say more than instructions."""
    worst = {name: max((rise[name] for rise in rises), default=0) for name in PATTERNS}
    of_allocator = max("reloads", "spills", key=worst.__getitem__)
    tells = 2 * (worst["spills"] + worst["reloads"]) >= worst["instructions"]
    return of_allocator if worst[of_allocator] > 0 and tells else "instructions"
