"""Finds the libraries whose stages the corpus suite times."""

import shutil
from collections.abc import Collection
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.suites.base import BuildJob
from compiler_opt.support import console
from compiler_opt.toolchain.installed import Toolchain

LLVM_SUFFIXES = (".ll", ".bc")
SPIRV_SUFFIXES = (".spv",)


def cmake_options(job: BuildJob, spirv_tools: Path | None, inputs: Collection[str]) -> list[str]:
    """Names each library that the inputs need and that is there, and warns of the others."""
    options, clang, prefix = [], job.clang, spirv_prefix(spirv_tools)
    if any(name.lower().endswith(LLVM_SUFFIXES) for name in inputs):
        if package := llvm_package(clang):
            options.append(f"-DLLVM_DIR={package.parent}")
        else:
            console.warn(
                f"{job.title}: leaving out LLVM's stages, since {clang.cc.parent.parent} has no "
                f"lib/cmake/llvm. Install it: sudo apt-get install llvm-{clang.major}-dev"
            )
    if any(name.lower().endswith(SPIRV_SUFFIXES) for name in inputs):
        if library := spirv_library(prefix):
            options += [f"-DSPIRV_LIBRARY={library}", f"-DSPIRV_INCLUDE_DIR={prefix / 'include'}"]
        else:
            console.warn(
                f"{job.title}: leaving out SPIR-V's stage, since {prefix} lacks libSPIRV-Tools or "
                "its headers. Install them (sudo apt-get install spirv-tools), or set "
                "`spirv_tools`."
            )
    if not options:
        raise UsageError(f"{job.title} has no stage left to time. Install a library named above.")
    return options


def spirv_prefix(named: Path | None) -> Path:
    return named or Path(shutil.which("spirv-val") or "/usr/bin/spirv-val").resolve().parents[1]


def llvm_package(clang: Toolchain) -> Path | None:
    """Finds the variant's own LLVM package, since another would be timed under its name."""
    return _first(clang.cc.parent.parent, "lib*/cmake/llvm/LLVMConfig.cmake")


def spirv_library(prefix: Path) -> Path | None:
    """Finds libSPIRV-Tools, or gives None if it or its headers are missing."""
    library = _first(prefix, "lib*/libSPIRV-Tools.*", "lib/*/libSPIRV-Tools.*")
    return library if (prefix / "include/spirv-tools/libspirv.h").is_file() else None


def _first(folder: Path, *patterns: str) -> Path | None:
    return min((path for pattern in patterns for path in folder.glob(pattern)), default=None)
