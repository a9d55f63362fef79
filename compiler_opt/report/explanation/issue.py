"""A reproducer as the text of an issue for LLVM."""

import functools
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compiler_opt.advisors.kinds import KINDS
from compiler_opt.analysis.cases import SIDES
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.functions import short_name
from compiler_opt.explaining.reducing import Reproducer
from compiler_opt.explaining.regression import Regression
from compiler_opt.report.explanation.cause import cause_sentence
from compiler_opt.report.explanation.side_by_side import amount
from compiler_opt.report.markdown import code, fenced, folded
from compiler_opt.report.text import case_label, percent
from compiler_opt.results.private import without_paths
from compiler_opt.support.files import read_leniently

_LONGEST_PASTE = 15_000  # Characters. GitHub takes 65,536 in all.
_DIRECTIVE = re.compile(r"^\s*\.(?!L).*\n|^\s*\n", re.MULTILINE)
_pathless = functools.partial(without_paths, relative=False)  # Its readers have no such folders.


def issue(
    sides: Sequence[Counts],
    regression: Regression,
    cause: dict[str, Any],
    found: Reproducer,
    folder: Path,
) -> str:
    """Writes the issue from the listings in `folder`. No path of this machine goes in."""
    script, function = found.script, code(short_name(regression.match.symbol))
    base, exp = regression.executed[regression.counter]
    source = f" ({code(regression.match.file)})" if regression.match.file else ""
    shows = f"{script.counted}: {found.counted[0]} under base, and {found.counted[1]} under exp"
    if not script.more_in_exp:
        shows += ". Base has more of them in its code, yet executes fewer, as after unrolling"
    blocks = [
        f"# Executed {regression.counter} in {function} rise from {amount(base)} to {amount(exp)} "
        f"with {_change(sides)}",
        f"In the benchmark {code(case_label(*sides[1].case))}, {function}{source} executes these "
        "for each iteration, counted exactly:",
        "\n".join(
            ["| | base | exp | change |", "|---|--:|--:|--:|"]
            + [
                f"| {name} | {amount(a)} | {amount(b)} | {percent(b / a - 1) if a else ''} |"
                for name, (a, b) in regression.executed.items()
            ]
        ),
        "\n".join(f"- {name}: {_variant(side)}" for name, side in zip(SIDES, sides, strict=True)),
        *([cause_sentence(cause, {side: side for side in SIDES})] if cause["stage"] else []),
        "## Reproducer",
        f"`case.ll` is that function, cut down by `llvm-reduce`. Its code has these {shows}. The "
        "reduction kept that difference, and not the function's meaning.",
        fenced("\n".join(_commands(found)), "sh"),
        _pasted("case.ll", found.ir, "llvm", fold=False),
    ]
    for side in SIDES:
        listing = _DIRECTIVE.sub("", read_leniently(folder / f"{side}.s"))
        blocks.append(_pasted(f"{side}.s", listing, "asm"))
    policies = {model.script for tools in script.sides for model in tools.models if model.script}
    for policy in sorted(policies):
        blocks.append(_pasted(policy.name, read_leniently(policy), "python"))
    return "\n\n".join(blocks) + "\n"


def _commands(found: Reproducer) -> list[str]:
    tools = found.script.sides
    one_llvm = tools[0].folder == tools[1].folder
    lines = [
        line
        for number, side in enumerate(SIDES)
        for line in found.script.lines(number, "case.ll", side, "" if one_llvm else f"{side}/bin/")
    ]
    for model in (model for own in tools for model in own.models):
        lines = [line.replace(model.name, Path(model.name).name) for line in lines]
    return [_pathless(re.sub(r"^.*?optbench'? with ", "optbench with ", line)) for line in lines]


def _change(sides: Sequence[Counts]) -> str:
    base, exp = map(_flags, sides)
    if base != exp:
        while base[:1] == exp[:1]:
            base, exp = base[1:], exp[1:]
        return code(shlex.join(exp)) if exp else f"no {code(shlex.join(base))}"
    compilers = [_compiler(side) for side in sides]
    return code(compilers[1] if compilers[0] != compilers[1] else sides[1].variant.name)


def _variant(side: Counts) -> str:
    flags = f", with {code(shlex.join(_flags(side)))}" if _flags(side) else ""
    return f"{code(side.variant.name)}, built by {code(_compiler(side))}{flags}"


def _flags(side: Counts) -> list[str]:
    """Gives a variant's flags, and its models as `optbench with` takes them."""
    context = side.variant.context
    models = {key: (context.get(kind.field) or {}).get("model") for key, kind in KINDS.items()}
    named = [f"--{key}={Path(model).name}" for key, model in models.items() if model]
    return [*map(_pathless, context.get("flags") or ()), *named]


def _compiler(side: Counts) -> str:
    return str(side.variant.context["compiler"]["version"])


def _pasted(name: str, text: str, language: str, fold: bool = True) -> str:
    if len(text) > _LONGEST_PASTE:
        return f"{code(name)} is too long to paste, and is attached."
    block = fenced(text.strip("\n"), language)
    return folded(re.sub(r"[^\w.-]", "_", name), block) if fold else block
