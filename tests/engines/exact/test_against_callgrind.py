"""The exact engine against Valgrind, which counts an uninstrumented build in its own way."""

import collections
import platform
import re
from pathlib import Path

import pytest
from build_kit import CLANGS, Measured, build, counts, run
from generated_programs import random_program

import compiler_opt

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 flags")

KERNELS = sorted((Path(compiler_opt.__file__).parent / "suites" / "kernels").glob("*.cpp"))
# Callgrind counts alignment padding, and exact does not.
NO_PADDING = ["-falign-functions=1", "-falign-loops=1", "-mllvm", "-align-all-functions=0"]


def callgrind(argv, folder, *options):
    """The program's instructions and data accesses, by function."""
    output = folder / "callgrind.out"
    run(
        *("valgrind", "--tool=callgrind", "--cache-sim=yes", f"--callgrind-out-file={output}"),
        "--vex-iropt-level=0",  # Or it drops the loads whose value is never used.
        *("--compress-strings=no", *options, *argv),
    )
    functions = collections.defaultdict(collections.Counter)
    # The line after `calls=` holds the callee's costs.
    for line in re.sub(r"calls=.*\n.*\n", "", output.read_text()).splitlines():
        if line.startswith("fn="):
            costs = functions[line[3:]]
        elif re.match(r"[\d+*-]", line):
            costs.update(dict(zip(("Ir", "Dr", "Dw"), map(int, line.split()[1:]), strict=False)))
    return functions


@pytest.mark.parametrize("allocator", ["greedy", "basic"])
def test_built_in_kernels_are_within_one_percent(tmp_path, allocator):
    flags = ["-O3", "-std=c++17", "-mllvm", f"-regalloc={allocator}"]
    plain = build(tmp_path / "plain", KERNELS, flags, ["-lbenchmark"], instrument=False)
    counted = build(tmp_path / "counted", KERNELS, flags, ["-lbenchmark"])
    exact = Measured(counted, "--counters=instructions,loads,stores", "--iterations=1")
    names = sorted({row["name"] for row in exact.rows})
    assert len(names) == 12

    # One dump for each timed loop, which runs once.
    output = tmp_path / "dump"
    run(
        *("valgrind", "--tool=callgrind", "--cache-sim=yes", "--vex-iropt-level=0"),
        "--zero-before=benchmark::State::ResumeTiming()",
        "--dump-before=benchmark::State::FinishKeepRunning()",
        *(f"--callgrind-out-file={output}", plain, "--benchmark_min_time=0"),
        env={"LD_BIND_NOW": "1", "PATH": "/usr/bin:/bin"},
    )
    order = run(plain, "--benchmark_list_tests").split()
    for number, name in enumerate(order, 1):
        totals = re.search(r"^totals: (.*)", Path(f"{output}.{number}").read_text(), re.MULTILINE)
        instructions, reads, writes = map(int, totals[1].split()[:3])
        assert exact.value(name, "instructions") == pytest.approx(instructions, rel=0.01), name
        assert exact.value(name, "stores") == pytest.approx(writes, rel=0.01, abs=60), name
        # Callgrind counts a read-modify-write as a store only.
        assert reads - 60 <= exact.value(name, "loads") <= reads + writes, name


@pytest.mark.parametrize("seed", range(12))
def test_generated_programs_agree_to_the_instruction(tmp_path, seed):
    source = tmp_path / "generated.c"
    source.write_text(random_program(seed))
    lto = [["-flto"], ["-flto=thin"]][seed % 2] if seed >= 8 else []
    level = "-Os" if lto else ["-O0", "-O1", "-O2", "-Os"][seed % 4]
    flags = [level, "-w", "-fPIC", *lto, *NO_PADDING]
    options = {"clang": CLANGS[seed // 2 % len(CLANGS)], "link": ["-Wl,-z,now", *lto]}
    plain = build(tmp_path / "plain", [source], flags, instrument=False, **options)
    counted = build(tmp_path / "counted", [source], flags, **options)
    assert run(counted) == run(plain)

    functions = callgrind([plain], tmp_path, "--skip-plt=no")
    ours = [costs for name, costs in functions.items() if re.fullmatch(r"(main|f\d)('\d+)?", name)]
    truth = sum(ours, collections.Counter())
    exact = counts(counted)
    assert (exact["instructions"], exact["stores"]) == (truth["Ir"], truth["Dw"])
