"""Writes the Ninja file that builds each kernel natively and as a program module.

The C library is not position-independent, so the modules share one memory at fixed addresses:

    0          the program's stack, which grows down and traps when it overflows
    8 MiB      the runtime's stack, its data, and the start of its heap
    8.5 MiB    the program's data, and then the rest of the heap
"""

import dataclasses
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compiler_opt.suites.base import BuildJob
from compiler_opt.suites.wasm.wasm_tools import target_flags
from compiler_opt.support.files import StrPath, write_if_changed
from compiler_opt.toolchain.installed import backend_flags, grouped
from compiler_opt.toolchain.launcher import language_of

KERNELS = Path(__file__).parents[1] / "kernels"

_STACK = 8 << 20
_RUNTIME_STACK = 64 << 10
_PROGRAM_BASE = _STACK + (512 << 10)

# The runtime's exports. None takes a callback or reports through errno, which cannot be shared.
_ALLOCATOR = "malloc calloc realloc free aligned_alloc posix_memalign malloc_usable_size sbrk"
_STRINGS = "memcpy memmove memset memcmp memchr strlen strcmp strncmp strchr"
_MATH = (
    "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 expm1 log log2 log10 log1p pow "
    "cbrt hypot fmod erf"
)
_EXPORTS = [*f"{_ALLOCATOR} {_STRINGS} {_MATH}".split(), *(f"{f}f" for f in _MATH.split())]
# Wrapping a name leaves it undefined, and so makes it an import, although the library has it.
_WRAPPED = [*_EXPORTS, "__libc_malloc", "__libc_calloc", "__libc_free"]
_DECLARATIONS = "input output output_floats output_doubles elements bytes flops"
_IMPORTS = [f"__wrap_{f}" for f in _WRAPPED] + [f"optbench_{f}" for f in _DECLARATIONS.split()]
# Under LTO, wasm-ld crashes on a wrapped name unless some object gives it a type.
_SIGNATURES = [
    "#define _GNU_SOURCE",
    *(f"#include <{name}.h>" for name in ("malloc", "math", "stdlib", "string", "unistd")),
    *(
        f"__typeof__({f.removeprefix('__libc_')}) __wrap_{f}, *const unused_{f} = __wrap_{f};"
        for f in _WRAPPED
    ),
]

_RULES = """rule compile
  command = $argv
  description = $out
  depfile = $out.d
  deps = gcc
rule link
  command = $argv
  description = $out
"""


@dataclasses.dataclass(frozen=True)
class Plan:
    job: BuildJob
    sysroot: Path
    libraries: Sequence[Path]
    common_flags: Sequence[str]
    # These are the variant's. Native commands get theirs from the launcher.
    wasm_flags: Sequence[str]

    def write(self, kernels: Mapping[str, Path], shared: Sequence[Path]) -> None:
        for name, lines in (
            ("objects/imports.txt", _IMPORTS),
            ("objects/signatures.c", _SIGNATURES),
            ("build.ninja", [_RULES, *self._steps(kernels, shared)]),
        ):
            text = "".join(f"{line}\n" for line in lines)
            write_if_changed(self.job.directory / name, text.encode(errors="surrogateescape"))

    def _steps(self, kernels: Mapping[str, Path], shared: Sequence[Path]) -> Iterator[str]:
        support = {f"support/{n}-{path.stem}": path for n, path in enumerate(shared)}
        support["support/loop"] = KERNELS / "loop.c"
        for name, source in {**support, **{f"kernels/{n}": s for n, s in kernels.items()}}.items():
            yield self._compile("native", name, source)
            yield self._compile("wasm", name, source)
        yield self._compile("native", "main", KERNELS / "native.c", "-w")
        base = f"-DPROGRAM_BASE={_PROGRAM_BASE}"
        yield self._compile("wasm", "runtime", KERNELS / "runtime.c", "-w", base)
        yield self._compile("wasm", "signatures", Path("objects/signatures.c"), "-w", "-fno-lto")

        yield self._link_wasm(
            "runtime.wasm",
            ["runtime"],
            ["-z", f"stack-size={_STACK + _RUNTIME_STACK}", f"--initial-memory={_PROGRAM_BASE}"],
            [f"--export={name}" for name in _EXPORTS],
        )
        for name in kernels:
            parts = [f"kernels/{name}", *support]
            objects = [f"objects/native/{part}.o" for part in (*parts, "main")]
            linker = [*self.job.launcher, str(self.job.clang.cxx)]
            yield _step("link", f"native/{name}", objects, [*linker, *objects, *self.common_flags])
            yield self._link_wasm(
                f"programs/{name}.wasm",
                [*parts, "signatures"],
                ["-z", f"stack-size={_STACK}", f"--global-base={_PROGRAM_BASE}", "--import-memory"],
                # Without bulk memory, the file would spell out all of the zeroed data.
                ["--extra-features=bulk-memory", "--allow-undefined-file=objects/imports.txt"],
                [f"--export=optbench_{each}" for each in ("prepare", "run", "check", "loop")],
                [f"--wrap={each}" for each in _WRAPPED],
            )

    def _compile(self, target: str, name: str, source: Path, *extra: str) -> str:
        clang, output = self.job.clang, f"objects/{target}/{name}.o"
        is_c = source.suffix == ".c"
        flags = ["-O3", "-DOPTBENCH_KERNEL", f"-I{KERNELS}", "-fno-exceptions", *self.common_flags]
        if target == "wasm":
            flags = [*target_flags(self.sysroot), *flags, *self.wasm_flags, "-Wno-deprecated"]
        flags = [flag for flag in flags if language_of(flag) != ("c++" if is_c else "c")]
        argv: list[StrPath] = [*self.job.launcher] if target == "native" else []
        argv += [clang.cc if is_c else clang.cxx, *flags, *extra, "-Qunused-arguments"]
        return _step("compile", output, [], [*argv, "-MD", "-MF", f"{output}.d", "-c", source])

    def _link_wasm(self, output: str, parts: Sequence[str], *options: Sequence[str]) -> str:
        objects = [f"objects/wasm/{part}.o" for part in parts]
        words = ["--stack-first", "--strip-all", f"--Map=objects/wasm/{parts[0]}.map"]
        words += [word for group in options for word in group]
        # Given an -O flag, clang runs any wasm-opt that it finds. With --no-wasm-opt, clang 19
        # links nothing. So the level goes straight to the linker, which needs it under LTO.
        groups = grouped(["-O3", *self.common_flags, *self.wasm_flags])
        level = [group[0][2:] for group in groups if group[0].startswith("-O")][-1]
        flags = [flag for group in groups if not group[0].startswith("-O") for flag in group]
        words += [f"--lto-O{level if level in ('0', '1', '3') else 2}", *backend_flags(flags)]
        argv: list[StrPath] = [
            *(str(self.job.clang.cc), *target_flags(self.sysroot), "-mexec-model=reactor"),
            *("-nodefaultlibs", "-Qunused-arguments", *flags, *(f"-Wl,{word}" for word in words)),
            *objects,
            *self.libraries,
        ]
        return _step("link", output, [*objects, "objects/imports.txt"], argv)


def _step(rule: str, output: str, inputs: Sequence[str], argv: Sequence[StrPath]) -> str:
    """A source is not among the inputs, as Ninja cannot spell every path. Its depfile has it."""
    needs = " ".join(path.replace(" ", "$ ") for path in inputs)
    command = shlex.join([*map(str, argv), "-o", output]).replace("$", "$$")
    return f"build {output.replace(' ', '$ ')}: {rule} {needs}\n  argv = {command}"
