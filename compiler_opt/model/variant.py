"""One way to compile a suite. Its fields are its config keys."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool

from compiler_opt.support.settings import Settings, UserPath, lower

MODEL_KEYS = ("model", "inliner", "priority")
_SUITE_KEYS = ("cmake_options", "environment", "pgo", "profile")


def _keyword_arguments(parameters: dict[str, Any]) -> dict[str, Any]:
    for name, value in parameters.items():
        if not name.isidentifier():
            raise ValueError(f"'{name}' cannot name an argument. Use letters, digits and _")
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(
                f"'{name}' needs to be a finite number, text, true or false, or a list of those."
            ) from None
    return parameters


Parameters = Annotated[dict[str, Any], AfterValidator(_keyword_arguments)]


class Llvm(Settings):
    source: UserPath
    build: UserPath | None = None
    incremental: bool = True
    cmake_options: list[str] = Field(default_factory=list)
    targets: list[str] = Field(default_factory=list)
    tensorflow: UserPath | None = None


class Variant(Settings):
    compiler: str | None = None
    flags: list[str] = Field(default_factory=list)
    advisor: Annotated[Literal["default", "release"], BeforeValidator(lower)] = "default"
    model: str | None = None
    inliner: str | None = None
    priority: str | None = None
    # Keyword arguments for those of its Python policies that take them.
    parameters: Parameters = Field(default_factory=dict)
    # experiment/sweeps.py makes a variant of each combination, with these among its parameters.
    sweep: Annotated[dict[str, list[Any]], AfterValidator(_keyword_arguments)] = Field(
        default_factory=dict
    )
    llvm: Llvm | None = None
    build_path: UserPath | None = None
    # Other sources than the suite's: a folder, and a commit of that folder's repository.
    source: UserPath | None = None
    revision: Annotated[str, Field(min_length=1)] | None = None
    # The suite's keys of these names. A list or a table adds to the suite's.
    cmake_options: list[str] | None = None
    environment: dict[str, str] | None = None
    pgo: StrictBool | None = None
    profile: UserPath | None = None

    @property
    def suite_keys(self) -> dict[str, Any]:
        return {key: value for key in _SUITE_KEYS if (value := getattr(self, key)) is not None}
