"""The decisions behind a function's change, in words."""

from collections.abc import Mapping
from typing import Any

from compiler_opt.report.explanation.side_by_side import signed
from compiler_opt.report.wording import count_of

_NOUNS = {"model": "eviction", "inliner": "inlining decision", "priority": "priority"}
_SHOWN = 10  # At most this many decisions are shown. The JSON has them all.
_OF_A_COLUMN = ("use_def_density", "hottest_bb_freq_by_max", "nr_broken_hints", "is_hint")
_OF_A_CALL = ("cost_estimate", "callee_basic_block_count", "callee_users")


def sentences(found: dict[str, Any], variants: Mapping[str, str]) -> list[str]:
    """Describes the decisions that were found, as a list of paragraphs."""
    if found["problem"]:
        return [f"The decisions cannot be replayed: {found['problem']}"]
    ours = found["replayed"]
    theirs = variants["base" if ours == "exp" else "exp"]
    if first := found["first_difference"]:
        said = [f"The variants first part at {_decision(first, ours, variants)}"]
    elif found["comparable"]:
        said = ["The variants' advisors give the same replies here."]
    else:
        said = [f"LLVM does not say what '{theirs}' decides, so where they part is unknown."]
    if not (search := found["search"]):
        return [*said, "--decisions searches by replay for the decisions that made the change."]

    guilty = search["decisions"]
    change = f"the {search['of']}'s {signed(search['difference'])} {found['counter']}"
    tried = count_of(search["replays"], "replay")
    if not guilty:
        said.append(f"In {tried}, no changed decision removed any of {change}.")
    else:
        how = "Changed" if guilty[0]["guessed"] else f"Put back to those of '{theirs}'"
        share = "all" if search["removed"] >= 1 else f"{search['removed']:.0%}"
        said.append(
            f"{how}, {count_of(len(guilty), 'decision')} removed {share} of {change} ({tried}):"
        )
        said += [f"* {_decision(each, ours, variants)}" for each in guilty[:_SHOWN]]
        said += [f"* and {len(guilty) - _SHOWN} more"] * (len(guilty) > _SHOWN)
    if not search["finished"]:
        said.append("The search ran out of time, and may do better with a larger --time_budget.")
    return said


def _decision(decision: dict[str, Any], ours: str, variants: Mapping[str, str]) -> str:
    theirs = "base" if ours == "exp" else "exp"
    advisor, features = decision["advisor"], decision["features"]
    text = f"{_NOUNS[advisor]} {decision['number']} of {decision['of']} [{decision['name']}]"
    if call := decision["call"]:
        text += f", the call of {call['callee']} in {call['caller']}"
        text += f" at {call['file']}:{call['line']}" if call["file"] else ""
    if advisor != "model":
        text += _values(features, _OF_A_CALL if advisor == "inliner" else tuple(features), 0)
    other = "the alternative" if decision["guessed"] else f"'{variants[theirs]}'"
    own, others = (_reply(advisor, features, decision[side]) for side in (ours, theirs))
    return f"{text}: '{variants[ours]}' {own}, where {other} {others}."


def _reply(advisor: str, features: Mapping[str, list[float]], reply: Any) -> str:
    if advisor == "inliner":
        return "inlines it" if reply else "keeps the call"
    if advisor == "priority":
        return f"gives the range priority {reply:,.0f}"
    values = _values(features, _OF_A_COLUMN, reply)
    if reply == len(features["mask"]) - 1:
        return f"evicts nothing, leaving the new range{values} to be split or spilled"
    return f"evicts column {reply}{values}"


def _values(features: Mapping[str, list[float]], names: tuple[str, ...], column: int) -> str:
    shown = [f"{name} {features[name][column]:.4g}" for name in names if name in features]
    return f" ({', '.join(shown)})"
