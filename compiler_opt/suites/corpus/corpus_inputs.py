"""The corpus suite's inputs: a user's folder, or the built-in kernels and shaders."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.embed.inputs import Tree, scan
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.suites.corpus.corpus_libraries import LLVM_SUFFIXES, SPIRV_SUFFIXES, spirv_prefix
from compiler_opt.support import console, process
from compiler_opt.support.files import StrPath, scratch_folder
from compiler_opt.toolchain.installed import Toolchain, find_toolchain

_SUFFIXES = (*LLVM_SUFFIXES, *SPIRV_SUFFIXES)
_KERNELS = Path(__file__).parents[1] / "kernels"
_SHADERS = Path(__file__).with_name("project") / "shaders"
_DEFINES_A_KERNEL = re.compile(rb"\bKernel k\w+ ?[={]")


def find(source: Path) -> Tree:
    tree = scan(source, lambda path: path.name.lower().endswith(_SUFFIXES))
    if not tree.files:
        raise UsageError(
            f"The corpus {source} has no file that ends in {', '.join(_SUFFIXES)}. Make IR with "
            "`clang -O2 -S -emit-llvm`, and SPIR-V with `glslangValidator -V` or `spirv-as`."
        )
    return tree


def default(compiler: str | None, spirv_tools: Path | None) -> Mapping[str, bytes]:
    """Makes the built-in inputs with one compiler, so that every variant does the same work."""
    return {**_kernels(find_toolchain(compiler)), **_shaders(spirv_prefix(spirv_tools))}


@functools.cache
def _kernels(clang: Toolchain) -> dict[str, bytes]:
    argv: list[StrPath] = [clang.cxx, "-std=c++17", "-O2", "-S", "-emit-llvm"]
    with console.progress("Compiling the kernels to IR"):
        return {
            f"{source.stem}.ll": _convert(argv, source)
            for source in _KERNELS.glob("*.cpp")
            if _DEFINES_A_KERNEL.search(source.read_bytes())
        }


def _shaders(prefix: Path) -> dict[str, bytes]:
    assembler = prefix / "bin" / "spirv-as"
    if not assembler.is_file():
        console.warn(
            f"Leaving out SPIR-V's stage: there is no {assembler} to make its inputs. Install it: "
            "sudo apt-get install spirv-tools"
        )
        return {}
    return {
        f"{source.stem}.spv": _convert([assembler, "--target-env", "spv1.3"], source)
        for source in _SHADERS.glob("*.spvasm")
    }


def _convert(argv: Sequence[StrPath], source: Path) -> bytes:
    with scratch_folder() as folder:
        output = folder / "output"
        # By its bare name, which keeps the place where optbench is installed out of the IR.
        done = process.capture([*argv, source.name, "-o", output], cwd=source.parent)
        if not done.ok:
            raise OptbenchError(f"{argv[0]} failed on {source} ({done.failure}):\n{done.text}")
        return output.read_bytes()
