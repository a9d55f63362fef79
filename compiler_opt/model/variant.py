"""One way to compile a suite. Its fields are its config keys."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from compiler_opt.support.settings import Settings, UserPath, lower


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
    llvm: Llvm | None = None
    build_path: UserPath | None = None
