"""Configures and builds a CMake project through the launcher, with Ninja."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.suites import origins, wrapper
from compiler_opt.suites.base import BuildJob
from compiler_opt.support import build_dirs, process
from compiler_opt.support.files import data_hash, write_atomically
from compiler_opt.toolchain import emulation
from compiler_opt.toolchain.launcher import HARNESS_MARKERS, probe_flags

_API = Path(".cmake/api/v1")
_OUTPUT_KINDS = {"EXECUTABLE": "RUNTIME", "STATIC_LIBRARY": "ARCHIVE"}
# Runs after the project has had its say, so that its own launcher (ccache) cannot replace ours.
_USE_LAUNCHER = Path(__file__).with_name("use_launcher.cmake")
_USE_OUR_COMPILER = (
    "Make it a CMake target, or have its external project use $CC and $CXX. In a custom command, "
    'write: COMMAND sh -c "$CC ..." VERBATIM. Keep prebuilt code outside the build directory.'
)
# The way out of the failures that someone else's project commonly meets.
_APT = "Install it: sudo apt-get install"
_HINTS = {
    r"does not contain a CMakeLists\.txt file": (
        "If that folder is a git submodule, fetch it: git submodule update --init --recursive"
    ),
    r"Could NOT find benchmark|benchmarkConfig\.cmake|benchmark\.h\W+(file not found|No such)": (
        f"Google Benchmark is missing. {_APT} libbenchmark-dev"
    ),
    r"Could NOT find G(Test|Mock)|GTestConfig\.cmake|g(test|mock)\.h\W+(file not found|No such)": (
        f"GoogleTest is missing. {_APT} libgtest-dev libgmock-dev"
    ),
}


def check_project(source: Path, options: Sequence[str]) -> None:
    if not (source / "CMakeLists.txt").is_file():
        what = "has no CMakeLists.txt" if source.is_dir() else "is not a folder"
        raise UsageError(f"The suite's source {source} {what}. Name the project's top folder.")
    for option in options:
        if not option.startswith("-") or option.startswith(("-G", "-S", "-B")):
            raise UsageError(f"Cannot pass '{option}' to CMake. Write options as -DNAME=VALUE.")
        if re.match(r"-DCMAKE_(C|CXX)_COMPILER[:=]", option):
            raise UsageError(f"Remove '{option}', and set `compiler` in the variant instead.")
    process.require_program("cmake", "cmake")
    process.require_program("ninja", "ninja-build")


def configure(job: BuildJob, source: Path, options: Sequence[str]) -> None:
    """Does nothing if all that it observed last time is the same."""
    argv = [
        *("cmake", "-G", "Ninja", "-S", str(source), "-B", str(job.directory)),
        "--no-warn-unused-cli",
        "-DCMAKE_BUILD_TYPE=Release",
        # Or the build folder's name would be in every executable, and move its code.
        "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON",
        # use_launcher.cmake undoes this value in a project that has C++20 modules.
        "-DCMAKE_CXX_SCAN_FOR_MODULES=IGNORE",
        *_cross_options(job),
        *(re.sub(r"^-DCMAKE(_PROJECT_INCLUDE[:=])", r"-DOPTBENCH\1", each) for each in options),
        f"-DCMAKE_C_COMPILER={job.clang.cc}",
        f"-DCMAKE_CXX_COMPILER={job.clang.cxx}",
        f"-DOPTBENCH_C_COMPILER={job.clang.cc}",
        f"-DOPTBENCH_CXX_COMPILER={job.clang.cxx}",
        f"-DCMAKE_PROJECT_INCLUDE={_USE_LAUNCHER}",
        f"-DOPTBENCH_LAUNCHER={';'.join(job.launcher)}",
        f"-DOPTBENCH_HARNESS_MARKERS={';'.join(HARNESS_MARKERS)}",
    ]
    checks = wrapper.CompilerWrapper(job)
    checks.write()
    env = {"CC": str(job.clang.cc), "CXX": str(job.clang.cxx), **checks.cmake_variables}

    def run_cmake() -> None:
        _run(job, "Configuring", argv, env)
        if "OPTBENCH_LAUNCHER_USED" not in build_dirs.cmake_cache(job.directory):
            raise UsageError(
                f"{source} sets CMAKE_PROJECT_INCLUDE itself, so the variants' flags would not "
                "reach the compiler. Set it in `cmake_options` instead."
            )

    def from_nothing() -> None:
        cache = job.directory / "CMakeCache.txt"
        if cache.exists() and "OPTBENCH_LAUNCHER" not in build_dirs.cmake_cache(job.directory):
            shutil.copyfile(cache, job.directory / build_dirs.MARKER / "CMakeCache.before.txt")
        _forget_other_builds(job.directory.resolve())
        build_dirs.forget_configuration(job.directory)
        write_atomically(job.directory / _API / "query" / "codemodel-v2", "")
        run_cmake()
        dead = process.capture(["ninja", "-n", "-t", "cleandead"], cwd=job.directory)
        build_dirs.clean_inside(job.directory, dead.text)  # What no rule makes now.

    def in_place() -> None:
        # Without a hash, FetchContent would keep its first download whatever the server has now.
        for record in job.directory.rglob("*-urlinfo.txt"):
            if b"\nhash=\n" in record.read_bytes():
                record.unlink()
        run_cmake()

    settings = {
        "its command": data_hash(argv),
        "the variant": data_hash([probe_flags(job.clang, job.flags), job.clang.names]),
    }
    job.steps.stage("configuring", settings, from_nothing, in_place)


def executables(directory: Path) -> dict[str, Path]:
    """Each executable target's file."""
    return {
        target["name"]: directory / target["artifacts"][0]["path"]
        for target in _targets(directory).values()
        if target["type"] == "EXECUTABLE" and target.get("artifacts")
    }


def check_outputs(directory: Path, names: Sequence[str]) -> None:
    """Refuses files that the variants would share. No names: every target."""
    targets = _targets(directory)
    needed = [key for key, target in targets.items() if target["name"] in names or not names]
    for key in needed:  # Grows meanwhile.
        target = targets[key]
        uses = (each["id"] for each in target.get("dependencies", []))
        needed += [other for other in uses if other in targets and other not in needed]
        for path in (directory / each["path"] for each in target.get("artifacts", [])):
            if not path.resolve().is_relative_to(directory.resolve()):
                kind = _OUTPUT_KINDS.get(target["type"], "LIBRARY")
                raise UsageError(
                    f"The project writes {path} outside its build directory, where the variants "
                    f"would overwrite each other. Remove its {kind}_OUTPUT_DIRECTORY setting."
                )
    for path in _custom_outputs(directory):
        if path.suffix in (".o", ".a", ".so") and not path.is_relative_to(directory.resolve()):
            raise UsageError(
                f"The project builds {path} outside its build directory, where the variants would "
                "share it. Have its external project or custom command build inside."
            )


def check_origins(directory: Path, executables: Iterable[Path]) -> None:
    # CMake assembles these past the launcher. They are sources, even if a compiler once wrote them.
    assembled = {
        f"{Path(each['path']).name}.o"
        for target in _targets(directory).values()
        for each in target.get("sources", [])
        if each["path"].lower().endswith((".s", ".asm")) and not each.get("isGenerated")
    }
    for path in filter(Path.exists, executables):
        if notes := origins.notes_of(directory, path):
            members = {name: name.rstrip(")").rpartition("(")[2] for name in notes["past"]}
            notes["past"] = [name for name, member in members.items() if member not in assembled]
            origins.check(directory, path.name, notes, _USE_OUR_COMPILER)


def build(job: BuildJob, targets: Iterable[str] = ()) -> None:
    jobs = job.jobs or len(os.sched_getaffinity(0))
    argv, others = ["ninja", f"-j{jobs}", *targets], wrapper.CompilerWrapper(job)
    env = {
        **others.variables,
        **others.cmake_variables,
        "OPTBENCH_ORIGINS": str(job.directory.resolve() / wrapper.RECORDS),
        "CCACHE_DISABLE": "1",  # It knows nothing of what the launcher adds.
    }
    others.run(lambda: _run(job, "Building", argv, env))


def _cross_options(job: BuildJob) -> list[str]:
    """Gives the options that let a CMake check run what it has compiled for AArch64."""
    if not emulation.is_needed_for(job.flags):
        return []
    return [
        *("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"),
        f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(emulation.emulator())}",
    ]


def _forget_other_builds(directory: Path) -> None:
    """Deletes what was built outside Ninja's rules.

    An external project or a custom command that has run once would not run again.
    """
    if not (made := wrapper.outputs(directory)):
        return
    for path in [*map(Path, made), *_custom_outputs(directory)]:
        if path.parent.resolve().is_relative_to(directory) and path.is_file():
            path.unlink()
    for cache in list(directory.glob("*/**/CMakeCache.txt")):
        if build_dirs.MARKER not in cache.relative_to(directory).parts:
            build_dirs.forget_configuration(cache.parent)
    (directory / wrapper.OUTPUTS).unlink()


def _custom_outputs(directory: Path) -> list[Path]:
    listing = process.capture(["ninja", "-t", "targets", "rule", "CUSTOM_COMMAND"], cwd=directory)
    names = listing.text.splitlines() if listing.ok else []
    return [(directory / name).parent.resolve() / Path(name).name for name in names]


def _run(job: BuildJob, verb: str, argv: list[str], env: dict[str, str]) -> None:
    if (job.directory / build_dirs.CHECKOUT).exists():  # The build may lie in the user's checkout.
        env = {**env, "GIT_CEILING_DIRECTORIES": str(job.directory.resolve().parent)}
    try:
        job.run(verb, argv, env)
    except OptbenchError as error:
        hints = [hint for sign, hint in _HINTS.items() if re.search(sign, str(error))]
        raise type(error)("\n".join([str(error), *hints])) from None


def _targets(directory: Path) -> dict[str, Any]:
    """Reads the targets from CMake's file API, keyed by their ids."""
    reply = directory / _API / "reply"
    index = json.loads(max(reply.glob("index-*.json")).read_bytes())
    model = json.loads((reply / index["reply"]["codemodel-v2"]["jsonFile"]).read_bytes())
    entries = model["configurations"][0]["targets"]
    return {entry["id"]: json.loads((reply / entry["jsonFile"]).read_bytes()) for entry in entries}
