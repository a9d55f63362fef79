"""Builds cpp/fast_scorer against a compiler's own LLVM, on first use."""

import shlex
from pathlib import Path
from typing import NamedTuple

from compiler_opt.cache.store import cache_dir, touch
from compiler_opt.errors import OptbenchError
from compiler_opt.support import console, process
from compiler_opt.support.files import data_hash, file_hash, scratch_folder, write_atomically
from compiler_opt.toolchain.installed import Toolchain

_FLAGS = ("-std=c++20", "-O1", "-fPIC", "-fno-exceptions", "-fno-rtti", "-w")


class Tools(NamedTuple):
    plugin: Path
    server: Path

    @property
    def plugin_flag(self) -> str:
        """cpp/command/options.h says why the path starts with a dot."""
        return f"-fpass-plugin=/.{self.plugin}"


def tools_for(toolchain: Toolchain) -> Tools:
    root = process.native_file("fast-scorer-source")
    files = sorted(root.glob("*/*"))
    # The server finds libLLVM by its path.
    key = data_hash([toolchain.cc, toolchain.sha256, _FLAGS, *map(file_hash, files)])[:16]
    folder = cache_dir() / "runtimes"
    tools = Tools(folder / f"{key}-optbench-marks.so", folder / f"{key}-optbench-scorer")
    if not all(map(process.is_program, tools)):
        with console.progress(f"Building the fast scorer for LLVM {toolchain.major}"):
            _build(toolchain, root, [each for each in files if each.suffix == ".cpp"], tools)
    for each in tools:
        touch(each)
    return tools


def _build(toolchain: Toolchain, root: Path, sources: list[Path], tools: Tools) -> None:
    library, headers = _library(toolchain), _header_flags(toolchain)
    with scratch_folder() as folder:

        def run(*words: str | Path) -> None:
            done = process.capture([toolchain.cxx, *words], cwd=folder)
            if not done.ok:
                raise OptbenchError(f"{toolchain.cxx} cannot build it: {done.text[:1000]}")

        # As one file, since nearly all of the time goes on LLVM's headers.
        includes = (f'#include "{each.relative_to(root)}"\n' for each in sources)
        (folder / "all.cpp").write_text("".join(includes))
        run(*headers, *_FLAGS, f"-I{root}", "-c", "all.cpp")
        for tool, kind in ((tools.plugin, "-shared"), (tools.server, "-pie")):
            run(kind, "all.o", library, "-Xlinker", f"-rpath={library.parent}", "-o", "linked")
            write_atomically(tool, (folder / "linked").read_bytes())
            tool.chmod(0o700)


def _library(toolchain: Toolchain) -> Path:
    for library in process.loaded_libraries(toolchain.cc):
        if library.name.startswith(("libLLVM.so", "libLLVM-")):
            return library.resolve()
    raise OptbenchError(
        f"{toolchain.cc} loads no shared libLLVM. Use a distribution's clang, or build LLVM with "
        "-DLLVM_LINK_LLVM_DYLIB=ON."
    )


def _header_flags(toolchain: Toolchain) -> list[str]:
    config = toolchain.cc.with_name("llvm-config")
    said = process.capture([config, "--cxxflags"]).text if process.is_program(config) else ""
    flags = shlex.split(said)
    if not any(Path(each.removeprefix("-I"), "llvm/Pass.h").exists() for each in flags):
        raise OptbenchError(
            f"LLVM's headers are missing. Install them: sudo apt-get install "
            f"llvm-{toolchain.major}-dev. In an LLVM build of your own, build llvm-config."
        )
    return flags
