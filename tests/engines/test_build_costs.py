"""code_size and compile_time."""

import re
import sys

import pytest
from experiment_kit import (
    OPTBENCH,
    TEST_SUITE,
    command,
    needs_exact,
    run_here,
    write_project,
    write_wrapper,
)
from gn_kit import checkout, describe

from compiler_opt.support.files import file_hash

# Burns this much CPU time, however busy the machine is.
SPIN = "import time\nwhile time.thread_time() < {}: pass"


def values(result, counter):
    return [row[counter] for row in result.benchmarks if counter in row]


def code_bytes(path):
    sections = command("readelf", "--section-headers", "--wide", path).stdout
    return sum(int(size, 16) for size in re.findall(r" (\w+) \w\w +AX ", sections))


def logging_compiler(folder):
    """Gives the compiler, and a function for the files that it made after the build's manifest."""
    log = folder / "made"
    compiler = write_wrapper(
        folder / "wrapper", f'[ -n "$OPTBENCH_COSTS" ] && printf "%s\\n" "$@" >> "{log}"'
    )
    return compiler, lambda: sorted(re.findall(r"^-o\n(?:.*/)?(.*)", log.read_text(), re.M))


@needs_exact
def test_code_size_is_of_the_plain_build_with_its_own_libraries(tmp_path):
    suite = write_project(tmp_path / "src", library="SHARED")
    counters = ["instructions", "code_size"]
    (result,) = run_here(tmp_path, counters=counters, suite=suite, variants={"base": {}}).values()
    plain = tmp_path / "out" / "builds" / "base-plain"
    assert set(values(result, "code_size")) == {
        code_bytes(plain / "app") + code_bytes(plain / "libwork.so")
    }

    counted = plain.with_name("base-instrumented") / "app"
    flags = ("--counters=code_size", f"--output={tmp_path}/x.json")
    assert "instrumented" in command(OPTBENCH, "measure", counted, *flags, status=2).stderr


@pytest.mark.parametrize("library", ["STATIC", "SHARED"])
def test_compile_time_remakes_its_own_code_and_leaves_the_build_alone(tmp_path, library):
    folder = tmp_path / "with space"
    other = "add_executable(other main.c)\ntarget_link_libraries(other PRIVATE work)"
    suite = write_project(folder / "src", other, library) | {"targets": ["app", "other"]}
    # Compiled again, it would differ.
    with (folder / "src" / "first.c").open("a") as source:
        source.write('#include "stamp.h"\n')
    (folder / "src" / "stamp.h").write_text("const char stamp[] = STAMP;\n")
    compiler, made = logging_compiler(folder)
    compiler.write_text(compiler.read_text().replace('" "$@"\n', '" "$@" -DSTAMP=\\"$$\\"\n'))
    settings = {"suite": suite, "variants": {"base": {"compiler": compiler}}, "filter": "app"}
    build = folder / "out" / "builds" / "base-plain"

    def state():
        files = [*build.rglob("*.o"), *build.glob("libwork.*"), build / "app", build / "other"]
        return {path: (file_hash(path), path.stat().st_mtime_ns) for path in files}

    run_here(folder, counters=["code_size"], **settings)
    before = state()
    (result,) = run_here(folder, counters=["compile_time"], repetitions=2, **settings).values()
    assert [seconds > 0.01 for seconds in values(result, "compile_time")] == [True, True]
    own = ["app", "first.c.o", "main.c.o", "second.c.o", *["libwork.so"] * (library == "SHARED")]
    assert made() == sorted(own * 2)
    assert state() == before
    assert "no work to do" in command("ninja", "-n", "app", "other", cwd=build).stdout


def test_compile_time_holds_a_served_advisor_and_not_other_build_steps(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import functools, time\n"
        "@functools.cache\n"
        "def spin():\n"
        "    start = time.thread_time()\n"  # Starting the policy's process is no compile time.
        "    while time.thread_time() - start < 0.6: pass\n"
        "def policy(features):\n"
        "    spin()\n"
        "    return features['mask'].argmax()\n"
    )
    (tmp_path / "spin.py").write_text(SPIN.format(0.6))
    suite = write_project(tmp_path / "src")
    (tmp_path / "src" / "second.c").write_text("long second(long n) { return n; }")
    with (tmp_path / "src" / "CMakeLists.txt").open("a") as lists:
        spin = f'"{sys.executable}" "{tmp_path}/spin.py"'
        lists.write(f"add_custom_command(TARGET app POST_BUILD COMMAND {spin})")
    variants = {"served": {"advisor": "release", "model": "slow.py"}}
    (result,) = run_here(
        tmp_path, counters=["compile_time"], suite=suite, variants=variants
    ).values()
    log = tmp_path / "out" / "builds" / "served-plain" / ".optbench" / "costs"
    clang = sum(int(line.split()[0]) for line in log.read_text().splitlines()) / 1e6
    (seconds,) = values(result, "compile_time")
    assert 0.6 <= seconds - clang < 1.2


def test_compile_time_leaves_out_the_test_suites_tools(tmp_path):
    compiler, made = logging_compiler(tmp_path)
    suite = {"kind": "llvm-test-suite", "source": TEST_SUITE, "targets": ["CTMark"], "pgo": False}
    variants = {"base": {"compiler": compiler}}
    run_here(tmp_path, counters=["compile_time"], suite=suite, variants=variants)
    assert made() == ["hashed", "tally.c.o"]


def test_compile_time_in_a_gn_build(tmp_path):
    source = checkout(tmp_path)
    # Without gtest's headers, which take seconds to compile.
    (source / "base" / "mix_unittest.cpp").write_text("int main() {}\n")
    compiler, made = logging_compiler(tmp_path)
    suite = {"kind": "chromium", "source": source, "tests": [describe(tmp_path / "t.json", "*")]}
    variants = {"base": {"compiler": compiler}}
    (result,) = run_here(
        tmp_path, counters=["compile_time"], suite=suite, variants=variants
    ).values()
    assert values(result, "compile_time")[0] > 0.01
    assert [name.split(".")[-2:][0] for name in made()] == ["base_unittests", "mix", "mix_unittest"]


def test_compile_time_is_refused_for_what_was_not_built(tmp_path):
    flags = ("--counters=compile_time", f"--output={tmp_path}/x.json")
    assert "optbench run" in command(OPTBENCH, "measure", "true", *flags, status=2).stderr
