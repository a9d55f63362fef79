"""The config that `optbench run` makes up for source files, or for a project's folder."""

import contextlib
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from compiler_opt.errors import UsageError
from compiler_opt.experiment.changes import UNCHANGED, Changes
from compiler_opt.experiment.config import BUILTIN, Experiment, validated
from compiler_opt.model.options import OPTIONS
from compiler_opt.suites import git
from compiler_opt.suites.origins import NO_RUST, refuse_cargo
from compiler_opt.support.files import StrPath, scratch_folder, user_path
from compiler_opt.support.ready_configs import ready_configs
from compiler_opt.toolchain.arguments import suffixes_of, with_whole_paths

Table = dict[str, Any]

_LANGUAGES = {"c": ("c", "cpp-output"), "c++": ("c++", "c++-cpp-output"), "ir": ("ir",)}
_OWN_HEADER = re.compile(rb'#\s*include\s*"([^"\0\n]+)"')
_NEEDS_CXX = re.compile(rb"_Z[NSTnd]|__cxa_|__gxx_")
_INCLUDES = rb'(?m)^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*[<"]'
# By what is seen in source, and in IR. A library's `main` is taken only if the program has none.
_HARNESSES = {
    _INCLUDES + rb"benchmark/benchmark\.h|_ZN9benchmark": ["-lbenchmark_main", "-lbenchmark"],
    _INCLUDES + rb"gmock/|_ZN7testing8internal\d+Untyped": ["-lgmock"],
    _INCLUDES + rb"g(test|mock)/|_ZN7testing": ["-lgtest_main", "-lgtest"],
    # These headers are those of Catch2 3. Version 2 is one header, which needs no library.
    _INCLUDES + rb"catch2/catch_(?!reporter_)": ["-lCatch2Main", "-lCatch2"],
}
_MAKE = ["make", "-j{jobs}"]
_MAKEFILE = [[*_MAKE, "CC={cc}", "CXX={cxx}"]]
# In order of preference. CMake needs no commands.
_PROJECTS: dict[str, list[list[str]]] = {
    "CMakeLists.txt": [],
    "meson.build": [
        ["meson", "setup", "--buildtype=release", "out"],
        ["ninja", "-j{jobs}", "-C", "out"],
    ],
    "configure": [["./configure"], _MAKE],
    "configure.ac": [["autoreconf", "-i"], ["./configure"], _MAKE],
    **dict.fromkeys(("GNUmakefile", "makefile", "Makefile"), _MAKEFILE),
}


def config_for_sources(
    what: StrPath | Sequence[StrPath] | None,
    variants: Sequence[str] = (),
    executable: str | None = None,
    arguments: Sequence[str] = (),
    changes: Changes = UNCHANGED,
) -> Table | None:
    """Makes up a config for source files or a project. Gives None if `what` is a config."""
    names = _names(what)
    if any(Path(name).suffix.lower() == ".rs" or Path(name).name == "Cargo.toml" for name in names):
        raise UsageError(NO_RUST)
    if not any(map(_is_code, names)):
        if len(names) > 1:
            raise UsageError(f"Name one config, not {len(names)}.")
        if variants or executable or arguments:
            mistyped = f"There is no {names[0]}. " if names and not _exists(names[0]) else ""
            raise UsageError(
                f"{mistyped}--variant, --executable and the words after -- are for C, C++ or LLVM "
                "IR files, or a project's folder. A config has [variants.NAME] and `arguments`."
            )
        return None
    of_commits = changes.against is not None
    suite = _suite_for(names, executable, arguments, of_commits)
    usual = {"base": {}} if of_commits else BUILTIN["variants"]
    table = {"suite": suite, "variants": _variants_from(variants) or usual}
    table = changes.applied(table)
    validated(Experiment, table, "the arguments")
    return table


@contextlib.contextmanager
def config_of(
    what: StrPath | Sequence[StrPath] | None, table: Table | None
) -> Iterator[StrPath | None]:
    """Yields the config to run. One that was made up runs as the text that the user is shown."""
    if table is None:
        yield next(iter(_names(what)), None)
        return
    with scratch_folder() as folder:
        (folder / "config.toml").write_text(as_toml(table, {}, ()), encoding="utf-8")
        yield folder / "config.toml"


def _names(what: StrPath | Sequence[StrPath] | None) -> list[StrPath]:
    return [what] if isinstance(what, str | os.PathLike) else list(what or ())


def _exists(name: StrPath) -> bool:
    return user_path(name).exists() or str(name).lower() in ready_configs()


def _is_code(name: StrPath) -> bool:
    """Whether the name is of sources and not of a config. A ready config wins over a folder."""
    is_folder = user_path(name).is_dir() and str(name).lower() not in ready_configs()
    return is_folder or bool(_language(Path(name)))


def _suite_for(
    names: Sequence[StrPath], executable: str | None, arguments: Sequence[str], of_commits: bool
) -> Table:
    paths = list(dict.fromkeys(map(user_path, names)))
    is_project = len(paths) == 1 and paths[0].is_dir()
    if is_project:
        suite = _for_project(paths[0], of_commits)
    elif executable:
        raise UsageError("--executable is for a project's folder. Files make one program.")
    else:
        executable = paths[0].stem.lstrip("-@") or "program"
        suite = {"build": _for_files(paths, executable)}
    command: Table = {"executable": executable} if executable else {}
    if arguments:
        command["arguments"] = [_findable(word, is_project) for word in arguments]
    return {"kind": "commands", **suite, "commands": [command]}


def _variants_from(texts: Sequence[str]) -> Table:
    """Reads texts of the form NAME=FLAGS, in which a compiler may come before the flags."""
    variants: Table = {}
    for text in texts:
        name, equals, flags = text.partition("=")
        name = name.strip()
        if not equals or not name or name.startswith("-"):
            raise UsageError(
                f"--variant needs NAME=FLAGS, as in base= or 'fast=-O3 -flto', not '{text}'."
            )
        if name in variants:
            raise UsageError(f"Two variants are called '{name}'. Give each its own name.")
        try:
            words = shlex.split(flags)
        except ValueError as error:
            raise UsageError(f"Cannot read the flags of --variant '{text}': {error}.") from None
        variant = variants[name] = Table()
        if words and not words[0].startswith(("-", "@")):
            compiler = words.pop(0)
            variant["compiler"] = str(user_path(compiler)) if "/" in compiler else compiler
        if words:
            variant["flags"] = with_whole_paths(words)
    return variants


def as_toml(table: Table, flags: Mapping[str, Any], executables: Collection[str]) -> str:
    """Adds the options among the flags, and a command for each executable that was found."""
    options = {key: flags[key] for key in OPTIONS if flags.get(key) is not None}
    (command,) = table["suite"]["commands"]
    found = [name.replace(".libs/", "") for name in executables]  # Users run libtool's script.
    commands = [{"executable": name, **command} for name in found] or [command]
    suite = {**table["suite"], "commands": commands}
    text = tomli_w.dumps({**options, "suite": suite, "variants": table["variants"]})
    if bad := re.search('"[^"\n]*[\ud800-\udfff][^"\n]*"', text):
        raise UsageError(
            f"A config holds only UTF-8 text, and {bad[0][1:-1]!a} is not. Rename the file."
        )
    # The user is shown this text, so nothing in it may steer the terminal.
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text)


def _for_project(folder: Path, of_commits: bool) -> Table:
    for name, build in _PROJECTS.items():
        # No commit has a generated `configure` that git ignores.
        if (folder / name).is_file() and not (of_commits and git.ignores(folder / name)):
            commands = {"build": build if len(build) > 1 else build[0]} if build else {}
            return {"source": str(folder), **commands}
    refuse_cargo(folder)
    raise UsageError(
        f"{folder} is a folder with no CMakeLists.txt, meson.build, configure or Makefile. Name "
        "the project's top folder, its source files, or a config with a `build`."
    )


def _for_files(paths: Sequence[Path], executable: str) -> list[str]:
    for path in paths:
        if not path.is_file():
            problem = "is a folder, which must be named alone" if path.is_dir() else "is not there"
            raise UsageError(f"{path} {problem}.")
        if not _language(path):
            raise UsageError(
                f"{path} is not a C, C++ or LLVM IR file. A program's arguments go after --."
            )
    text = b"\n".join(_with_own_headers(paths))
    libraries = [word for sign, own in _HARNESSES.items() if re.search(sign, text) for word in own]
    has_cxx_ir = any(_language(path) == "ir" for path in paths) and _NEEDS_CXX.search(text)
    cxx = has_cxx_ir or any(_language(path) == "c++" for path in paths)
    words = ["{cxx}" if cxx else "{cc}", "-O2", "-g"]
    for path in paths:
        # A compiler goes by the suffix in lower case, and the C++ one takes C for C++.
        is_plain = path.suffix in (path.suffix.lower(), ".C") and not (
            cxx and _language(path) == "c"
        )
        words += [str(path)] if is_plain else ["-x", _language(path), str(path), "-x", "none"]
    return [*words, "-o", executable, *libraries, "-lm", "-pthread"]


def _language(path: Path) -> str:
    """The name that -x takes for this source, or nothing if it is none."""
    by_suffix = {each: name for name, own in _LANGUAGES.items() for each in suffixes_of(*own)}
    return by_suffix.get(path.suffix) or by_suffix.get(path.suffix.lower(), "")


def _with_own_headers(paths: Sequence[Path]) -> list[bytes]:
    texts: dict[Path, bytes] = {}
    pending = list(paths)
    while pending:
        if (path := pending.pop()).resolve() in texts:
            continue
        try:
            texts[path.resolve()] = text = path.read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        headers = (path.parent / os.fsdecode(name) for name in _OWN_HEADER.findall(text))
        pending += filter(os.path.isfile, headers)
    return list(texts.values())


def _findable(word: str, is_project: bool) -> str:
    """Makes an argument's path absolute if the program would not find it.

    A program runs in its build, which has links to this folder's contents only if it was made from
    files.
    """
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    is_path = os.path.isfile(value) or ("/" in value and os.path.exists(value))  # noqa: PTH110, PTH113
    if is_path and (is_project or value.startswith("..")):
        return f"{option}{equals}{Path(value).absolute()}"
    return word
