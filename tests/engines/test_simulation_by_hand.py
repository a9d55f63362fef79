"""Simulated counts and those of memory, against Valgrind's own tools and the kernel."""

import os
import re
import subprocess

import pytest
from build_kit import CLANGS, PROGRAMS, Measured, run

from compiler_opt.toolchain.launcher import INCLUDE

ONCE = "--repetitions=1"
GEOMETRY = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
FORMS = {
    "program": [],
    "benchmark": ["-DAS_BENCHMARK", "-lbenchmark"],
    "test": ["-DAS_TEST", "-lgtest_main", "-lgtest"],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library work")
    for form, flags in FORMS.items():
        run(CLANGS[0].cxx, "-O1", PROGRAMS / "library_work.cpp", *flags, "-o", folder / form)
    return folder


def by_hand(program, *options, arguments=()):
    output = program.with_name("callgrind.out")
    valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={output}", *options]
    run(*valgrind, program, *arguments, env={**os.environ, "LD_BIND_NOW": "1"})
    names, totals = re.findall(r"^(?:events|totals): (.*)", output.read_text(), re.MULTILINE)
    return dict(zip(names.split(), map(int, totals.split()), strict=False))


def peak_by_hand(*command):
    said = subprocess.run(["time", "-f%M", *command], capture_output=True, text=True).stderr
    return int(said.split()[-1]) << 10


def test_a_process_counts_from_the_end_of_loading(built):
    truth = by_hand(built / "program", "--zero-before=_dl_init")["Ir"]
    measured = Measured(built / "program", "--counters=total_instructions", ONCE)
    assert 500_000 < truth < 3_000_000
    assert measured.value("program", "total_instructions") == pytest.approx(truth, rel=0.01)


def test_a_test_counts_as_by_hand(built):
    truth = by_hand(built / "test", "--toggle-collect=Tabulate")["Ir"]
    measured = Measured(built / "test", "--counters=total_instructions", ONCE)
    assert measured.value("Library.Table", "total_instructions") == pytest.approx(truth, rel=0.01)


def test_a_loop_counts_as_by_hand(built):
    only = ["--benchmark_filter=Table"]
    truth = by_hand(built / "benchmark", "--toggle-collect=Tabulate", arguments=only)["Ir"]
    flags = ["--counters=total_instructions", "--filter=Table", ONCE]
    (row,) = Measured(built / "benchmark", *flags).rows
    assert row["total_instructions"] == pytest.approx(truth / 3, rel=0.01)


def test_misses_count_as_by_hand(built):
    options = ["--zero-before=_dl_init", "--cache-sim=yes", "--branch-sim=yes", *GEOMETRY]
    truth = by_hand(built / "program", *options)
    expected = {
        "data_cache_misses": ["D1mr", "D1mw"],
        "instruction_cache_misses": ["I1mr"],
        "cache_misses": ["ILmr", "DLmr", "DLmw"],
        "branch_misses": ["Bcm", "Bim"],
    }
    (row,) = Measured(built / "program", f"--counters={','.join(expected)}", ONCE).rows
    for counter, events in expected.items():
        assert row[counter] == pytest.approx(sum(map(truth.get, events)), rel=0.02, abs=30), counter


def test_many_pauses_are_quick_and_left_out(built):
    flags = ["--counters=total_instructions,allocations,allocated_bytes", "--filter=Pauses"]
    (row,) = Measured(built / "benchmark", *flags, ONCE, "--timeout=20").rows
    assert 50 < row["total_instructions"] < 400
    assert (row["allocations"], row["allocated_bytes"]) == (1, 30)


def test_neither_folder_nor_debug_information_changes_a_count(tmp_path):
    (tmp_path / "one.c").write_text("int one(void) { return 1; }")
    (tmp_path / "two.c").write_text("int two(void) { return 2; }")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\nint one(void);\nint main() { printf("%d", one()); }'
    )
    found = []
    for name, flag in (("a", "-g0"), ("a much longer name", "-gdwarf-5")):
        folder = tmp_path / name
        folder.mkdir()
        compile_ = [CLANGS[0].cc, "-O1", flag, tmp_path / "two.c"]
        run(*compile_, tmp_path / "one.c", "-shared", "-fPIC", "-o", folder / "libone.so")
        library = [f"-L{folder}", "-lone", "-Wl,-rpath,$ORIGIN"]
        run(*compile_, tmp_path / "main.c", *library, "-o", folder / "p")
        (row,) = Measured(folder / "p", "--counters=total_instructions,loads", ONCE).rows
        found.append((row["total_instructions"], row["loads"]))
    assert found[0] == found[1]


def test_a_process_allocates_what_memcheck_says(built):
    said = subprocess.run(["valgrind", built / "program"], capture_output=True, text=True).stderr
    truth = re.findall(r"usage: (\d+) allocs, .* (\d+) bytes", re.sub(r",(?=\d)", "", said))
    (row,) = Measured(built / "program", "--counters=allocations,allocated_bytes", ONCE).rows
    assert [(row["allocations"], row["allocated_bytes"])] == [tuple(map(int, truth[0]))]


def test_each_way_to_allocate_counts(tmp_path):
    run("g++", "-O1", f"-I{INCLUDE}", PROGRAMS / "allocating.cpp", "-o", tmp_path / "p")
    measured = Measured(tmp_path / "p", "--counters=allocations,allocated_bytes")
    assert {(r["name"], r["allocations"], r["allocated_bytes"]) for r in measured.rows} == {
        ("family", 7, 1_111_111),
        ("new", 3, 555),
        ("helped", 1, 777),
    }


def test_allocations_that_may_agree_by_luck_are_counted_again(tmp_path):
    (tmp_path / "p.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n"
        'int main() { FILE* log = fopen("log", "a"); fputc(0, log);'
        "  void* volatile block = ftell(log) > 6 ? malloc(8) : 0; }"
    )
    run("gcc", tmp_path / "p.c", "-o", tmp_path / "p")
    measured = Measured(tmp_path / "p", "--counters=allocations", "--working_dir=.")
    assert len(set(measured.values("p", "allocations"))) == 2


@pytest.mark.parametrize(
    ("function", "named"),
    [('extern "C" void* malloc', "malloc"), ("void* operator new", "operator new")],
)
def test_an_own_allocator_is_refused(tmp_path, function, named):
    (tmp_path / "p.cpp").write_text(
        f"{function}(unsigned long) {{ static char heap[1 << 20]; return heap; }} int main() {{}}"
    )
    run("g++", tmp_path / "p.cpp", "-o", tmp_path / "p")
    measured = Measured(tmp_path / "p", "--counters=allocations")
    assert measured.status == 2
    assert f"its own {named}" in measured.stderr


def test_peak_memory_is_that_of_a_process_with_only_that_case(built):
    measured = Measured(built / "benchmark", "--counters=peak_memory", "--filter=Hold", ONCE)
    assert measured.context["counters"]["peak_memory"]["noisy"]
    assert len(measured.rows) == 2
    for row in measured.rows:
        truth = peak_by_hand(built / "benchmark", f"--benchmark_filter={row['name']}")
        assert row["peak_memory"] == pytest.approx(truth, abs=700_000)


def test_peak_memory_has_none_of_ours(tmp_path):
    (tmp_path / "p.c").write_text("int main(void) {}")
    run("gcc", "-static", tmp_path / "p.c", "-o", tmp_path / "p")
    (row,) = Measured(tmp_path / "p", "--counters=peak_memory", ONCE).rows
    assert row["peak_memory"] == pytest.approx(peak_by_hand(tmp_path / "p"), abs=300_000)
