"""Finds the variants of a run directory, and the cases of a result."""

import contextlib
import functools
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from compiler_opt.analysis.cases import lone_program
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.results.folders import result_files, variants_in
from compiler_opt.results.model import Case, case_of, run_of
from compiler_opt.results.profiles_format import ProfileReader, profiles_path
from compiler_opt.results.read import read_context, read_result
from compiler_opt.results.sharing import with_private
from compiler_opt.support.console import printable, some_of
from compiler_opt.support.files import user_path

_NAMES_SHOWN = 8


class StoredVariant:
    def __init__(self, path: Path) -> None:
        result = read_result(path)
        self.path, self.name = path, path.stem
        # Empty in another tool's file.
        self.context = with_private(result.context.get("optbench") or {}, path)
        self.about = run_of(result.context)  # The fields of `context` that the format defines.
        self.rows = result.by_case()
        self.failures = {case_of(row): row for row in result.failures}
        self.profiles = ProfileReader(path)


def _stamp(path: Path) -> tuple[int, ...]:
    """Gives a value that changes when the file does. A page asks too often to hash it."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def open_variant(path: Path) -> StoredVariant:
    return _open_variant(path, *map(_stamp, filter(os.path.exists, (path, profiles_path(path)))))


@functools.lru_cache(maxsize=4)
def _open_variant(path: Path, *stamps: object) -> StoredVariant:
    return StoredVariant(path)


def choose_variants(places: Sequence[Path], base: str | None, exp: str | None) -> tuple[Path, Path]:
    """Picks two result files from one run's folder, or from a folder or a result for each side."""
    if len(places) == 1:
        return _both_of(places[0], base, exp)
    if len(places) > 2:
        raise UsageError("Name one folder or two, and then the case. Quote a name with spaces.")
    paths = _one_of(places[0], "base", base, exp), _one_of(places[1], "exp", exp, base)
    if paths[0] == paths[1]:
        raise UsageError(f"{paths[0]} would be compared with itself. Name --base and --exp.")
    return paths


def is_second_place(places: Sequence[Path], word: str) -> bool:
    """Whether a command's last word names the other side's results, and not a case."""
    with contextlib.suppress(UsageError, OSError, ValueError):
        if len(places) == 1 and read_context(result_files([user_path(word)])[0]).get("optbench"):
            cases = (case for file in result_files(places) for case in open_variant(file).rows)
            return all(name != word for _, name in cases)
    return False


def _both_of(directory: Path, base: str | None, exp: str | None) -> tuple[Path, Path]:
    """By default the baseline is the config's first variant, and `exp` the only other one."""
    _check(directory, base, exp)
    if base is None or exp is None:
        paths, baseline = variants_in(directory)
        if len(paths) < 2:
            raise UsageError(
                f"{directory} has only the variant '{next(iter(paths))}', and explaining needs "
                "two. Name a second run's folder after it, or a run with two variants or more."
            )
        # Without block counts, asking which is the baseline would only put off the real complaint.
        if not any(profiles_path(path).exists() for path in paths.values()):
            baseline = next(iter(paths))
        base = base or baseline
        if base is None:
            raise UsageError(
                f"The results in {directory} do not say which is the baseline. "
                f"Name it with --base: {_listed(paths)}."
            )
        others = [name for name in paths if name != base]
        if exp is None and len(others) > 1:
            raise UsageError(f"Say which to compare with '{base}', with --exp: {_listed(others)}.")
        exp = exp or others[0]
    if base == exp:
        raise UsageError(f"'{base}' would be compared with itself. Name --base and --exp.")
    return directory / f"{base}.json", directory / f"{exp}.json"


def _one_of(place: Path, side: str, name: str | None, other_sides: str | None) -> Path:
    """Picks one side's result. If it names no variant, the other side's name will do."""
    if place.is_file():
        return place
    _check(place, name)
    if name is None:
        names = list(variants_in(place)[0])
        name = names[0] if len(names) == 1 else other_sides
        if name not in names:
            raise UsageError(f"Say which variant of {place}, with --{side}: {_listed(names)}.")
    return place / f"{name}.json"


def _check(directory: Path, *names: str | None) -> None:
    if not directory.is_dir():
        problem = "is a file" if directory.exists() else "does not exist"
        raise UsageError(f"{directory} {problem}. Name the --output_dir of an `optbench run`.")
    stems = [path.stem for path in sorted(directory.glob("*.json"))]
    for name in names:
        if name is not None and name not in stems:
            hint = did_you_mean(name, stems) or f" It has: {_listed(stems) or 'none'}."
            raise UsageError(f"{directory} has no variant {name!r}.{hint}")


def find_cases(
    base: StoredVariant, exp: StoredVariant, executable: str | None, name: str
) -> tuple[Case, Case]:
    """Finds a case on both sides. Its executables may differ if its name is unique on each."""
    if executable is not None and all((executable, name) in each.rows for each in (base, exp)):
        return (executable, name), (executable, name)
    known = [{*each.rows, *each.failures} for each in (base, exp)]
    found = [[case for case in cases if case[1] == name] for cases in known]
    homes = sorted({case[0] for cases in found for case in cases})
    if not homes:
        raise UsageError(
            _no_such_case(name, sorted({case[1] for cases in known for case in cases}))
        )
    if executable is not None and executable not in homes:
        raise UsageError(f"{name!r} is not in {executable!r}, but in: {_listed(homes)}.")
    if (one := lone_program(known[0])) and (other := lone_program(known[1])):
        return one, other
    if any(len(cases) > 1 for cases in found):
        if executable is None:
            raise UsageError(
                f"Several executables have a case {name!r}. "
                f"Choose with --executable: {_listed(homes)}."
            )
        found = [[(executable, name)], [(executable, name)]]
    first, second = (cases[0] if cases else (homes[0], name) for cases in found)
    return first, second


def _no_such_case(name: str, names: list[str]) -> str:
    if parts := [each for each in names if name.lower() in each.lower()]:
        hint = f" Did you mean {_listed([f'{each!r}' for each in parts])}?"
    else:
        hint = printable(did_you_mean(name, names)) or f" There are: {_listed(names) or 'none'}."
    return f"There is no case {name!r}.{hint}"


def _listed(names: Collection[str]) -> str:
    return printable(some_of(list(names), _NAMES_SHOWN))
