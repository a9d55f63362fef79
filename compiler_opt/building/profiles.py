"""The one profile of a whole build: where it is kept, its flag, and whether it fits the code."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from compiler_opt.building.commands.record import RecordedCommand, recorded_compiles
from compiler_opt.building.commands.repeating import run
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console, process
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import StrPath, read_leniently, scratch_folder, write_atomically
from compiler_opt.toolchain.arguments import Role
from compiler_opt.toolchain.installed import Toolchain

# Threads would lose some of each other's counts, and other ones in every run.
GENERATE = ("-fprofile-generate", "-fprofile-update=atomic")

_INDEXED = b"\xfflprofi\x81"  # How the one instrumented format begins that clang reads.
_HOTTEST = 20
_MOST_COMPILES = 8
_HOT_NAME = re.compile(r"^  (.+), max count = [1-9]|^ *[1-9]\d* \(.*%\) +\d+ +\d+ +(\S+)", re.M)
_ENTRY_COUNT = re.compile(r'^(!\d+) = !\{!"function_entry_count", i64 (-?\d+)', re.M)
_DEFINITION = re.compile(r"^define .*?(?:!prof (!\d+).*)?$", re.M)
_NOT_APPLIED = re.compile(r"(?:\(hash mismatch\)|data available for function) (\S+)")
_APPLIED = re.compile(r"(\d+) of (\d+) available profile samples")
_DISCARDED = re.compile(r"\((\d+)/(\d+)\) of samples are discarded due to callsite")
_OTHER_HASH = re.compile(r"\((\d+)/(\d+)\) of samples are discarded due to function")
_RECOVERED = re.compile(r"\((\d+)/\d+\) of samples are recovered")
_COVERAGE = "-sample-profile-check-sample-coverage=101"  # Every function falls short of that.
_SAMPLE_REPORTS = ("-mllvm", "-report-profile-staleness", "-mllvm", _COVERAGE)
# These would hide a warning or make it an error, and no one would answer a served inliner.
_IN_THE_WAY = re.compile(r"^-(w$|Wno-|Werror|pedantic-errors)|ml-inliner=|inliner-interactive")


@dataclasses.dataclass(frozen=True)
class Profile:
    path: Path
    is_sampled: bool = False
    training: Path | None = None  # The build that it comes from.

    def flag(self, build: Path, toolchain: Toolchain, moves: Mapping[Path, Path]) -> str:
        """`moves` has the names in that build of the user's folders."""
        if self.is_sampled:
            return f"-fprofile-sample-use={self.path}"
        if self.training:
            moves = {self.training: build, self.training.resolve(): build.resolve()}
        return f"-fprofile-use={_moved(self.path, build, toolchain, moves)}"


def with_moved_profile(
    flag: str, build: Path, toolchain: Toolchain, moves: Mapping[Path, Path]
) -> str:
    """Does the same for a profile that one of a variant's flags names."""
    option, _, name = flag.partition("=")
    if moves and option in ("-fprofile-use", "-fprofile-instr-use") and not toolchain.is_gcc:
        path = Path(name, "default.profdata") if Path(name).is_dir() else Path(name)
        if path.is_file() and os.access(path, os.R_OK) and _is_indexed(path):
            return f"{option}={_moved(path, build, toolchain, moves)}"
    return flag


def _moved(path: Path, build: Path, toolchain: Toolchain, moves: Mapping[Path, Path]) -> Path:
    """A profile knows a static function by the path of its file, as the compiler was told it."""
    content = path.read_bytes() if moves else b""
    names = {bytes(old) + b"/": bytes(new) + b"/" for old, new in moves.items()}
    if not (found := sorted((old for old in names if old in content), key=len, reverse=True)):
        return path
    start = re.compile(b"(?m)^(?:%b)" % b"|".join(map(re.escape, found)))
    with scratch_folder() as scratch:
        _profdata(toolchain, "merge", "--text", "-o", scratch / "text", path)
        text = start.sub(lambda match: names[match[0]], (scratch / "text").read_bytes())
        (scratch / "text").write_bytes(text)
        _profdata(toolchain, "merge", "-o", scratch / "indexed", scratch / "text")
        return _kept(scratch / "indexed", build)


def merged(toolchain: Toolchain, parts: Iterable[Path], training: Path, builds: Path) -> Profile:
    """Joins the profiles of a training build's programs, which may share objects."""
    with scratch_folder() as scratch:
        _profdata(toolchain, "merge", "-o", scratch / "merged", *parts)
        profile = Profile(_kept(scratch / "merged", builds), training=training)
    if not _hot_functions(toolchain, profile):
        raise OptbenchError("Training ran none of the project's code. Give the suite `training`.")
    return profile


def given(toolchain: Toolchain, path: Path, builds: Path) -> Profile:
    """Takes a user's profile in any of LLVM's formats."""
    tool = toolchain.tool("llvm-profdata")
    if not path.is_file() or not os.access(path, os.R_OK):
        raise UsageError(f"The profile {path} is not a readable file.")
    is_indexed = _is_indexed(path)
    with scratch_folder() as scratch:
        verb: list[StrPath] = ["show"] if is_indexed else ["merge", "-o", scratch / "indexed"]
        if (as_counts := process.capture([tool, *verb, path])).ok:
            profile = Profile(_kept(path if is_indexed else scratch / "indexed", builds))
        elif process.capture([tool, "show", "--sample", "--hot-func-list", path]).ok:
            profile = Profile(_kept(path, builds), is_sampled=True)
        else:
            raise UsageError(
                f"clang {toolchain.major} cannot use the profile {path}:\n"
                f"{as_counts.text.strip()[:500]}\nName an instrumented or sampled profile of "
                "LLVM's. llvm-profgen converts a perf.data. If a newer LLVM made the profile, "
                "convert it with that one's `llvm-profdata merge --text`."
            )
    if not _hot_functions(toolchain, profile):
        raise UsageError(f"The profile {path} has no counts. Make it again.")
    return profile


def check_fit(toolchain: Toolchain, profile: Profile, build: Path, what: str) -> None:
    """Repeats the compiles of the hottest functions, since clang passes over what does not fit."""
    hot = _hot_functions(toolchain, profile)

    def hot_ones_in(command: RecordedCommand) -> int:
        content = command.output.read_bytes()
        return sum(os.fsencode(name) in content for name in hot)

    compiles = [each for each in recorded_compiles(build) if not each.is_harness]
    counts: list[int] = []  # Of each function's entry, or -1.
    said = ""
    compiles = sorted(compiles, key=hot_ones_in, reverse=True)[:_MOST_COMPILES]
    for command in compiles:
        ir, warnings = _ir_and_warnings(command, *_SAMPLE_REPORTS * profile.is_sampled)
        known = {node: int(count) for node, count in _ENTRY_COUNT.findall(ir)}
        counts += [known.get(node, -1) for node in _DEFINITION.findall(ir)]
        said += warnings
    way_out = "Make the profile again, from this code and with these flags."
    if max(counts, default=0) <= 0:
        raise UsageError(f"The profile fits none of the code that runs in {what}. {way_out}")
    discarded = _discarded_share(said)
    if profile.is_sampled and max(discarded, _share_off_lines(toolchain, profile, compiles)) > 0.5:
        raise UsageError(
            f"Most of the profile's samples do not fit {what}, as when lines have moved. Sample a "
            "build of this code with -g -fdebug-info-for-profiling. To use the profile as it is, "
            "put -fprofile-sample-use=FILE among the variant's flags, in place of `profile`."
        )
    lost = sorted(set(hot).intersection(map(_plain, _NOT_APPLIED.findall(said))))
    # Only a sampled profile leaves out the functions that did not run.
    lacks_half = not profile.is_sampled and 2 * counts.count(-1) >= len(counts)
    if lost or lacks_half or discarded > 0.05 or "profile data may be out of date" in said:
        which = console.some_of(lost, 5) or "some functions"
        console.warn(f"The profile is stale for {what}: it does not fit {which}. {way_out}")


def _discarded_share(said: str) -> float:
    """Of a sampled profile: what clang drops as a call has moved, or a checksum has changed."""
    calls, hashes = _DISCARDED.findall(said), _OTHER_HASH.findall(said)
    dropped = sum(int(each) for each, _ in calls + hashes) - sum(map(int, _RECOVERED.findall(said)))
    return dropped / (sum(int(total) for _, total in calls) or 1)


def _share_off_lines(
    toolchain: Toolchain, profile: Profile, compiles: Iterable[RecordedCommand]
) -> float:
    """The share of samples whose line has no code. Up to a third of a fresh profile's are so."""
    with scratch_folder() as scratch:
        # Otherwise clang misses all that was inlined in the sampled program, and is not here.
        layout = ("--sample", "--extbinary", "--convert-sample-profile-layout=flat")
        _profdata(toolchain, "merge", *layout, "-o", scratch / "flat", profile.path)
        flags = (*_SAMPLE_REPORTS, f"-fprofile-sample-use={scratch / 'flat'}")
        found = _APPLIED.findall("".join(_ir_and_warnings(each, *flags)[1] for each in compiles))
    missed = sum(int(total) - int(applied) for applied, total in found)
    return missed / (sum(int(total) for _, total in found) or 1)


def _ir_and_warnings(command: RecordedCommand, *flags: str) -> tuple[str, str]:
    command = command.without(Role.SIDE_OUTPUT).where(
        lambda each: not _IN_THE_WAY.search(each.words[-1])
    )
    command = command.plus("-S", "-emit-llvm", "-mllvm", "-pgo-warn-missing-function", *flags)
    with scratch_folder() as scratch:
        said = run(command, [command.compiler, *command.writing(scratch / "ir").words])
        return read_leniently(scratch / "ir"), said


def _hot_functions(toolchain: Toolchain, profile: Profile) -> list[str]:
    flags = ["--sample", "--hot-func-list"] if profile.is_sampled else [f"--topn={_HOTTEST}"]
    shown = _profdata(toolchain, "show", *flags, profile.path)
    return [_plain(counted or sampled) for counted, sampled in _HOT_NAME.findall(shown)][:_HOTTEST]


def _plain(name: str) -> str:
    """Takes the file off a static function's name."""
    return re.split("[;:]", name)[-1]


def _kept(file: Path, folder: Path) -> Path:
    """Copies it to a name that its content gives, so that equal profiles make equal commands."""
    path = folder / MARKER / "profiles" / f"{remembered_hash(file)[:16]}.profdata"
    if not path.exists():
        write_atomically(path, file.read_bytes())
    return path


def _is_indexed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_INDEXED)) == _INDEXED


def _profdata(toolchain: Toolchain, *words: StrPath) -> str:
    output = process.capture([toolchain.tool("llvm-profdata"), *words])
    if not output.ok:
        raise OptbenchError(f"llvm-profdata {words[0]} failed:\n{output.text.strip()[:1000]}")
    return output.text
