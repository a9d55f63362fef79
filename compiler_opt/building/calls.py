"""What one command of a build read: the files that it listed, and those that its words name."""

import contextlib
import dataclasses
import functools
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from compiler_opt.support.build_dirs import FINISHED, MARKER

_SEARCH_FLAGS = ("-I", "-L", "-isystem", "-iquote", "-idirafter", "-cxx-isystem")
_SEARCH_FLAG = re.compile(f"^({'|'.join(_SEARCH_FLAGS)})=?")
_NEVER_WRITTEN = re.compile(r"^@|^--config|plugin|profile.*use|list=|\.so$")
_ASSEMBLER_INCLUDE = re.compile(rb'\.(?:incbin|include)\s+\\?"([^"\\\n]+)')
_SOURCES = (".s", ".S", ".c", ".cc", ".cpp", ".cxx")


@dataclasses.dataclass(frozen=True)
class Call:
    """All paths are absolute."""

    output: str
    started: int  # In nanoseconds. What changed later may have been read in an earlier state.
    reads: set[str]
    searched: set[str]  # Folders of headers and libraries.
    watched: frozenset[str] = frozenset()  # Also read, and the build tool compares their times.


class Reader:
    """Remembers what it has looked up, as a build's commands are much alike."""

    def __init__(self) -> None:
        self.changed_at = functools.cache(changed_at)
        self._join = functools.cache(os.path.join)
        self._named = functools.cache(self._named_by)
        self._default_configs = functools.cache(_default_configs)
        self._written: set[str] = set()

    def launched(self, report: Path) -> Call:
        """cpp/compile_cache/call_report.h has the format. Read the latest report first."""
        start, cwd, output, listing, *words = os.fsdecode(report.read_bytes()).split("\0")[:-1]
        started, ended, output = int(start), changed_at(str(report)), self._join(cwd, output)
        words += re.split(r"[\s+^]+", os.environ.get("CCC_OVERRIDE_OPTIONS", ""))
        words += self._default_configs(words[0])
        named = self.named(cwd, words)
        # Words name outputs too, such as a map, or a log that every call adds to.
        self._written |= {path for path in named if started < self.changed_at(path) <= ended}
        reads = (named - self._written) | self.listed(cwd, listing)
        reads |= self.named(cwd, list(filter(_NEVER_WRITTEN.search, words)))
        if "--dependency-file" in "".join(words):  # GNU ld leaves spaces as they are.
            lines = listing.partition("\n\n")[0].splitlines()[1:]
            reads |= {self._join(cwd, line.strip(" \\")) for line in lines}
            reads.add(_tool(_linker(words), words))
        elif "-fno-integrated-as" in words or "clang" not in words[0]:
            reads.add(_tool("as", words))
        return Call(os.path.normpath(output), started, reads - {output}, self.searched(cwd, words))

    def listed(self, cwd: str, depfile: str) -> set[str]:
        """The prerequisites of a dependency file's first rule."""
        rule = depfile.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
        rule = rule.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$")
        return {self._join(cwd, name.replace("\0", " ")) for name in rule.split(" ") if name}

    def named(self, cwd: str, words: Sequence[str]) -> set[str]:
        """Also through response files, --config files and a compiler that is a script."""
        pending = _joined(words, ("--config",))
        pending += _script_words(self._join(cwd, words[0])) if words else []
        seen: set[str] = set()
        files: set[str] = set()
        while pending:
            if (word := pending.pop()) not in seen:
                seen.add(word)
                paths, inner = self._named(cwd, words[0], word)
                files.update(paths)
                pending += inner
        return files

    def searched(self, cwd: str, words: Sequence[str]) -> set[str]:
        flags = (word for word in _joined(words, _SEARCH_FLAGS) if word.startswith(_SEARCH_FLAGS))
        return {self._join(cwd, _SEARCH_FLAG.sub("", flag)) for flag in flags}

    def _named_by(self, cwd: str, program: str, word: str) -> tuple[list[str], list[str]]:
        """The files that a word names, and the words in those that hold more."""
        if word.startswith(("-D", "-I", "-L")):
            return [], []
        names = {word, word.partition("=")[2], *re.split("[,=@]", word)} - {""}
        paths = [self._join(cwd, name) for name in names]
        if word.startswith("--config"):
            paths += [self._join(str(Path(program).parent), name) for name in names]
        if re.match(r"-fprofile.*use", word):  # It may name a folder, or leave the name out.
            folders = map(Path, paths if "=" in word else [cwd])
            kinds = ("default.profdata", "**/*.gcda")
            paths += [str(file) for each in folders for kind in kinds for file in each.glob(kind)]
        files = list(filter(os.path.isfile, paths))
        if re.search("(^|,)@|^--config", word):
            return files, [each for file in files for each in _options_in(file)]
        if word.endswith(_SOURCES) and self._join(cwd, word) in files:
            # No dependency file has what the assembler includes.
            source = Path(cwd, word)
            found = list(map(os.fsdecode, _ASSEMBLER_INCLUDE.findall(source.read_bytes())))
            return files, [*found, *(str(source.parent / name) for name in found)]
        return files, []


def from_outside(call: Call, directory: Path) -> Call:
    """For a build that answers itself for the files in its directory."""

    def outside(paths: set[str]) -> set[str]:
        return {
            path
            for path, plain in zip(paths, map(os.path.normpath, paths), strict=True)
            if not plain.startswith(f"{directory}/") or plain.startswith(f"{directory}/{MARKER}/")
        }

    return Call(call.output, call.started, outside(call.reads), outside(call.searched))


def as_one(calls: Iterable[Call], directory: Path) -> list[Call]:
    """For a build that is made as a whole."""
    starts, reads, searched = [], set[str](), set[str]()
    for call in calls:
        starts.append(call.started)
        reads |= call.reads
        searched |= call.searched
    stamp = str(directory / MARKER / FINISHED)
    return [from_outside(Call(stamp, min(starts), reads, searched), directory)] if starts else []


def changed_at(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116 (a Path would take longer than the call)
    except OSError:
        return 0


def split_words(text: str) -> list[str]:
    try:
        return shlex.split(text) if re.search(r"""['"\\]""", text) else text.split()
    except ValueError:  # A quote is left open.
        return text.split()


def _script_words(path: str) -> list[str]:
    with contextlib.suppress(OSError), Path(path).open("rb") as file:
        if file.read(2) == b"#!":
            return _words_in(path)
    return []


def _words_in(path: str) -> list[str]:
    text = re.sub(r"(?m)^\s*#.*|\\\r?\n", "", os.fsdecode(Path(path).read_bytes()))
    return _joined(split_words(text.removeprefix("\ufeff").replace("\0", "")), ("--config",))


def _options_in(path: str) -> Iterator[str]:
    """Each way to read them: what a config file includes is relative to that file."""
    folder = os.path.realpath(Path(path).parent)
    for word in _words_in(path):
        yield word.replace("<CFGDIR>", folder)
        if include := re.fullmatch(r"(?:@|--config=)(.+)", word):
            yield f"@{Path(folder, include[1])}"


def _joined(words: Sequence[str], flags: Sequence[str]) -> list[str]:
    """With FLAG=VALUE for each of the flags that has its value in the next word."""
    pairs = zip(["", *words], words, strict=False)
    return [
        f"{last}={word}" if last in flags else word for last, word in pairs if word not in flags
    ]


def _default_configs(compiler: str) -> list[str]:
    return [f"--config={path}" for path in Path(compiler).parent.glob("*.cfg")]


def _linker(words: Sequence[str]) -> str:
    options = dict(word.split("=", 1) for word in words if "=" in word)
    kind = options.get("-fuse-ld", "ld")
    return options.get("--ld-path", kind if kind == "ld" or "/" in kind else f"ld.{kind}")


def _tool(name: str, words: Sequence[str]) -> str:
    """Where the compiler's driver finds a program."""
    prefixes = [word[2:].lstrip("=") for word in _joined(words, ("-B",)) if word.startswith("-B")]
    folders = [*prefixes, os.environ.get("COMPILER_PATH"), str(Path(words[0]).parent)]
    path = os.pathsep.join(filter(None, [*folders, *os.get_exec_path()]))
    targets = [word.partition("=")[2] for word in words if word.startswith("--target=")]
    names = [*(f"{target}-{name}" for target in targets[-1:]), name]
    return next(filter(None, (shutil.which(each, path=path) for each in names)), "")
