"""The code that carries a change in time, as text for a terminal."""

from typing import Any

from compiler_opt.report.text import paragraphs, percent
from compiler_opt.report.wording import count_of
from compiler_opt.support.console import some_of

_NAMES = 5


def text(data: dict[str, Any], width: int) -> str:
    base, exp = (data[side]["variant"] for side in ("base", "exp"))
    said = [f"{data['name']}: {base} -> {exp}, time {_change(data)}"]
    if rest := data["elsewhere"]:
        said.append(
            f"With all the objects of '{base}' it is still {_change(rest)}, so look at the link's "
            "flags, or at files that hold only data."
        )
    elif not data["carriers"]:
        said.append("That is within the noise. A longer --time_budget may show what carries it.")
    else:
        said.append(
            f"The variants differ in {count_of(data['objects'], 'object')}. With only this code of "
            f"'{exp}' in '{base}' ({count_of(data['timings'], 'timing')}):"
        )
    for each in data["carriers"]:
        functions = some_of(each["functions"], _NAMES) or "data"
        together = ", not told apart" * (len(each["functions"]) > 1)
        said.append(f"* {_change(each)}  {functions} in {some_of(each['files'], _NAMES)}{together}")
    return "".join(f"{line}\n" for line in paragraphs(said, width))


def _change(row: dict[str, Any]) -> str:
    return f"{percent(row['change'])} [{percent(row['ci_low'])}, {percent(row['ci_high'])}]"
