"""An experiment's config. docs/config.md is the reference."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from compiler_opt.errors import UsageError
from compiler_opt.experiment.config_text import read_toml
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.variant import Variant
from compiler_opt.suites.base import Suite
from compiler_opt.suites.builtin import BuiltinSuite
from compiler_opt.suites.kinds import suites
from compiler_opt.support.settings import Count, Settings, one_of

BUILTIN = {"variants": {"base": {}, "exp": {"flags": ["-mllvm", "-regalloc=basic"]}}}

_UNQUOTED = {
    "bool_type": "true or false without quotes",
    "float_type": "a number such as 1.5 without quotes",
    "int_type": "a whole number without quotes",
}

_SettingsT = TypeVar("_SettingsT", bound=Settings)


class Experiment(Measurement):
    jobs: Count | None = None
    record_code_size: StrictBool = True
    suite: Suite = BuiltinSuite()
    variants: Annotated[dict[str, Variant], Field(min_length=1)]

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
    def _usable_variants(cls, variants: dict[str, Variant]) -> dict[str, Variant]:
        for name, variant in variants.items():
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


def read_config(path: Path) -> Experiment:
    return validated(Experiment, read_toml(path), str(path), path.parent)


def overridden(experiment: Experiment, flags: dict[str, Any]) -> Experiment:
    """The config with some of its top-level keys replaced. One way to stop replaces the other."""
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
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = (
            "is missing. Add it, as in [variants.base]." if where == "variants" else "is missing."
        )
    elif problem["type"] == "list_type":
        message = 'needs to be a list, as in ["one", "two"].'
    elif problem["type"] in _UNQUOTED and isinstance(problem["input"], str):
        message = f"needs to be {_UNQUOTED[problem['type']]}, not {problem['input'][:60]!r}."
    elif problem["type"] in ("model_type", "dict_type"):
        message = f"needs to be a table: [{where}]."
    else:
        message = f"{problem['msg']}, not {str(problem['input'])[:60]!r}."
    return f"{where}: {message}" if where else message
