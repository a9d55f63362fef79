"""Writes the manual's tables of flags and keys from the code. `./dev docs` runs it.

A table follows a line such as `<!-- flags of run -->` or `<!-- keys of cmake -->`.
"""

import argparse
import ast
import importlib
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from compiler_opt.cli.main import COMMANDS
from compiler_opt.experiment.config import Experiment
from compiler_opt.model.options import OPTIONS, Options, described
from compiler_opt.model.variant import Llvm, Variant
from compiler_opt.suites.kinds import SUITES
from compiler_opt.suites.named_command import NamedCommand
from compiler_opt.support.settings import Settings

Rows = Iterator[tuple[str, str]]

KEYED: dict[str, type[Settings]] = {
    "a config": Experiment,
    "a variant": Variant,
    "an LLVM build": Llvm,
    "a command": NamedCommand,
    **SUITES,
}
TABLE = re.compile(r"^(<!-- (flags|keys) of (.+) -->\n)(?:\|.*\n)*", re.MULTILINE)
_SCRIPTS_SHARE = "both benchmark scripts"


def up_to_date(page: str) -> str:
    return TABLE.sub(lambda found: found[1] + _table(found[2], found[3]), page)


def _table(kind: str, name: str) -> str:
    if kind == "keys":
        rows = _options() if name == "measuring" else _keys(KEYED[name])
    else:
        rows = _flags(name) if name in COMMANDS else _classic_flags(name)
    lines = [(kind[:-1].capitalize(), "Meaning"), ("---", "---"), *rows]
    return "".join(f"| {first} | {second} |\n" for first, second in lines)


def _from_help(text: str) -> str:
    """Help is plain text, in clauses."""
    clauses = (each[0].upper() + each[1:] for each in text.rstrip(".").split("; "))
    return re.sub(r"(?<![\w`-])--\w+", r"`\g<0>`", ". ".join(clauses)) + "."


def _options() -> Rows:
    for name, kind, metavar, about in described():
        default = _default(getattr(Options, name)) if kind is bool else ""
        yield f"`{name}` {metavar}".strip(), _from_help(about) + default


def _flags(command: str) -> Rows:
    parser = argparse.ArgumentParser(add_help=False)
    COMMANDS[command].add_arguments(parser)
    measures = any(action.dest == "engine" for action in parser._actions)
    for action in parser._actions:
        if not (measures and action.dest in OPTIONS):
            about = _from_help(f"{action.help}" % vars(action))
            choices = " One of " + ", ".join(f"`{each}`" for each in action.choices or ()) + "."
            words = [*action.option_strings, *filter(None, [action.metavar])]
            yield f"`{' '.join(map(str, words))}`", about + choices * bool(action.choices)


def _classic_flags(script: str) -> Rows:
    def values(name: str) -> dict:
        flags = importlib.import_module(f"compiler_opt.benchmark.{name}")._FLAGS
        return {each: flags[each] for each in flags}

    chromium, suite = values("benchmark_chromium"), values("benchmark_llvm_test_suite")
    shared = {name: flag for name, flag in suite.items() if name in chromium}
    if script == _SCRIPTS_SHARE:
        own = {name: flag for name, flag in shared.items() if name not in OPTIONS}
    else:
        is_one = script in ("benchmark_chromium", "benchmark_llvm_test_suite")
        own = {
            name: flag for name, flag in values(script).items() if not is_one or name not in shared
        }
    for name, flag in own.items():
        about = _from_help(re.sub(r"^<.*?>: |;\s+repeat this option.*", "", flag.help, flags=re.S))
        repeats = " Can be repeated." * isinstance(flag.default, list)
        yield f"`--{name}`", about + repeats + _default(flag.default)


def _keys(table: type[Settings]) -> Rows:
    meanings = {}
    for each in reversed(table.__mro__):
        if issubclass(each, Settings):
            (definition,) = ast.parse(inspect.getsource(each)).body
            for field, text in pairwise(definition.body):
                if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                    meanings[field.target.id] = " ".join(text.value.value.split())
    fields = sorted(table.model_fields.items(), key=lambda each: not each[1].is_required())
    for name, field in fields:
        if name != "kind" and not (table is Experiment and name in OPTIONS):
            rest = " Required." if field.is_required() else _default(field.default)
            yield f"`{field.alias or name}`", meanings[name] + rest


def _default(value: object) -> str:
    if not value or not isinstance(value, int | float | str | list | Path):
        return ""
    return f" Default: `{value if isinstance(value, str | Path) else json.dumps(value)}`."


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(up_to_date(path.read_text("utf-8")), "utf-8")
