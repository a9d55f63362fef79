"""The reason behind a case's change, as plain data. docs/results.md lists the fields."""

from collections.abc import Sequence
from typing import Any

from compiler_opt.analysis.cases import SIDES
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.explaining.callees import rank_callees
from compiler_opt.explaining.callers import callers_of_changes, rank_graphs, scale_of
from compiler_opt.explaining.compiles import FindCompile
from compiler_opt.explaining.counts import RUN_AGAIN, Counts, Weights, exact_counters
from compiler_opt.explaining.decisions import DecisionQuery, find_decisions
from compiler_opt.explaining.functions import Match, match_functions
from compiler_opt.explaining.graphs import Graph, Graphs, open_graphs
from compiler_opt.explaining.listings import listing
from compiler_opt.explaining.passes import cause
from compiler_opt.explaining.ranking import Scale
from compiler_opt.explaining.sources import Sources
from compiler_opt.explaining.stored_variants import find_cases, open_variant
from compiler_opt.results.fields import EXTERNAL_CALLS
from compiler_opt.results.folders import distinct_names
from compiler_opt.results.functions import MARKED_COUNTERS, STATIC_COUNTERS
from compiler_opt.support.files import StrPath, user_path
from compiler_opt.support.threads import for_each, usable_cores

_LATER = (*STATIC_COUNTERS, EXTERNAL_CALLS)  # The first format of block counts lacks these.


def explain_case(
    base_path: StrPath,
    exp_path: StrPath,
    executable: str | None,
    name: str,
    *,
    counters: Sequence[str] | None = None,
    top: int | None = None,
    listings: int = 3,
    blocks: int = 3,
    passes: int = 0,
    find_compile: FindCompile | None = None,
    query: DecisionQuery | None = None,
) -> dict[str, Any]:
    """What `optbench explain --format=json` prints. A UsageError says why there is nothing.

    `top` limits the functions in each ranking, `listings` the functions whose blocks are shown,
    and `blocks` the pairs of blocks in each. With no listings, no build is read and no tool runs.
    `passes` is how many of the listed functions are compiled again, which needs `find_compile`.
    """
    limits = {"top": top, "listings": listings, "blocks": blocks, "passes": passes}
    for option, value in limits.items():
        if value is not None and value < 0:
            raise UsageError(f"'{option}' cannot be negative.")
    base, exp = open_variant(user_path(base_path)), open_variant(user_path(exp_path))
    cases = find_cases(base, exp, executable, name)
    graphs = open_graphs((base, exp), cases)
    wanted = [counters] if isinstance(counters, str) else list(counters or ())
    simulated, wanted = _split_counters(graphs, wanted)
    searches = query and (query.search_seconds or query.function is not None)
    has_blocks = all(map(exact_counters, (base, exp), (case[0] for case in cases)))
    if graphs and wanted and not has_blocks:
        raise _not_by_function(wanted[0], graphs.counters)
    names = [base.name] * 2 if base.path == exp.path else distinct_names([base.path, exp.path])
    data: dict[str, Any] = {
        "executable": cases[1][0],
        "name": name,
        **{key: {"variant": variant} for key, variant in zip(SIDES, names, strict=True)},
        "compilers": {"base": base.context.get("compiler"), "exp": exp.context.get("compiler")},
        "same_run": base.about.run == exp.about.run,
        **{key: [] for key in ("counters", "callees", "callers", "listings", "passes", "warnings")},
        "decisions": None,
    }
    sources = Sources(top)
    if not graphs or searches or (has_blocks and (wanted or not counters)):
        sides = Counts(base, cases[0]), Counts(exp, cases[1])
        scale = Scale(
            _choose_counters(sides, wanted, graphs), (sides[0].iterations, sides[1].iterations)
        )
        tallies = {match: match.counts for match in match_functions(*sides)}
        listed = scale.most_changed(tallies)[:listings] if listings else []
        with_passes = [match for match in listed if all(match.functions)][:passes]
        data |= {
            "counters": [scale.rank(each, tallies, top, Match.describe) for each in scale.counters],
            "callees": rank_callees(sides, list(tallies), scale, top),
            "listings": _listings(listed, sides, scale, blocks),
            "passes": [cause(match, sides, find_compile) for match in with_passes if find_compile],
            "decisions": query and find_decisions(sides, list(tallies), scale, query),
            "warnings": _warnings(*sides, sees_libraries=bool(simulated)),
        }
        iterations = scale.iterations
        if listings:
            sources.of_blocks(data["counters"], scale, sides, list(tallies))
    if graphs and simulated:
        rankings = [rank_graphs(graphs, counter, top) for counter in simulated]
        if changed := next((each["counter"] for each in rankings if each["functions"]), None):
            data["callers"] = callers_of_changes(graphs, changed, top, bool(data["counters"]))
        if listings:
            sources.of_graphs(rankings, scale_of(graphs, simulated), graphs)
        if not data["counters"]:
            iterations = graphs.iterations
            data["warnings"] = _unsteady(*graphs.sides) + _unlike(*graphs.sides)
        data["counters"] = rankings + data["counters"]
    for key, count in zip(SIDES, iterations, strict=True):
        data[key]["iterations"] = count
    return data | {
        "sources": {"problems": sources.problems, "lacks_debug_info": sources.lacks_debug_info}
    }


def _split_counters(graphs: Graphs | None, wanted: list[str]) -> tuple[list[str], list[str]]:
    """Gives the counters to take from the call graphs, and the other wanted ones."""
    known = {name.lower(): name for name in graphs.counters} if graphs else {}
    if not wanted:
        return list(known.values()), []
    simulated = [known[name.lower()] for name in wanted if name.lower() in known]
    return simulated, [name for name in wanted if name.lower() not in known]


def _not_by_function(name: str, known: Sequence[str]) -> UsageError:
    return UsageError(
        f"{name!r} is not counted by function.{did_you_mean(name, known)} "
        f"These are: {', '.join(known)}."
    )


def _listings(
    matches: Sequence[Match], sides: Sequence[Counts], scale: Scale, blocks: int
) -> list[dict[str, Any]]:
    """Makes the listings in parallel, since each waits for objdump."""
    made: dict[Match, dict[str, Any]] = {}

    def make(match: Match) -> None:
        made[match] = listing(match, sides, scale, blocks)

    for_each(make, matches, usable_cores())
    return [made[match] for match in matches]


def _choose_counters(
    sides: Sequence[Counts], wanted: Sequence[str], graphs: Graphs | None
) -> dict[str, Weights]:
    """Picks the counters to explain. Blocks have every exact counter, even those not asked for."""
    measured = sides[1].counters | sides[0].counters
    known: dict[str, Weights] = {name: {name: 1} for name in _counted(sides)}
    unmarked = _unmarked(sides)
    if not wanted:
        # A side that never calls out has not listed that counter.
        calls = {name: own for name, own in sides[1].counters.items() if EXTERNAL_CALLS in own}
        listed = sides[0].counters | calls
        asked = {name: own for name, own in listed.items() if own.keys() <= known.keys()}
        return asked or (known if unmarked else sides[0].counters or known)
    known |= {name.lower(): own for name, own in measured.items() if not own.keys() & unmarked}
    chosen = {}
    for name in wanted:
        if name.lower() in {*_LATER, *unmarked} - {*_counted(sides)}:
            by_gcc = unmarked and name.lower().endswith(MARKED_COUNTERS)
            way_out = "Only clang marks them, so build with that." if by_gcc else RUN_AGAIN
            raise UsageError(f"These results do not have {name} by function. {way_out}")
        if name.lower() not in known:
            raise _not_by_function(name, [*known, *(graphs.counters if graphs else ())])
        chosen[name] = known[name.lower()]
    return chosen


def _counted(sides: Sequence[Counts]) -> list[str]:
    """The counters that are known by function."""
    of_blocks = dict.fromkeys(name for side in sides for name in side.total(side.functions))
    functions = [function for side in sides for function in side.functions]
    later = [name for name in STATIC_COUNTERS if all(name in each.static for each in functions)]
    later += [EXTERNAL_CALLS] * all(side.ranks_external_calls for side in sides)
    absent = {*_LATER, *_unmarked(sides)}
    return [name for name in of_blocks if name not in absent] + later


def _unmarked(sides: Sequence[Counts]) -> set[str]:
    blocks = [block for side in sides for own in side.blocks.values() for block in own]
    return {name for name in MARKED_COUNTERS if any(name not in each.weights for each in blocks)}


def _warnings(base: Counts, exp: Counts, sees_libraries: bool) -> list[str]:
    warnings = _unsteady(base, exp)
    calls = [side.sample.get("external_calls") for side in (base, exp)]
    if base.corrected != exp.corrected:
        older = (exp if base.corrected else base).variant.name
        warnings.append(
            f"The definitions of spills, reloads and external_calls were corrected after '{older}' "
            f"was stored, so a change in them may not be the code's. Measure '{older}' again."
        )
    elif None not in calls and calls[0] != calls[1] and not sees_libraries:
        warnings.append(
            f"Calls that leave instrumented code went from {calls[0]:,.9g} to {calls[1]:,.9g}. "
            "The work done out there, as in memcpy, is in no function's count."
        )
    warnings += [
        f"The variants weigh {name} differently. "
        f"Both are shown with the weights of '{base.variant.name}'."
        for name, weights in base.counters.items()
        if len(weights) > 1 and exp.counters.get(name, weights) != weights
    ]
    return warnings + _unlike(base, exp)


def _unsteady(*sides: Counts | Graph) -> list[str]:
    return [
        f"The counts of '{side.variant.name}' differ from one repetition to the next. "
        "These are of the first."
        for side in sides
        if not side.repeats
    ]


def _unlike(base: Counts | Graph, exp: Counts | Graph) -> list[str]:
    warnings = []
    regions = [
        {side.variant.about.method(name, side.case[0]).region for name in side.counters}
        for side in (base, exp)
    ]
    if all(regions) and regions[0] != regions[1]:
        warnings.append(
            f"The variants count different regions: {regions[0].pop()} and {regions[1].pop()}."
        )
    if base.iterations != exp.iterations:
        warnings.append(
            f"The variants ran {base.iterations} and {exp.iterations} iterations, so work that is "
            "done only once weighs differently in each."
        )
    return warnings
