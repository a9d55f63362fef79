"""A project of 300 functions, one of which spills when PLANT is defined."""

import json
import subprocess
import sys
from pathlib import Path

from compiler_opt.cli.main import main

OPTBENCH = Path(sys.executable).with_name("optbench")
FUNCTIONS, PLANTED, ROUNDS = 300, 173, 50
HOSTILE = "[red]<b>&\b[2J é,'x' --top"

# The clobbers leave no register for `kept`: one spill and one reload for each run of the line.
PLANT = r"""
#ifdef PLANT
#define CROWD(kept) __asm__ volatile("" : "+r"(kept)); __asm__ volatile("" ::: "rax", "rbx", \
    "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15")
#else
#define CROWD(kept) __asm__ volatile("" : "+r"(kept))
#endif
#define APART __attribute__((noinline))
#define ROLLED _Pragma("clang loop unroll(disable)")
#define CROWDED_LOOP(rounds) ROLLED for (volatile int i = 0; i < rounds; ++i) { CROWD(kept); }
"""
PLANTED_LINE = "for (volatile int round = 0; round < 50; ++round) { CROWD(kept); }"


def many_functions():
    """The planted loop is neither in the hottest function nor the hottest loop of its own."""
    lines = ['#include "plant.h"', "namespace many {"]
    for n in range(FUNCTIONS):
        lines.append(f"APART long step{n}(long kept) {{")
        lines.append(f"  ROLLED for (volatile int i = 0; i < {400 + n}; ++i) {{}}")
        if n == PLANTED:
            lines += ["  ROLLED", f"  {PLANTED_LINE}"]
        lines += [f"  return kept + {n};", "}"]
    calls = "".join(f"  kept = step{n}(kept);\n" for n in range(FUNCTIONS))
    return (
        "\n".join(lines)
        + f"\n}}\nlong all(long kept) {{\n  using namespace many;\n{calls}return kept; }}\n"
    )


def with_static_helper(entry, crowded):
    loop = "CROWDED_LOOP(7)" if crowded else "ROLLED for (volatile int i = 0; i < 9; ++i) {}"
    return (
        f'#include "plant.h"\nstatic APART long helper(long kept) {{ {loop} return kept + 1; }}\n'
        f"long {entry}(long kept) {{ return helper(kept) + 1; }}\n"
    )


MAIN = """
#include <benchmark/benchmark.h>
long all(long);
extern "C" long left(long), right(long), other_left(long), shared(long), caller(long);
template <long (*function)(long)> void Run(benchmark::State& state) {
  for (auto _ : state) benchmark::DoNotOptimize(function(1));
}
static long statics(long x) { return left(x) + right(x) + other_left(x); }
BENCHMARK(Run<all>)->Name("BM_many");
BENCHMARK(Run<statics>)->Name("BM_statics");
BENCHMARK(Run<caller>)->Name("BM_inlining");
BENCHMARK(Run<right>)->Name("BM_unchanged");
BENCHMARK(Run<shared>)->Name(%s);
BENCHMARK_MAIN();
"""
INLINING = """
#ifdef PLANT
__attribute__((always_inline))
#else
__attribute__((noinline))
#endif
static inline long f(long x) { for (volatile int i = 0; i < 20; ++i) x = x * 3 + 1; return x; }
long caller(long x) { return f(x) + 2; }
"""
SHARED = """
#include "plant.h"
APART long odd(long) __asm__("odd<b>[red]é");
APART long odd(long kept) { CROWDED_LOOP(5) return kept; }
long shared(long kept) { return odd(kept) + 1; }
"""


def write_project(folder):
    files = {
        "plant.h": PLANT,
        "main.cpp": MAIN % json.dumps(HOSTILE, ensure_ascii=False),
        "many.cpp": many_functions(),
        "left.c": with_static_helper("left", crowded=True),
        "right.c": with_static_helper("right", crowded=False),
        "other/left.c": with_static_helper("other_left", crowded=False),
        "inlining.c": INLINING,
        "shared.c": SHARED,
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.21)
            project(planted C CXX)
            find_package(benchmark REQUIRED)
            include_directories(.)
            set_source_files_properties(many.cpp PROPERTIES COMPILE_OPTIONS -g)
            add_library(odd SHARED shared.c)
            add_executable(app main.cpp many.cpp left.c right.c other/left.c inlining.c)
            target_link_libraries(app PRIVATE odd benchmark::benchmark)
            """,
    }
    (folder / "other").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def run_planted(folder):
    """The baseline is the last in the alphabet, and `twin` has its code."""
    write_project(folder / "source")
    config = folder / "planted.toml"
    config.write_text(
        'counters = ["instructions", "Spills", "reloads"]\niterations = 3\n'
        "record_code_size = false\n"
        '[suite]\nkind = "cmake"\nsource = "source"\ntargets = ["app"]\n'
        '[variants.zero]\n[variants.planted]\nflags = ["-DPLANT"]\n[variants.twin]\n'
    )
    done = subprocess.run(
        [OPTBENCH, "run", config, f"--output_dir={folder / 'out'}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (folder / "said.txt").write_text(done.stderr, encoding="utf-8")
    return folder / "out"


def explain_command(capsys, *words, status=0):
    """What it printed: the error, if it is to fail."""
    assert main(["explain", "--passes=0", *map(str, words)]) == status, capsys.readouterr()
    printed = capsys.readouterr()
    return printed.err if status else printed.out
