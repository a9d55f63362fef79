"""The words with which a config says how to run a program of its project."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from compiler_opt.support.files import user_path
from compiler_opt.support.settings import config_folder

PLACEHOLDER = re.compile(r"\{(source|build|stdout)\}")


def expand(word: str, places: Mapping[str, object]) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: str(places.get(match[1], match[0])), word)


def expand_path(path: Path | None, places: Mapping[str, Path]) -> Path | None:
    """A PlacedPath is absolute once the folder that it starts with is known."""
    if path and (folder := places.get(path.parts[0].strip("{}"))):
        return user_path(Path(*path.parts[1:]), folder)
    return path


def _placed(path: Path, info: ValidationInfo) -> Path:
    is_placed = path.parts[:1] in [("{source}",), ("{build}",)]
    return path if is_placed else user_path(path, config_folder(info))


def _usable_variables(environment: dict[str, str]) -> dict[str, str]:
    for name, value in environment.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} is empty, or holds '=' or a NUL character.")
    return environment


PlacedPath = Annotated[Path, AfterValidator(_placed)]
Environment = Annotated[dict[str, str], AfterValidator(_usable_variables)]
