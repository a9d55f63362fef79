"""From each variant's settings to a compiler and advisors that are known to work."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from compiler_opt.advisors.kinds import EVICTION, KINDS
from compiler_opt.advisors.models import Model, resolve_models
from compiler_opt.model.variant import Variant
from compiler_opt.suites.base import Suite
from compiler_opt.support import build_dirs, console
from compiler_opt.toolchain.advisor_choice import Advisor, choose_advisor
from compiler_opt.toolchain.installed import Toolchain, check_flags, find_toolchain
from compiler_opt.toolchain.llvm_build import LlvmBuild, build_llvm, check_llvm_build

FindToolchain = Callable[[str | None, Path], Toolchain]


@dataclasses.dataclass(frozen=True)
class Compiler:
    toolchain: Toolchain
    flags: tuple[str, ...] = ()
    advisors: tuple[Advisor, ...] = (Advisor("default"),)  # Eviction's is always there.
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)

    @property
    def advisor_flags(self) -> list[str]:
        return [flag for advisor in self.advisors for flag in advisor.flags]

    @property
    def served(self) -> list[Model]:
        return [each.model for each in self.advisors if each.model and each.mode == "served"]

    def describe(self) -> dict[str, Any]:
        toolchain = self.toolchain
        return {
            "compiler": {
                "path": str(toolchain.cc),
                "version": toolchain.version,
                "sha256": toolchain.sha256,
            },
            "flags": list(self.flags),
            **{advisor.kind.field: advisor.describe() for advisor in self.advisors},
            **({"parameters": dict(self.parameters)} if self.parameters else {}),
        }


def prepare_compilers(
    variants: Mapping[str, Variant],
    base: Path,
    builds: Path,
    suite: Suite | None = None,
    find: FindToolchain = find_toolchain,
) -> dict[str, Compiler]:
    """Checks all that can be checked before it builds any LLVM. `base` is where paths start."""
    models = {name: _models(variant, base) for name, variant in variants.items()}

    def compiler(name: str, toolchain: Toolchain) -> Compiler:
        variant = variants[name]
        flags = suite.host_flags(toolchain, variant.flags) if suite else variant.flags
        check_flags(toolchain, flags)
        own = dict(models[name])
        advisors = [choose_advisor(toolchain, variant.advisor, own.pop(EVICTION.key, None), flags)]
        advisors += [choose_advisor(toolchain, "release", model, flags) for model in own.values()]
        _warn_of_idle_parameters(name, variant, advisors)
        return Compiler(toolchain, tuple(variant.flags), tuple(advisors), variant.parameters)

    ready, to_build = {}, {}
    for name, variant in variants.items():
        if llvm := variant.llvm:
            folder = llvm.build or _llvm_folder(builds, name)
            embedded = {key: each for key, each in models[name].items() if each.kind.slot}
            to_build[name] = LlvmBuild(
                **{**dict(llvm), "build": folder, **embedded}, flags=variant.flags
            )
            check_llvm_build(to_build[name])
        else:
            ready[name] = compiler(name, find(variant.compiler, base))
    for name, plan in to_build.items():
        ready[name] = compiler(name, find_toolchain(str(build_llvm(plan))))
        if plan.build.name == f"{build_dirs.alias(name)}-llvm":
            build_dirs.link(builds / f"{name}-llvm", plan.build)
    return {name: ready[name] for name in variants}


def _models(variant: Variant, base: Path) -> dict[str, Model]:
    specs = {key: spec for key in KINDS if (spec := getattr(variant, key)) is not None}
    return resolve_models(specs, base, variant.parameters)


def _warn_of_idle_parameters(name: str, variant: Variant, advisors: list[Advisor]) -> None:
    """A sweep may have filled one into the variant's other keys instead."""
    taken = {key for advisor in advisors for key in advisor.parameters}
    texts = [*variant.flags, variant.compiler, *(getattr(variant, key) for key in KINDS)]
    for key, value in variant.parameters.items():
        if key not in taken and not any(str(value).lower() in (t or "").lower() for t in texts):
            console.warn(f"No policy of '{name}' takes the parameter '{key}'.")


def _llvm_folder(builds: Path, name: str) -> Path:
    """A program that links its libraries sees this path. An older build took hours, and stays."""
    named = builds / f"{name}-llvm"
    is_older = named.is_dir() and not named.is_symlink()
    return named if is_older else builds / f"{build_dirs.alias(name)}-llvm"
