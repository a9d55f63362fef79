"""What the exact engine cannot see is counted as a call, or refused by name."""

import platform
import re

import pytest
from build_kit import AARCH64, CLANGS, Measured, build, counts, run

CALLS = """
#include <stdlib.h>
#include <string.h>
void in_library(void), in_other_file(void);
char from[999], to[999];
__attribute__((noinline)) void four_calls(int n) {
  __asm__ volatile("" : : "r"(from), "r"(to) : "memory");
  memmove(to, to + 1, n), in_library(), in_other_file(), memcpy(to, from, n);
}
int main(int count, char** words) {
  for (int n = atoi(words[1]); n; --n) four_calls(n);
}
"""
# It calls more functions than there are registers to hold them, and its own through a pointer.
LOOP = """
#include <unistd.h>
__attribute__((noinline)) static void own(void) { __asm__(""); }
void (*pointer)(void) = own;
int main(int count, char** words) {
  for (int i = 0; i < 100 * count; ++i) {
    getpid(), getppid(), own(), getuid(), geteuid(), pointer(), getgid(), getegid(), getpgrp();
  }
}
"""
# At -O2, clang ends these in `jne memcpy` and `jne in_other_file`.
TAIL_CALLS = """
void in_other_file(void);
char from[9], to[9];
__attribute__((noinline)) void copy(char* restrict a, char* restrict b, unsigned long n) {
  for (unsigned long i = 0; i < n; ++i) a[i] = b[i];
}
__attribute__((noinline)) void stay(int n) { if (n) in_other_file(); }
int main(int count, char** words) {
  for (volatile int i = 0; i < 90; ++i) copy(to, from, i % 3), stay(i % 3);
}
"""
INLINE = """
#include <vector>
namespace shapes { [[gnu::noinline]] inline int Area(int x) { asm volatile(""); return x * x; } }
int NAME(int x) { std::vector<int> all(x); all.push_back(x); return shapes::Area(x); }
"""
MAIN = "int Ours(int), Theirs(int); int main(int n, char**) { return Ours(n) - Theirs(n); }"


@pytest.mark.parametrize(
    "flags",
    [
        *([], ["-fno-plt"], ["-fno-plt", "-masm=intel"], ["-flto=thin"], ["-mcmodel=large"]),
        ["-mcmodel=large", "-O0"],
    ],
    ids=str,
)
def test_calls_to_prebuilt_code_are_counted(tmp_path, flags):
    sources = {"main.c": CALLS, "other.c": "void in_other_file(void) {}"}
    sources["library.c"] = "void inner(void) {} void in_library(void) { inner(); }"
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    flags = ["-O2", "-fPIC", "-fsemantic-interposition", *flags]
    library = build(tmp_path / "libours.so", [tmp_path / "library.c"], flags, ["-shared"])
    program = build(tmp_path / "p", [tmp_path / "main.c", tmp_path / "other.c"], flags, [library])
    assert counts(program, 100, counters="external_calls") == {"external_calls": 201}


@pytest.mark.parametrize(
    "flags",
    [["-fno-plt"], ["-fno-plt", AARCH64], ["-mcmodel=large"], ["-mcmodel=large", "-fno-pic"]],
    ids=str,
)
def test_calls_through_a_register_that_was_loaded_before_the_loop(tmp_path, flags):
    (tmp_path / "main.c").write_text(LOOP)
    link = ["-fuse-ld=lld", *(["-no-pie"] * ("-fno-pic" in flags)), *flags[1:]]
    program = build(tmp_path / "p", [tmp_path / "main.c"], ["-O2", *flags], link)
    assert counts(program, counters="external_calls") == {"external_calls": 700}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has conditional tail calls")
@pytest.mark.parametrize(
    "flags", [[], ["-masm=intel", "-g"], ["-ffunction-sections", "-fcf-protection"], ["-flto"]]
)
def test_a_conditional_tail_call_counts_when_it_is_taken(tmp_path, flags):
    sources = [tmp_path / "main.c", tmp_path / "other.c"]
    sources[0].write_text(TAIL_CALLS)
    sources[1].write_text('__attribute__((noinline)) void in_other_file(void) { __asm__(""); }')
    link = ["-Wl,-u,copy,-u,stay,--gc-sections", "-rdynamic"]
    plain = build(tmp_path / "plain" / "p", sources, ["-O2", *flags], link, instrument=False)
    assert re.search(r"jne.*<memcpy", run(CLANGS[0].tool("llvm-objdump"), "-d", plain))
    counted = counts(
        build(tmp_path / "p", sources, ["-O2", *flags], link), counters="external_calls,branches"
    )
    # In each round, two calls, their two jumps and the loop's. A `ret` for each but the 60 calls of
    # memcpy; and main's own test and `ret`.
    assert counted == {"external_calls": 60, "branches": 90 * 5 + (180 - 60) + 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inline")
    for name in ("Ours", "Theirs"):
        (folder / f"{name}.cpp").write_text(INLINE.replace("NAME", name))
    (folder / "main.cpp").write_text(MAIN)
    run(CLANGS[0].cxx, "-fPIC", "-c", "Theirs.cpp", cwd=folder)
    run(CLANGS[0].cxx, "-shared", "Theirs.o", "-o", "libtheirs.so", cwd=folder)
    return folder


def refusal(program):
    measured = Measured(program, "--counters=spills")
    assert measured.status == 2
    assert not measured.rows
    return measured.stderr


@pytest.mark.parametrize("flags", [["-fuse-ld=bfd"], ["-fuse-ld=lld"], ["-flto"]])
def test_an_inline_function_that_the_linker_dropped_is_refused(folder, flags):
    ours = folder / "p-Ours.cpp.o"
    won = build(
        folder / "p",
        [folder / "Ours.cpp", folder / "main.cpp"],
        flags,
        [*flags, folder / "Theirs.o"],
    )
    assert counts(won)["instructions"] > 0
    lost = build(folder / "q", [folder / "main.cpp"], flags, [*flags, folder / "Theirs.o", ours])
    message = refusal(lost)
    assert "shapes::Area(int)" in message
    assert "std::" not in message


def test_an_inline_function_that_the_loader_takes_elsewhere_is_refused(folder):
    ours = build(folder / "libours.so", [folder / "Ours.cpp"], ["-fPIC"], ["-shared"])
    theirs = folder / "libtheirs.so"
    assert counts(build(folder / "p", [folder / "main.cpp"], link=[ours, theirs]))["loads"] > 0
    assert "shapes::Area(int)" in refusal(
        build(folder / "q", [folder / "main.cpp"], link=[theirs, ours])
    )
