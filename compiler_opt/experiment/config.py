"""An experiment's config. docs/config.md is the reference."""

import re
import tomllib
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from compiler_opt.errors import UsageError
from compiler_opt.experiment.changes import UNCHANGED, Changes
from compiler_opt.experiment.sweeps import expanded
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.variant import Variant
from compiler_opt.suites.base import Suite
from compiler_opt.suites.builtin import BuiltinSuite
from compiler_opt.suites.kinds import suites
from compiler_opt.support import console
from compiler_opt.support.files import StrPath, read_text, user_path
from compiler_opt.support.ready_configs import find_config
from compiler_opt.support.settings import Count, Settings, config_folder, one_of
from compiler_opt.toolchain.arguments import with_whole_paths

BUILTIN = {"variants": {"base": {}, "exp": {"flags": ["-mllvm", "-regalloc=basic"]}}}

_UNQUOTED = {
    "bool_type": "true or false without quotes",
    "float_type": "a number such as 1.5 without quotes",
    "int_type": "a whole number without quotes",
}

_SettingsT = TypeVar("_SettingsT", bound=Settings)
_NESTING_LIMIT = 32
# tomllib takes quadratic time and memory for the parts of a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_TOO_DEEP = re.compile(rf"(?:\.{_KEY_PART}){{{_NESTING_LIMIT}}}")


class Experiment(Measurement):
    jobs: Count | None = None
    """How many compiles, or runs for steady counts, go on at once. By default one for each CPU."""
    record_code_size: StrictBool = True
    """Records `code_size` even if `counters` lacks it. `false` can save the plain build."""
    suite: Suite = BuiltinSuite()
    """The table `[suite]`, whose `kind` picks a [suite](suites.md). By default `builtin`."""
    variants: Annotated[dict[str, Variant], Field(min_length=1)]
    """The tables `[variants.NAME]`. The first is the baseline."""

    @field_validator("suite", mode="before")
    @classmethod
    def _suite_of_its_kind(cls, table: Any, info: ValidationInfo) -> Any:
        if isinstance(table, Suite):
            return table
        keys = {key.lower(): key for key in table} if isinstance(table, dict) else {}
        if "kind" not in keys:
            raise ValueError(f"needs to be a table with a `kind`: one of {', '.join(suites())}.")
        kind = one_of(str(table[keys["kind"]]), tuple(suites()), "kind")
        return suites()[kind].model_validate({**table, keys["kind"]: kind}, context=info.context)

    @field_validator("variants")
    @classmethod
    def _usable_variants(
        cls, variants: dict[str, Variant], info: ValidationInfo
    ) -> dict[str, Variant]:
        variants = expanded(variants)
        for name, variant in variants.items():
            if (flags := with_whole_paths(variant.flags, config_folder(info))) != variant.flags:
                variants[name] = variant.model_copy(update={"flags": flags})
            if not re.fullmatch(r"\w[\w .+=-]{0,99}", unicodedata.normalize("NFC", name)):
                raise ValueError(
                    f"'{name}' cannot name a file. Use letters, digits, spaces and . + = - _"
                )
            if variant.compiler and variant.llvm:
                raise ValueError(f"'{name}' has both `compiler` and `llvm`. Keep one.")
        paths = [variant.build_path for variant in variants.values()]
        paths += [variant.llvm.build for variant in variants.values() if variant.llvm]
        if shared := next((path for path, n in Counter(paths).items() if path and n > 1), None):
            raise ValueError(f"{shared} is named for two builds. Give each a folder of its own.")
        return variants

    @model_validator(mode="after")
    def _suites_of_the_variants(self) -> Self:
        for name, variant in self.variants.items():
            if (variant.source or variant.revision) and not self.suite.copiable_source:
                raise ValueError(
                    f"variants.{name}: another revision or source needs a project's folder: a "
                    "cmake suite, or a commands suite with a `source`."
                )
            for key in variant.suite_keys:
                if not self.suite.lets_vary(key):
                    raise ValueError(f"variants.{name}: a {self.suite.kind} suite has no `{key}`.")
            try:
                self.suite_of(name)
            except ValidationError as error:
                raise ValueError(f"variants.{name}: {_explain(error.errors()[0])}") from None
        return self

    def suite_of(self, variant: str) -> Suite:
        """The suite, with the keys that the variant has of its own."""
        own = self.variants[variant].suite_keys
        return self.suite.with_keys(own) if own else self.suite


def open_config(
    config: StrPath | None, settings: dict[str, Any], changes: Changes = UNCHANGED
) -> tuple[Experiment, Path]:
    """Reads a config, and gives it with the folder where its paths start.

    The given `settings` replace its own.
    """
    path = None if config is None else find_config(config)
    if path and config and path != user_path(config):
        console.note(f"Using the ready config {path}. To change it, run a copy.")
    if not path and changes.against is not None:
        raise UsageError(
            "--against needs a project's folder or a config: optbench run . --against=main"
        )
    experiment = (
        read_config(path, changes)
        if path
        else validated(Experiment, changes.applied(BUILTIN), "the default config")
    )
    given = {key: value for key, value in settings.items() if value is not None}
    return overridden(experiment, given), path.parent if path else Path()


def read_config(path: Path, changes: Changes = UNCHANGED) -> Experiment:
    table = read_toml(path)
    experiment = validated(Experiment, table, str(path), path.parent)
    if changes == UNCHANGED:
        return experiment
    return validated(Experiment, changes.applied(table), f"{path} with these flags", path.parent)


def overridden(experiment: Experiment, flags: dict[str, Any]) -> Experiment:
    """Replaces top-level keys of a config. `repetitions` and `precision` replace each other."""
    given = validated(Measurement, flags, "the arguments")
    changes = {key: getattr(given, key) for key in flags}
    if given.repetitions:
        changes |= {"precision": None, "time_budget": None}
    elif given.precision or given.time_budget:
        changes["repetitions"] = None
    return experiment.model_copy(update=changes)


def validated(
    kind: type[_SettingsT], table: dict[str, Any], origin: str, base: Path = Path()
) -> _SettingsT:
    try:
        return kind.model_validate(table, context={"base": base})
    except ValidationError as error:
        lines = [_explain(problem) for problem in error.errors()[:10]]
        raise UsageError(f"In {origin}:\n  " + "\n  ".join(lines)) from None


def _explain(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    kind, given = problem["type"], problem["input"]
    if kind == "value_error":
        message = str(problem["ctx"]["error"])
    elif kind == "missing":
        message = "is missing." + (" Add it, as in [variants.base]." if where == "variants" else "")
    elif kind == "list_type":
        message = 'needs to be a list, as in ["one", "two"].'
    elif kind in _UNQUOTED and isinstance(given, str):
        message = f"needs to be {_UNQUOTED[kind]}, not {given[:60]!r}."
    elif kind in ("model_type", "dict_type"):
        message = f"needs to be a table: [{where}]."
    else:
        message = f"{problem['msg']}, not {str(given)[:60]!r}."
    return f"{where}: {message}" if where else message


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, "config", limit_mb=1)
    problem = f"is nested deeper than the limit of {_NESTING_LIMIT} levels."
    try:
        if not _TOO_DEEP.search(text):
            return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem = f"is not valid TOML: {error}.{_show_place(text, str(error))}"
    except ValueError:
        problem = "holds a number with too many digits."
    except RecursionError:
        pass
    raise UsageError(f"The config {path} {problem}")


def _show_place(text: str, error: str) -> str:
    place = re.search(r"at line (\d+), column (\d+)\)$", error)
    if not place:
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    shown = "".join(each if each.isprintable() else " " for each in line[:200])
    return f"\n  {shown}{_advice(line, column)}"


def _advice(line: str, column: int) -> str:
    found = line[column : column + 1]
    if found.isalpha() and not found.isascii():
        return f"\nPut a name with '{found}' in quotes, as in [variants.\"größe\"]."
    if not found.isascii():
        name = unicodedata.name(found, "character").lower()
        return f"\nIt has a {name} (U+{ord(found):04X}). Type plain quotes and spaces."
    if re.fullmatch(r"\d,\d", line[column - 1 : column + 2]):
        return "\nWrite numbers with a decimal point and no commas, as in 1500.5."
    if "\\" in line[:column]:
        return "\nPut text with a backslash in single quotes, as in '^BM_\\d+'."
    return ""
