"""Spills, reloads and copies in the code, and each function's source file."""

import platform
import re
import subprocess

import pytest
from build_kit import CLANGS, build

from compiler_opt import measure
from compiler_opt.explaining.explanation import explain_case

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is x86-64")

# The clobbers leave no register for `kept`.
SOURCE = r"""
#define APART __attribute__((noinline))
#define CROWD __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", \
    "r9", "r10", "r11", "r12", "r13", "r14", "r15")
APART long crowded(long kept) { if (MORE) CROWD; return kept; }
APART void copying(void) {
  __asm__ volatile("movq %%rax, %%rcx; movaps %%xmm0, %%xmm1; movl $1, %%eax; movq (%%rsp), %%rax"
                   ::: "rax", "rcx", "xmm1");
}
APART long never_run(long kept) { CROWD; return kept; }
volatile long sink;
int main(void) { for (int i = 0; i < 5; ++i) sink = crowded(sink); copying(); return 0; }
"""
STATIC = ["static_spills", "static_reloads", "static_copies"]


def test_by_executable_and_by_function(tmp_path):
    (source := tmp_path / "a b.c").write_text(SOURCE)
    for more in (0, 1):
        flags = ["-O1", f"-DMORE={more}"]
        program = build(tmp_path / str(more) / "app", [source], flags)
        frame = measure(program, tmp_path / f"{more}.json", counters=["spills", *STATIC])
        assembly = subprocess.check_output([CLANGS[0].cc, *flags, "-S", source, "-o-"], text=True)
        copies = len(re.findall(r"\tmov(?:q|l|aps)\t%\w+, %\w+$", assembly, re.MULTILINE))
        assert copies >= 2
        assert list(frame.loc[0, ["spills", *STATIC]]) == [5 * more, 1 + more, 1 + more, copies]

    paths = tmp_path / "0.json", tmp_path / "1.json"
    (ranking,) = explain_case(*paths, None, "app", counters=["static_spills"])["counters"]
    (row,) = ranking["functions"]
    assert (row["function"], row["file"], row["base"], row["exp"]) == ("crowded", "a b.c", 0, 1)
    assert row["static"]["exp"] == dict(zip(STATIC, (1, 1, 0), strict=True))
