"""From each variant's settings to a compiler and an advisor that are known to work."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compiler_opt.model.variant import Variant
from compiler_opt.suites.base import Suite
from compiler_opt.support import build_dirs
from compiler_opt.toolchain.advisors.advisor import Advisor, choose_advisor
from compiler_opt.toolchain.advisors.models import resolve_model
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
    models = {
        name: resolve_model(variant.model, base)
        for name, variant in variants.items()
        if variant.model is not None
    }

    def compiler(name: str, clang: Clang) -> Compiler:
        variant = variants[name]
        flags = suite.host_flags(clang, variant.flags) if suite else variant.flags
        check_flags(clang, flags)
        advisor = choose_advisor(clang, variant.advisor, models.get(name), flags)
        return Compiler(clang, tuple(variant.flags), advisor)

    find_once = functools.cache(find_clang)  # Most variants share a compiler.
    ready, to_build = {}, {}
    for name, variant in variants.items():
        if llvm := variant.llvm:
            folder = llvm.build or _llvm_folder(builds, name)
            to_build[name] = LlvmBuild(**{**dict(llvm), "build": folder}, model=models.get(name))
            check_llvm_build(to_build[name])
        else:
            ready[name] = compiler(name, find_once(variant.compiler, base))
    for name, plan in to_build.items():
        ready[name] = compiler(name, find_clang(str(build_llvm(plan))))
        if plan.build.name == f"{build_dirs.alias(name)}-llvm":
            build_dirs.link(builds / f"{name}-llvm", plan.build)
    return {name: ready[name] for name in variants}


def _llvm_folder(builds: Path, name: str) -> Path:
    """A program that links its libraries sees this path. An older build took hours, and stays."""
    named = builds / f"{name}-llvm"
    is_older = named.is_dir() and not named.is_symlink()
    return named if is_older else builds / f"{build_dirs.alias(name)}-llvm"
