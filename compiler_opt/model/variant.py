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
    """The root of llvm-project, or its `llvm` folder."""
    build: UserPath | None = None
    """The folder to build LLVM in. By default one in the run's folder."""
    incremental: bool = True
    """`false` empties that folder first."""
    cmake_options: list[str] = Field(default_factory=list)
    """Options for LLVM's CMake. They win over optbench's and over settings made by hand."""
    targets: list[str] = Field(default_factory=list)
    """What to build. By default `clang`, `lld`, `llvm-profdata` and `runtimes`."""
    tensorflow: UserPath | None = None
    """The virtual environment or package folder with TensorFlow. By default optbench's own."""


class Variant(Settings):
    compiler: str | None = None
    """A name on `PATH`, a file, an LLVM build or an installed prefix. By default the newest clang.
    GCC works too."""
    flags: list[str] = Field(default_factory=list)
    """Flags, one word each, that come last in every compile and link. A file that a flag names is
    looked for beside the config."""
    advisor: Annotated[Literal["default", "release"], BeforeValidator(lower)] = "default"
    """`release` has a model decide evictions in place of LLVM's heuristic."""
    model: str | None = None
    """The [model or policy](advisors.md#name-a-model) that decides evictions."""
    inliner: str | None = None
    """The model or policy that decides inlining."""
    priority: str | None = None
    """The model or policy that orders live ranges."""
    parameters: Parameters = Field(default_factory=dict)
    """Keyword arguments for those of its Python policies that take them."""
    sweep: Annotated[dict[str, list[Any]], AfterValidator(_keyword_arguments)] = Field(
        default_factory=dict
    )
    """Makes a variant for [each combination](config.md#sweeps) of these parameters' values."""
    llvm: Llvm | None = None
    """A table that [builds LLVM from source](advisors.md#embed-a-model), in place of `compiler`."""
    build_path: UserPath | None = None
    """Where the plain build goes. A program can see its path, so give all variants paths of one
    length."""
    source: UserPath | None = None
    """A folder to build in place of the suite's `source`."""
    revision: Annotated[str, Field(min_length=1)] | None = None
    """A [commit](guides/pull-requests.md) to build in place of the working tree."""
    cmake_options: list[str] | None = None
    """Adds to the suite's key of this name."""
    environment: dict[str, str] | None = None
    """Adds to the suite's key of this name."""
    pgo: StrictBool | None = None
    """Replaces the suite's `pgo` and `profile`."""
    profile: UserPath | None = None
    """Replaces the suite's `pgo` and `profile`."""

    @property
    def suite_keys(self) -> dict[str, Any]:
        return {key: value for key in _SUITE_KEYS if (value := getattr(self, key)) is not None}
