"""The base of every table in a config. docs/tables.py puts each field's docstring in the manual."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from compiler_opt.errors import did_you_mean
from compiler_opt.support.files import user_path


def config_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("base", ""))


def _name_or_path(program: str, info: ValidationInfo) -> str:
    """Makes a program's name absolute if it has a slash. Other names are looked up on PATH."""
    return str(user_path(program, config_folder(info))) if "/" in program else program


UserPath = Annotated[Path, AfterValidator(lambda path, info: user_path(path, config_folder(info)))]
ProgramName = Annotated[str, AfterValidator(_name_or_path)]
Count = Annotated[int, Field(gt=0, lt=2**40, strict=True)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True)

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = {}
        for key, value in table.items():
            if key.lower() not in cls.key_names():
                hint = did_you_mean(key, cls.key_names())
                keys = f" The keys here are {', '.join(cls.key_names())}."
                raise ValueError(f"unknown key '{key}'.{hint or keys}")
            if key.lower() in known:
                raise ValueError(f"the key '{key.lower()}' is given twice.")
            words = value if isinstance(value, list) else [value]
            if any(isinstance(word, str) and "\0" in word for word in words):
                raise ValueError(f"'{key}' holds a NUL character. Remove it.")
            known[key.lower()] = value
        return known


def lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def one_of(word: str, choices: tuple[str, ...], what: str) -> str:
    if word.lower() not in choices:
        hint = did_you_mean(word, choices)
        raise ValueError(f"unknown {what} '{word}'.{hint} The choices are {', '.join(choices)}.")
    return word.lower()
