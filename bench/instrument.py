"""What counters add to a build, and what a region boundary costs among a million blocks."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.c_program import write_project
from bench.figures import Figure, cpu_seconds, in_pairs, least_of
from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.engines.choose import plan_passes
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import Role, Suite
from compiler_opt.suites.builtin import BuiltinSuite
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.support import process
from compiler_opt.toolchain.installed import find_toolchain
from compiler_opt.toolchain.launcher import write_launcher

_BUILD_ROUNDS = 11
_REGION_ROUNDS = 3
_TESTS = 5000
# 100 functions of 1,000 blocks. They are local, so the object can be linked ten times over.
_BLOCKS = "".join(
    f'asm(".type f{n},@function\\nf{n}:\\n"'
    '".rept 999\\ntestl %edi,%edi\\njz 1f\\n1:\\n.endr\\nret");\n'
    for n in range(100)
)
_MAIN = f"""#include <gtest/gtest.h>
struct Empty : testing::Test {{ void TestBody() override {{}} }};
int main(int count, char** words) {{
  for (int i = 0; i < {_TESTS}; ++i) {{
    testing::RegisterTest("Empty", std::to_string(i).c_str(), nullptr, nullptr, "", 0,
                          []() -> Empty* {{ return new Empty; }});
  }}
  testing::InitGoogleTest(&count, words);
  return RUN_ALL_TESTS();
}}
"""


def run(folder: Path) -> Iterator[Figure]:
    generated = CMakeSuite(source=write_project(folder / "source"), targets=["program"])
    for name, suite in (("built-in kernels", BuiltinSuite()), ("generated C", generated)):
        roles: tuple[Role, ...] = ("plain", "instrumented")
        builds = [_rebuild(suite, role, folder / f"{name}-{role}") for role in roles]
        _, ratio = in_pairs(_BUILD_ROUNDS, *builds)
        yield Figure(f"{name}: instrumented / plain build", ratio, "x", at_most=1.3)

    small, large = least_of(
        _REGION_ROUNDS, [_region_timing(each) for each in _test_programs(folder)]
    )
    yield Figure("a test's region, few blocks", 1e6 * small, "us")
    yield Figure("a test's region, a million blocks", 1e6 * large, "us")
    yield Figure("a million blocks / few", large / small, "x", at_most=1.25)


def _rebuild(suite: Suite, role: Role, folder: Path) -> Callable[[], float]:
    compiler = Compiler(find_toolchain(None))
    make_build(suite, compiler, role, folder, title=role, profiles={}, jobs=None)

    def timing() -> float:
        _call(["ninja", "clean"], folder)
        return cpu_seconds(lambda: _call(["ninja"], folder))

    return timing


def _test_programs(folder: Path) -> list[Program]:
    clang = find_toolchain(None)
    cxx = [*write_launcher(folder, clang, [], instrument=True), str(clang.cxx)]
    for name, text in (("main", _MAIN), ("blocks", _BLOCKS)):
        (folder / f"{name}.cpp").write_text(text)
        _call([*cxx, "-O2", "-c", f"{name}.cpp", "-o", f"{name}.o"], folder)
    copies = [str(shutil.copy(folder / "blocks.o", folder / f"{n}.o")) for n in range(10)]
    for name, objects in (("small", []), ("large", copies)):
        _call([*cxx, "main.o", *objects, "-lgtest", "-o", name], folder)
    return [Program(name, folder / name, folder) for name in ("small", "large")]


def _region_timing(program: Program) -> Callable[[], float]:
    """CPU seconds a test, the host's included, beyond those of a run with one test."""
    harness, limits = harness_of(program), Limits(isolation="none")
    cases = harness.list_cases(program, limits)
    (counting,) = plan_passes(["instructions"], "exact", {})
    log = program.directory / "samples"

    def run_tests(count: int) -> float:
        log.write_text("")
        request = Request(program, cases, range(count), counting, limits, log, lambda: None)
        seconds = cpu_seconds(lambda: harness.run(request))
        if log.read_text().count('"counts"') != count:
            raise OptbenchError(f"Not every test of {program.name} was counted.")
        return seconds

    return lambda: (run_tests(_TESTS) - run_tests(1)) / (_TESTS - 1)


def _call(argv: list[str], folder: Path) -> None:
    output = process.capture(argv, cwd=folder)
    if not output.ok:
        raise OptbenchError(f"{argv[0]} failed:\n{output.text}")
