"""Finds clang or GCC, tells one build from another, and checks flags against it."""

import contextlib
import dataclasses
import itertools
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import process
from compiler_opt.support.files import data_hash, user_path
from compiler_opt.support.process import loaded_libraries
from compiler_opt.toolchain.arguments import Role, parse_flags
from compiler_opt.toolchain.probe import compile_probe


@dataclasses.dataclass(frozen=True)
class Toolchain:
    """One build of clang or GCC: its C and C++ compilers, and the tools beside them."""

    cc: Path
    cxx: Path
    version: str
    major: int
    sha256: str  # It covers the binary and the LLVM libraries that it loads.
    is_gcc: bool = False  # It can stand in for clang where no advisor, PGO or `exact` is asked for.
    lld: Path | None = None  # The linker of the same build. Under LTO, it generates the code.

    # What the user calls it. A Makefile may pick its flags by that.
    typed_name: str = dataclasses.field(default="", compare=False)

    @property
    def names(self) -> tuple[str, str]:
        """Gives the names of the C and the C++ compiler, as the user would type them."""
        name = self.typed_name
        for c, cxx in (("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")):
            if c in (plain := name.replace(cxx, c)):
                return plain, plain.replace(c, cxx)
        return name or self.cc.name, self.cxx.name

    def tool(self, name: str) -> Path:
        """Finds an LLVM tool of the same build. One from PATH may not read this clang's files."""
        if self.is_gcc:
            raise UsageError(f"{self.cc} is GCC, but {name} is needed. Use clang, or turn PGO off.")
        path = self.cc.with_name(name)
        if not process.is_program(path):
            package, target = ("lld", "lld") if "lld" in name else ("llvm", name)
            raise UsageError(
                f"There is no {name} beside {self.cc}. Install it: sudo apt-get install "
                f"{package}-{self.major}. In an LLVM build of your own, build the target {target}."
            )
        return path


def find_toolchain(spec: str | None, base: Path = Path()) -> Toolchain:
    """Finds a compiler by its name on PATH, its file, its LLVM build or its prefix.

    With no `spec`, it finds the newest clang.
    """
    if not spec:
        if clangs := installed_clangs(only_newest=True) or installed_clangs():
            return clangs[0]
        raise UsageError(f"No clang is on PATH. {_installed()}")
    if "/" not in spec and (program := next(_on_path(re.escape(spec)), None)):
        return dataclasses.replace(_inspect(program), typed_name=spec)
    path = user_path(spec, base)
    for program in (path, path / "bin" / "clang", path / "clang"):
        if process.is_program(program):
            return dataclasses.replace(_inspect(program), typed_name=program.name)
    if os.path.isdir(path):  # noqa: PTH112
        raise UsageError(
            f"{path} has no bin/clang. Name an LLVM build in which clang is built, or an "
            f"installed prefix. {_installed()}"
        )
    where = f"{path} is not an executable file" if "/" in spec else "it is not on PATH"
    raise UsageError(f"Cannot find the compiler '{spec}': {where}. {_installed()}")


def installed_clangs(*, only_newest: bool = False) -> list[Toolchain]:
    """Every working clang on PATH, once each, the newest first.

    `only_newest` does not start those whose names show them to be older than another.
    """
    named: dict[Path, int] = {}  # The version in any of its names.
    for path in _on_path(r"clang(-\d+)?"):
        named[path.resolve()] = named.get(path.resolve()) or int(path.name[6:] or 0)
    least = max(named.values(), default=0) if only_newest else 0
    clangs = []
    for program in (each for each, major in named.items() if not major or major >= least):
        with contextlib.suppress(UsageError):
            clangs.append(_inspect(program))
    clangs = [clang for clang in clangs if clang.major >= least]
    return sorted(clangs, key=lambda clang: -clang.major)


def check_flags(toolchain: Toolchain, flags: Sequence[str]) -> None:
    """Refuses a flag that clang rejects, before a build would."""
    _check_groups(toolchain, grouped(flags))
    if any(flag.startswith("-flto") for flag in flags):
        # That compile stopped at bitcode, before the backend could object to its options.
        _check_groups(toolchain, grouped(backend_flags(flags)))


def backend_flags(flags: Sequence[str]) -> list[str]:
    """The -mllvm options among the flags, also those meant for the linker."""
    passed = (each.words if each.role is Role.LLVM else each.values for each in parse_flags(flags))
    options = []
    for word, value in itertools.pairwise([*itertools.chain(*passed), ""]):
        if word == "-mllvm":
            options += [word, value]
        elif word.startswith("-mllvm="):
            options += word.split("=", 1)
    return options


def without_backend_flags(flags: Sequence[str]) -> list[str]:
    kept: list[str] = []
    is_value = False  # The second word of -Wl,-mllvm -Wl,OPTION is a value.
    for group in grouped(flags):
        if not is_value and not any(re.search("(^|,)-mllvm", word) for word in group):
            kept += group
        is_value = group[-1].endswith("-mllvm")
    return kept


def _check_groups(toolchain: Toolchain, groups: list[list[str]]) -> None:
    if not groups or (complaint := _complaint(toolchain, groups)) is None:
        return
    # The culprit is the flag with which this complaint first appears.
    culprit = next(
        (
            group
            for n, group in enumerate(groups, 1)
            if _complaint(toolchain, groups[:n]) == complaint
        ),
        groups[-1],
    )
    hint = "\nGive each word as a flag of its own." if " " in culprit[0] else ""
    raise UsageError(f"{toolchain.cc} rejects the flag {shlex.join(culprit)}:\n{complaint}{hint}")


def _complaint(toolchain: Toolchain, groups: list[list[str]]) -> str | None:
    flags = [flag for group in groups for flag in group]
    output = compile_probe(toolchain.cxx, flags)
    if not output.ok and "not allowed with 'C++'" in output.text:
        output = compile_probe(toolchain.cc, flags)
    return None if output.ok else "\n".join(output.text.splitlines()[:6])


def grouped(flags: Sequence[str]) -> list[list[str]]:
    """Groups each flag with its value."""
    return [argument.words for argument in parse_flags(flags)]


def _inspect(program: Path) -> Toolchain:
    real = program.resolve()
    try:
        output = process.capture([real, "--version"], timeout=60)
    except OptbenchError as error:
        raise UsageError(f"Cannot run the compiler {program}: {error}") from None
    if output.ok and "Free Software Foundation" in output.text:
        return _inspect_gcc(program, output.text.partition("\n")[0])
    version = re.search(r"^.*clang version (\d+).*$", output.text, re.MULTILINE)
    if not output.ok or not version:
        said = output.text.strip().partition("\n")[0]
        raise UsageError(f"{program} is not a working clang or GCC: its --version says '{said}'.")

    name = real.name.replace("clang++", "clang")
    cc = real.with_name(name)
    cxx_names = [name.replace("clang", "clang++"), "clang++"] if "clang" in name else ["clang++"]
    cxx = next(filter(process.is_program, map(real.with_name, cxx_names)), None)
    if cxx is None or not process.is_program(cc):
        raise UsageError(f"Both clang and clang++ are needed, and {real.parent} has only one.")
    # This differs from cc's folder where cc is a wrapper script.
    installed = re.search(r"^InstalledDir: (.+)$", output.text, re.MULTILINE)
    folder = Path(installed[1]) if installed else cc.parent
    lld = next(filter(process.is_program, [folder / "ld.lld"]), None)
    return Toolchain(cc, cxx, version[0], int(version[1]), identity_of(cc, folder), lld=lld)


def _inspect_gcc(program: Path, version: str) -> Toolchain:
    real = program.resolve()
    cc = real.with_name(real.name.replace("g++", "gcc"))
    cxx = cc.with_name(cc.name.replace("gcc", "g++"))
    if cc == cxx or not process.is_program(cc) or not process.is_program(cxx):
        raise UsageError(f"Both gcc and g++ are needed, and {real.parent} has not both.")
    major = process.capture([cc, "-dumpversion"]).text.split(".")[0]
    asked = [[str(cxx), f"-print-prog-name={name}"] for name in ("cc1", "cc1plus", "lto1")]
    programs = [cc, *(Path(process.capture(argv).text.strip()) for argv in asked)]
    identity = data_hash([remembered_hash(path) for path in programs if path.is_file()])
    return Toolchain(cc, cxx, version, int(major), identity, is_gcc=True)


def identity_of(cc: Path, folder: Path) -> str:
    """Hashes clang and its libraries, since a distribution's clang is only a stub."""
    programs = {cc, *filter(process.is_program, [(folder / "clang").resolve()])}
    libraries = (library for program in programs for library in loaded_libraries(program))
    files = programs | {
        each.resolve() for each in libraries if each.name.startswith(("libLLVM", "libclang"))
    }
    return data_hash(sorted(remembered_hash(file) for file in files))


def _on_path(pattern: str) -> Iterator[Path]:
    for folder in os.get_exec_path():
        try:
            names = sorted(entry.name for entry in os.scandir(folder or "."))
        except OSError:
            continue
        for name in filter(re.compile(pattern).fullmatch, names):
            path = Path(folder, name).absolute()
            # ccache poses as clang, and would answer for a model that it knows nothing of.
            if process.is_program(path) and path.resolve().name not in ("ccache", "sccache"):
                yield path


def _installed() -> str:
    if names := sorted({path.name for path in _on_path(r"clang(-\d+)?")}):
        return f"Installed here: {', '.join(names)}."
    # The package `clang` is too old on Debian 12.
    return "Install one: sudo apt-get install clang-19 lld-19 llvm-19 libclang-rt-19-dev"
