"""What a clang needs to build WebAssembly, and which of a variant's flags suit which target."""

import functools
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.support import process
from compiler_opt.support.files import scratch_folder
from compiler_opt.toolchain.installed import Toolchain, grouped

_TRIPLE = "wasm32-wasi"  # Debian has no libraries under the newer name, wasm32-wasip1.
_FOR_ANY_TARGET = ("-O", "-D", "-U", "-I", "-std=")
_FOR_THE_LINKER = ("-Wl,", "-Xlinker", "-l", "-fuse-ld=")
_DEBIAN_BUILTINS = "llvm-*/lib/clang/*/lib/wasi/libclang_rt.builtins-wasm32.a"


def target_flags(sysroot: Path) -> list[str]:
    # Left to itself, clang would also search the host's headers, which share Debian's sysroot.
    headers = sysroot / "include" / _TRIPLE
    search = ["-nostdlibinc", "-cxx-isystem", f"{headers}/c++/v1", "-idirafter", str(headers)]
    return [f"--target={_TRIPLE}", f"--sysroot={sysroot}", *search, "-Wno-deprecated"]


def check_sysroot(sysroot: Path) -> None:
    if not _library(sysroot, "c").is_file():
        raise UsageError(
            f"There is no {_library(sysroot, 'c')}. Install it: sudo apt-get install wasi-libc. "
            "Or set the suite's `sysroot` to another WASI sysroot."
        )


def find_libraries(clang: Toolchain, sysroot: Path, needs_cxx: bool) -> list[Path]:
    """Finds the libraries that a module needs, in the order in which to link them."""
    cxx = [_library(sysroot, "c++"), _library(sysroot, "c++abi")] if needs_cxx else []
    if missing := [path for path in cxx if not path.is_file()]:
        raise UsageError(
            f"C++ kernels need {missing[0]}. Install it: sudo apt-get install "
            f"libc++-{clang.major}-dev-wasm32 libc++abi-{clang.major}-dev-wasm32"
        )
    clang.tool("lld")
    return [*cxx, _library(sysroot, "c"), _builtins(clang, sysroot)]


@functools.cache
def split_flags(
    clang: Toolchain, flags: tuple[str, ...], sysroot: Path
) -> tuple[list[str], list[str]]:
    """The native flags and the wasm ones. A flag that only one target takes goes only to it."""
    clang.tool("lld")  # Without it, a flag would get the blame.
    targets: list[list[str]] = [[], [*target_flags(sysroot), "-Wl,--no-entry"]]
    split: tuple[list[str], list[str]] = ([], [])
    for group in grouped(flags):
        taken = [_takes(clang, target, group) for target in targets]
        for kept, takes in zip(split, taken, strict=True):
            kept += group if takes or not any(taken) else []
    return split


def _takes(clang: Toolchain, target: Sequence[str], group: Sequence[str]) -> bool:
    if group[0].startswith(_FOR_ANY_TARGET):
        return True
    with scratch_folder() as folder:
        (folder / "probe.c").write_text("void _start(void) {}\n")
        stage = "-nostdlib" if group[0].startswith(_FOR_THE_LINKER) else "-c"
        argv = [str(clang.cc), "-O2", "-w", "-fno-crash-diagnostics", stage, "probe.c"]
        return process.capture([*argv, *target, *group], cwd=folder, timeout=60).ok


def _library(sysroot: Path, name: str) -> Path:
    return sysroot / "lib" / _TRIPLE / f"lib{name}.a"


def _builtins(clang: Toolchain, sysroot: Path) -> Path:
    """A clang built from source rarely has its own, and another release's will do."""
    asked = [str(clang.cc), *target_flags(sysroot), "-print-libgcc-file-name"]
    own = Path(process.capture(asked, drop_stderr=True).text.strip())
    others = sorted((sysroot / "lib").glob(_DEBIAN_BUILTINS), reverse=True)
    if found := next(filter(Path.is_file, [own, *others]), None):
        return found
    raise UsageError(
        f"There is no {own}. Install it: sudo apt-get install libclang-rt-{clang.major}-dev-wasm32"
    )
