"""The benchmarks and whole programs of a checkout of llvm-test-suite."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.llvm_test_suite.lit_programs import (
    microbenchmark,
    script_of,
    whole_program,
)
from compiler_opt.suites.profiled import TrainedSuite
from compiler_opt.support import build_dirs
from compiler_opt.support.files import read_leniently, write_if_changed
from compiler_opt.support.settings import UserPath
from compiler_opt.toolchain.installed import without_backend_flags

_MICRO = "MicroBenchmarks"
_ROOTS = (_MICRO, "SingleSource", "MultiSource", "CTMark")
DEFAULT_TESTS = (
    "harris/harris",
    "SLPVectorization/SLPVectorizationBenchmarks",
    "MemFunctions/MemFunctions",
    "LoopVectorization/LoopVectorizationBenchmarks",
    "LoopInterchange/LoopInterchange",
    *(
        f"LCALS/Subset{subset}{style}Loops/lcals{subset}{style}"
        for subset in "ABC"
        for style in ("Lambda", "Raw")
    ),
    "ImageProcessing/AnisotropicDiffusion/AnisotropicDiffusion",
    "ImageProcessing/BilateralFiltering/BilateralFilter",
    "ImageProcessing/Blur/blur",
    "ImageProcessing/Dilate/Dilate",
    "ImageProcessing/Dither/Dither",
    "ImageProcessing/Interpolation/Interpolation",
    "Builtins/Int128/Builtins",
)
# In a CMakeLists.txt: a test's name, and signs that it may make names that it does not spell out.
_TEST_NAME = re.compile(r"(?:executable|multisource|benchmark|program)\w*\s*\(\s*([\w.+-]+)")
_MAKES_UP_NAMES = re.compile(
    r"(executable|multisource)\w*\s*\(\s*\S*\$|(singlesource|foreach|include|function|macro)\s*\("
)
_OPTIONS = (
    "-DBENCHMARK_ENABLE_TESTING=OFF",
    "-DBENCHMARK_ENABLE_WERROR=OFF",
    "-DTEST_SUITE_COLLECT_CODE_SIZE=OFF",
    "-DTEST_SUITE_COLLECT_COMPILE_TIME=OFF",  # Its wrapper would stand between launcher and clang.
)


class LlvmTestSuite(TrainedSuite):
    kind: str = "llvm-test-suite"
    source: UserPath
    """Your checkout."""
    targets: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """Executables or folders. A path starts with `SingleSource`, `MultiSource` or `CTMark`, or else
    is within `MicroBenchmarks`. By default 18 microbenchmarks."""
    exclude: list[str] = []  # noqa: RUF012
    """Executables or folders to leave out, named in the same way."""
    pgo: bool = True
    cmake_options: list[str] = []  # noqa: RUF012
    """Options for CMake, such as `-DSMALL_PROBLEM_SIZE=ON`."""

    @property
    def adds_profile_flags(self) -> bool:
        return True  # Its programs have functions of the same names, so they cannot share one.

    @property
    def names(self) -> list[str]:
        """The executables and folders, relative to the build's root."""
        return list(dict.fromkeys(map(_full_name, self.targets or DEFAULT_TESTS)))

    def training_flags(self, flags: Sequence[str]) -> Sequence[str]:
        """By default the front end adds the counters, before any -mllvm option matters."""
        of_ir = any("TEST_SUITE_USE_IR_PGO" in option for option in self.cmake_options)
        return super().training_flags(flags) if of_ir else without_backend_flags(flags)

    def check(self) -> None:
        driver.check_project(self.source, self.cmake_options)
        roots = sorted(set(map(_root, self.names)))
        for root in roots:
            if not (self.source / root).is_dir():
                raise UsageError(
                    f"{self.source} has no {root}. Name a checkout of llvm-test-suite."
                )
        if "CTMark" in roots and "MultiSource" in roots:
            raise UsageError(
                "CTMark is ten of MultiSource's programs, and the suite cannot configure both. "
                "Name them all by their folders in MultiSource."
            )
        for name in [*self.names, *map(_full_name, self.exclude)]:
            if not _may_exist(self.source / name):
                raise self._unknown(name, self._guesses(self.source / name))

    def build(self, job: BuildJob) -> None:
        options = [f"-DTEST_SUITE_SUBDIRS={';'.join(self._folders_to_configure())}", *_OPTIONS]
        if self.pgo:
            stage = "GENERATE" if job.role == "training" else "USE"
            options.append(f"-DTEST_SUITE_PROFILE_{stage}=ON")
        if job.role == "training":
            options.append(f"-DTEST_SUITE_LLVM_PROFDATA={job.clang.tool('llvm-profdata')}")
        driver.configure(job, self.source, [*options, *self.cmake_options])
        known = _executables(job.directory)
        for name in self.names:
            if not _covered(name, known, job.directory):
                raise self._unknown(name, known)
        for name in map(_full_name, self.exclude):
            if not _covered(name, known, job.directory) and not (self.source / name).is_dir():
                raise self._unknown(name, known)
        for name, profile in job.profiles.items():
            write_if_changed(job.directory / f"{name}.profdata", profile.read_bytes())
        driver.build(job, self.ninja_targets(job.directory))

    def programs(self, directory: Path) -> list[Program]:
        return [
            microbenchmark(name, directory)
            if _root(name) == _MICRO
            else whole_program(name, directory, self.source)
            for name in self.ninja_targets(directory)
        ]

    def ninja_targets(self, directory: Path) -> list[str]:
        """The executables that the targets stand for in a configured build."""
        known = _executables(directory)
        names = [each for name in self.names for each in _covered(name, known, directory) or [name]]
        excluded = {*map(_full_name, self.exclude)}
        chosen = [name for name in dict.fromkeys(names) if excluded.isdisjoint(_lineage(name))]
        if not chosen:
            raise UsageError("`exclude` leaves none of the `targets`. Exclude less.")
        return chosen

    def _folders_to_configure(self) -> list[str]:
        """Picks only the folders that are needed: External clones, and Regression takes long.

        Deeper folders cannot stand alone, since they inherit flags from those above them.
        """
        folders = set()
        for name in self.names:
            part = "/".join(PurePosixPath(name).parts[:2])
            alone = _root(name).endswith("Source") and (self.source / part).is_dir()
            folders.add(part if alone else _root(name))
        return sorted(each for each in folders if each in _ROOTS or _root(each) not in folders)

    def _guesses(self, wrong: Path) -> Iterator[str]:
        """Tests that this checkout may have. CTMark's folders are links, which `**` passes over."""
        found = [path for root in _ROOTS for path in self.source.glob(f"{root}/**/CMakeLists.txt")]
        for lists in [*found, *wrong.parent.glob("CMakeLists.txt")]:
            names = _TEST_NAME.findall(read_leniently(lists))
            sources = [file.stem for file in lists.parent.iterdir() if file.stem == wrong.name]
            for test in [*map(lists.with_name, names or sources), lists.parent]:
                yield str(test.relative_to(self.source))

    def _unknown(self, name: str, known: Iterable[str]) -> UsageError:
        test = name.removeprefix(f"{_MICRO}/")
        paths = {each.removeprefix(f"{_MICRO}/") for path in known for each in _lineage(path)}
        same_end = sorted(path for path in paths if path.endswith(f"/{test}"))
        return UsageError(
            f"{self.source} has no test '{test}'.{did_you_mean(next(iter(same_end), test), paths)} "
            "Name an executable or a folder, as in SingleSource/Benchmarks/Misc/pi or CTMark, or "
            f"relative to {_MICRO}/, as in harris/harris. `cmake_options` can turn tests off."
        )


def _may_exist(test: Path) -> bool:
    """Only configuring tells for sure, but that may have to wait hours for LLVM's build."""
    lists = test.with_name("CMakeLists.txt")
    if test.is_dir() or not lists.is_file():
        return test.parent.is_dir()
    text = read_leniently(lists)
    return bool(
        re.search(rf"\b{re.escape(test.name)}\b", text) or _MAKES_UP_NAMES.search(text.lower())
    )


def _full_name(target: str) -> str:
    path = str(PurePosixPath(target.removesuffix(".test")))
    return path if _root(path) in _ROOTS else f"{_MICRO}/{path}"


def _root(name: str) -> str:
    return name.partition("/")[0]


def _lineage(name: str) -> list[str]:
    """The name, and the folders that it is in."""
    return [name, *map(str, PurePosixPath(name).parents[:-1])]


def _executables(directory: Path) -> set[str]:
    paths: Iterable[Path]
    is_ours = "OPTBENCH_LAUNCHER_USED" in build_dirs.cmake_cache(directory)
    if is_ours and (directory / "build.ninja").exists():
        paths = driver.executables(directory).values()
    else:  # Made by hand, or not at all.
        paths = (test.with_suffix("") for test in directory.rglob("*.test"))
    return {os.path.relpath(path, directory) for path in paths}


def _covered(name: str, known: Collection[str], directory: Path) -> Sequence[str]:
    """The executable of that name, or the tests in that folder."""
    if name in known:
        return [name]
    inside = (each for each in known if each.startswith(f"{name}/"))
    return sorted(each for each in inside if script_of(directory / each).exists())
