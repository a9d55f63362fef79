"""From each variant's settings to a compiler and an advisor that are known to work."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compiler_opt.model.variant import Variant
from compiler_opt.suites.base import Suite
from compiler_opt.toolchain.advisors.advisor import Advisor, choose_advisor
from compiler_opt.toolchain.advisors.models import Model, resolve_model
from compiler_opt.toolchain.clang import Clang, check_flags, find_clang
from compiler_opt.toolchain.llvm_build import LlvmBuild, build_llvm, check_llvm_build


@dataclasses.dataclass(frozen=True)
class Compiler:
    clang: Clang
    flags: tuple[str, ...] = ()
    advisor: Advisor = Advisor("default")  # noqa: RUF009 (frozen)

    def describe(self) -> dict[str, Any]:
        clang = self.clang
        return {
            "compiler": {"path": str(clang.cc), "version": clang.version, "sha256": clang.sha256},
            "flags": list(self.flags),
            "advisor": self.advisor.describe(),
        }


def prepare_compilers(
    variants: Mapping[str, Variant], base: Path, builds: Path, suite: Suite | None = None
) -> dict[str, Compiler]:
    """Checks all that can be checked before it builds any LLVM. `base` is where paths start."""
    models = {name: _model(variant, base) for name, variant in variants.items()}
    ready, to_build = {}, {}
    for name, variant in variants.items():
        if llvm := variant.llvm:
            to_build[name] = LlvmBuild(
                llvm.source,
                llvm.build or builds / f"{name}-llvm",
                models[name],
                llvm.incremental,
                llvm.cmake_options,
                llvm.targets,
                llvm.tensorflow,
            )
            check_llvm_build(to_build[name])
        else:
            ready[name] = _compiler(
                variant, find_clang(variant.compiler, base), models[name], suite
            )
    for name, plan in to_build.items():
        clang = find_clang(str(build_llvm(plan)))
        ready[name] = _compiler(variants[name], clang, models[name], suite)
    return {name: ready[name] for name in variants}


def _model(variant: Variant, base: Path) -> Model | None:
    return None if variant.model is None else resolve_model(variant.model, base)


def _compiler(variant: Variant, clang: Clang, model: Model | None, suite: Suite | None) -> Compiler:
    flags = suite.host_flags(clang, variant.flags) if suite else variant.flags
    check_flags(clang, flags)
    advisor = choose_advisor(clang, variant.advisor, model, flags)
    return Compiler(clang, tuple(variant.flags), advisor)
