"""The MicroBenchmarks of a checkout of llvm-test-suite."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from compiler_opt import process
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.files import write_if_changed
from compiler_opt.harnesses.program import Program
from compiler_opt.settings import UserPath
from compiler_opt.suites import cmake_driver
from compiler_opt.suites.base import BuildJob, Suite
from compiler_opt.suites.lit_script import Step, read_script

_ROOT = "MicroBenchmarks"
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
_OPTIONS = (
    f"-DTEST_SUITE_SUBDIRS={_ROOT}",  # Among the rest, External clones from the network.
    "-DBENCHMARK_ENABLE_TESTING=OFF",
    "-DBENCHMARK_ENABLE_WERROR=OFF",
    "-DTEST_SUITE_COLLECT_CODE_SIZE=OFF",
    "-DTEST_SUITE_COLLECT_COMPILE_TIME=OFF",  # Its wrapper would stand between launcher and clang.
)
_CHECK_SECONDS = 600


class LlvmTestSuite(Suite):
    kind: str = "llvm-test-suite"
    source: UserPath
    targets: list[str] = []  # noqa: RUF012 (pydantic copies it)
    pgo: bool = True
    cmake_options: list[str] = []  # noqa: RUF012

    @property
    def trains(self) -> bool:
        return self.pgo

    @property
    def names(self) -> list[str]:
        """The executables, relative to the build's root."""
        paths = (
            PurePosixPath(target.removesuffix(".test")) for target in self.targets or DEFAULT_TESTS
        )
        return list(
            dict.fromkeys(f"{_ROOT}/{str(path).removeprefix(_ROOT + '/')}" for path in paths)
        )

    def check(self) -> None:
        cmake_driver.check_project(self.source, self.cmake_options)
        if not (self.source / _ROOT).is_dir():
            raise UsageError(f"{self.source} has no {_ROOT}. Name a checkout of llvm-test-suite.")
        for name in self.names:
            if not (self.source / name).parent.is_dir():
                raise self._unknown(name, self._guesses(PurePosixPath(name).name))

    def build(self, job: BuildJob) -> None:
        options = list(_OPTIONS)
        if self.pgo:
            stage = "GENERATE" if job.role == "training" else "USE"
            options.append(f"-DTEST_SUITE_PROFILE_{stage}=ON")
        if job.role == "training":
            options.append(f"-DTEST_SUITE_LLVM_PROFDATA={job.clang.tool('llvm-profdata')}")
        cmake_driver.configure(job, self.source, [*options, *self.cmake_options])
        known = {
            os.path.relpath(path, job.directory)
            for path in cmake_driver.executables(job.directory).values()
        }
        for name in self.names:
            if name not in known:
                raise self._unknown(name, [path.removeprefix(f"{_ROOT}/") for path in known])
        for name, profile in job.profiles.items():
            write_if_changed(job.directory / f"{name}.profdata", profile.read_bytes())
        cmake_driver.build(job, self.names)

    def programs(self, directory: Path) -> list[Program]:
        return [_program(name, directory) for name in self.names]

    def is_current(self, directory: Path) -> bool:
        return cmake_driver.is_current(directory, self.names)

    def _guesses(self, executable: str) -> list[str]:
        """Tests that this checkout may have. Only configuring it would tell for sure."""
        root = self.source / _ROOT
        folders = {str(path.parent.relative_to(root)) for path in root.glob("*/**/CMakeLists.txt")}
        usual = {str(PurePosixPath(test).parent): test for test in DEFAULT_TESTS}
        return [usual.get(folder, f"{folder}/{executable}") for folder in sorted(folders)]

    def _unknown(self, name: str, known: Sequence[str]) -> UsageError:
        test = name.removeprefix(f"{_ROOT}/")
        inside = [path for path in sorted(known) if path.startswith(f"{test}/")]
        return UsageError(
            f"{self.source} has no test '{test}'.{did_you_mean(next(iter(inside), test), known)} "
            f"Name the executable, relative to {_ROOT}/, as in harris/harris."
        )


def _program(name: str, directory: Path) -> Program:
    path = directory / name
    test_file = path.with_name(f"{path.name}.test")
    if not test_file.exists():
        return Program(name, path, path.parent)
    script = read_script(test_file, directory)
    run = script.run[0]
    steps = (*script.run, *script.verify)
    if script.prepare or len(script.run) > 1 or any(step.stdin or step.stdout for step in steps):
        raise UsageError(f"{test_file} needs more than one plain RUN line. Leave that test out.")
    return Program(
        name,
        path,
        run.directory or path.parent,
        run.argv[1:],
        dict(run.environment),
        functools.partial(_verify, script.verify, path.parent) if script.verify else None,
    )


def _verify(steps: Sequence[Step], folder: Path) -> str | None:
    for step in steps:
        cwd = step.directory or folder
        # The suite's HashProgramOutput.sh cannot take a path with a space.
        arguments = [word.removeprefix(f"{cwd}/") for word in step.argv[1:]]
        output = process.capture(
            [step.argv[0], *arguments], cwd=cwd, env=dict(step.environment), timeout=_CHECK_SECONDS
        )
        if not output.ok:
            command = " ".join([Path(step.argv[0]).name, *arguments])
            return f"{command}: {output.text.strip()[:300] or output.failure}"
    return None
