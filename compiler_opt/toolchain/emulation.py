"""Runs AArch64 programs on x86-64 under qemu-user. Exact counts are the same as on an Arm CPU."""

import itertools
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.cache.store import cache_dir, touch
from compiler_opt.errors import UsageError
from compiler_opt.support import process
from compiler_opt.support.files import data_hash, file_hash, scratch_folder, write_atomically

_TRIPLE = "aarch64-linux-gnu"
_RUNTIME_FLAGS = (
    *("-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-exceptions"),
    *("-fno-rtti", "-fno-threadsafe-statics", "-ftls-model=initial-exec"),
    *("-DOPTBENCH_EMULATED", "-Wl,-z,now,-z,defs,--as-needed"),
)


def is_needed_for(flags: Sequence[str]) -> bool:
    """Whether code that is compiled with these flags has to be emulated."""
    targets = [value for flag, value in itertools.pairwise(flags) if flag == "-target"]
    targets += [flag.partition("=")[2] for flag in flags if flag.startswith("--target=")]
    return bool(targets) and targets[-1].startswith("aarch64") and platform.machine() != "aarch64"


def emulator() -> tuple[str, ...]:
    """Gives the command that runs an AArch64 program, up to the program's name."""
    qemu = process.require_program("qemu-aarch64", "qemu-user")
    return qemu, "-L", os.environ.get("QEMU_LD_PREFIX") or f"/usr/{_TRIPLE}"


def emulated_runtime() -> Path:
    """optbench-runtime.so for AArch64, compiled on first use."""
    root = process.native_file("runtime-source")
    files = sorted(path for path in root.rglob("*") if path.is_file())
    library = cache_dir() / "runtimes" / f"{data_hash(list(map(file_hash, files)))[:16]}.so"
    if library.exists():
        touch(library)
        return library
    compiler = process.require_program(f"{_TRIPLE}-g++", f"g++-{_TRIPLE}")
    sources = [path for path in files if path.suffix == ".cpp"]
    with scratch_folder() as folder:
        built = folder / library.name
        output = process.capture([compiler, *_RUNTIME_FLAGS, f"-I{root}", *sources, "-o", built])
        if not output.ok:
            said = output.text[-2000:]
            raise UsageError(f"{compiler} cannot compile optbench's runtime:\n{said}")
        write_atomically(library, built.read_bytes())
    return library
