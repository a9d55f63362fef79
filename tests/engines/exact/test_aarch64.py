"""Exact counts of AArch64 code, against qemu's trace of the plain build and LLVM's disassembler."""

import collections
import json
import os
import re
from pathlib import Path

import pytest
from build_kit import AARCH64, CLANGS, PROGRAMS, Measured, build, counts, run
from generated_programs import random_program

from compiler_opt import _core
from compiler_opt.toolchain.emulation import emulator

LINK = [AARCH64, "-fuse-ld=lld"]
BRANCH = re.compile(r"b|bl|b\..*|b[l]?r(a[ab]z?)?|ret(a[ab])?|[ct]bn?z")
LOADS = """ldr x0,[x1]; ldrb w0,[x1,#1]!; ldrsw x0,[x1,x2]; ldrsh x0,[x1],#2; ldur q0,[x1,#1]
    ldr q0,[x1]; ldp x0,x2,[x1]; ldpsw x0,x2,[x1]; ldnp q0,q1,[x1]; ldr x0,.; ldr q0,.; ldrsw x0,.
    ldxr x0,[x1]; ldaxp x0,x2,[x1]; ldar x0,[x1]; ldapr x0,[x1]; ldapursb x0,[x1,#1]; ldtr x0,[x1]
    ldraa x0,[x1]; ld1 {v0.4s},[x1]; ld4r {v0.4s-v3.4s},[x1],#16; ld1 {v0.s}[1],[x1]; ldg x0,[x1]
    ld1w {z0.s},p0/z,[x1]; ld1d {z0.d},p0/z,[x1,z1.d]; ld1w {z0.s},p0/z,[z1.s]; ldr z0,[x1]
    ldr p0,[x1]; ld1rw {z0.s},p0/z,[x1]; ldff1b {z0.b},p0/z,[x1]; ld1w {za0h.s[w12,0]},p0/z,[x1]
    ld1w {z0.s,z1.s},pn8/z,[x1]"""
STORES = """str x0,[x1]; strh w0,[x1,x2]; stur q0,[x1,#1]; str q0,[x1]; stp x0,x2,[x1,#-16]!
    stnp q0,q1,[x1]; stxr w2,x0,[x1]; stlxp w2,x0,x3,[x1]; stlr x0,[x1]; stlur x0,[x1,#1]
    st2 {v0.4s,v1.4s},[x1]; st1w {z0.s},p0,[x1]; st1d {z0.d},p0,[x1,z1.d]; str z0,[x1]; dc zva,x1
    stg x0,[x1]; st2g x0,[x1]; stzg x0,[x1]; stz2g x0,[x1]; setp [x0]!,x1!,x2
    st1w {za0h.s[w12,0]},p0,[x1]; st1w {z0.s,z1.s},pn8,[x1]"""
BOTH = """ldadd x0,x2,[x1]; stadd x0,[x1]; swpal w0,w2,[x1]; ldumaxb w0,w2,[x1]; casal x0,x2,[x1]
    casb w0,w2,[x1]; casp x0,x1,x2,x3,[x4]; cpyfp [x0]!,[x1]!,x2!; swpp x0,x1,[x2]"""
NEITHER = """prfm pldl1keep,[x1]; prfm pldl1keep,[x1,x2]; prfum pldl1keep,[x1,#1]; prfm pldl1keep,.
    prfw pldl1keep,p0,[x1]; prfw pldl1keep,p0,[x1,x2,lsl #2]; prfw pldl1keep,p0,[z0.s]
    prfd pldl1keep,p0,[x1,z0.d,lsl #3]; prfw pldl1keep,p0,[x1,z0.s,uxtw #2]; adr x0,.; dmb ish
    add z0.s,z0.s,z1.s; fmla v0.4s,v1.4s,v2.4s; mrs x0,tpidr_el0; fmopa za0.s,p0/m,p0/m,z0.s,z1.s
    smopa za0.s,p0/m,p0/m,z0.b,z1.b; mova z0.s,p0/m,za0h.s[w12,0]"""


def traced(program):
    """What qemu executes in the program's own functions, by mnemonic."""
    qemu = emulator()
    one_by_one = "-one-insn-per-tb" if "-one-insn" in run(qemu[0], "-h") else "-singlestep"
    listing = run(CLANGS[0].tool("llvm-objdump"), "-d", "--no-show-raw-insn", program)
    mnemonics = {}
    for body in re.findall(r"<(?:main|f\d)>:\n(.*?)(?:\n\n|\Z)", listing, re.DOTALL):
        mnemonics |= {int(at, 16): name for at, name in re.findall(r"(\w+):\s+(\S+)", body)}
    log = program.with_name("trace")
    only_ours = f"{min(mnemonics):#x}..{max(mnemonics):#x}"
    output = run(*qemu, one_by_one, "-d", "exec,nochain", "-dfilter", only_ours, "-D", log, program)
    addresses = (int(at, 16) for at in re.findall(r"\[\w+/(\w+)/", log.read_text()))
    return output, collections.Counter(mnemonics[at] for at in addresses if at in mnemonics)


# The last is large enough that probes put a branch's target out of its reach.
@pytest.mark.parametrize(
    ("seed", "flags", "size"),
    [
        (0, ["-O0"], {}),
        (1, ["-O2", "-g"], {}),
        (2, ["-Os", "-flto=thin"], {}),
        (3, ["-O1"], {"statements": 150, "functions": 1}),
    ],
)
@pytest.mark.slow
def test_generated_programs_agree_with_a_trace(tmp_path, seed, flags, size):
    source = tmp_path / "generated.c"
    source.write_text(random_program(seed, rounds=2, **size))
    flags = [AARCH64, "-w", "-fPIC", *flags]
    options = {"link": [*LINK, "-no-pie"], "clang": CLANGS[seed % len(CLANGS)]}
    output, truth = traced(build(tmp_path / "plain", [source], flags, instrument=False, **options))
    counted = build(tmp_path / "counted", [source], flags, **options)
    assert run(*emulator(), counted) == output

    def executed(pattern):
        return sum(count for name, count in truth.items() if re.fullmatch(pattern, name))

    assert counts(counted, counters="instructions,loads,stores,branches") == {
        "instructions": truth.total(),
        "loads": executed("ld.*"),
        "stores": executed("st.*"),
        "branches": executed(BRANCH),
    }


def test_every_class_of_memory_access_is_told_apart(tmp_path):
    classes = {LOADS: (1, 0), STORES: (0, 1), BOTH: (1, 1), NEITHER: (0, 0)}
    expected = {
        line.strip(): accesses
        for text, accesses in classes.items()
        for line in re.split("[;\n]", text)
    }
    assembly = "".join(f"label{n}: {line}\\n" for n, line in enumerate(expected))
    (tmp_path / "all.c").write_text(
        '__asm__(".arch armv9.4-a+sme2+memtag+mops+lse128\\n'
        f'.globl main\\n.type main,@function\\nmain:\\n{assembly}");'
    )
    program = build(tmp_path / "all", [tmp_path / "all.c"], [AARCH64], LINK)
    sections = run(CLANGS[0].tool("llvm-objdump"), "-h", program)
    first = int(re.search(r"optbench_counts +\w+ (\w+)", sections)[1], 16) // 8
    blocks = _core.BlockTable(program).describe(range(first, first + len(expected)), (), ())
    weights = [json.loads(text)["weights"] for _, _, text in blocks]
    found = [(each["loads"], each["stores"]) for each in weights]
    assert dict(zip(expected, found, strict=True)) == expected


def test_a_store_exclusive_loop_ends_and_is_counted(tmp_path):
    (tmp_path / "swap.c").write_text(
        "long cell; int main(void) { for (long i = 0; i < 100; ++i) {\n"
        "  long old = i; __atomic_compare_exchange_n(&cell, &old, i + 1, 0, 5, 5); }\n"
        "  return cell != 100; }"
    )
    flags = [AARCH64, "-Os", "-mno-outline-atomics"]
    program = build(tmp_path / "swap", [tmp_path / "swap.c"], flags, LINK)
    assert counts(program)["stores"] == 100
    listing = run(CLANGS[0].tool("llvm-objdump"), "--disassemble-symbols=main", program)
    assert "stp" not in listing[listing.index("ldaxr") : listing.index("stlxr")]


@pytest.fixture(scope="module")
def tests(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("gtest"), Path("/usr/src/googletest/googletest")
    (folder / "two.cpp").write_text(
        '#include <gtest/gtest.h>\n#include "work.h"\n'
        "TEST(Work, Few) { Work(1000); }\nTEST(Work, Many) { Work(3000); }\n"
        "TEST(Work, Fails) { FAIL(); }\n"
        "int main(int n, char** v) { Work(9); testing::InitGoogleTest(&n, v);"
        " return RUN_ALL_TESTS(); }"
    )
    includes = [f"-I{path}" for path in (root, root / "include", PROGRAMS)]
    sources = [folder / "two.cpp", root / "src" / "gtest-all.cc"]
    return build(folder / "two", sources, [AARCH64, *includes], LINK)


def test_only_the_test_counts(tests):
    measured = Measured(tests, "--counters=instructions")
    few, many = (measured.value(f"Work.{name}", "instructions") for name in ("Few", "Many"))
    assert many - few == 6000
    assert 3000 < few < 3500
    assert measured.statuses == {"Work.Fails": "failed"}


@pytest.mark.skipif(os.uname().machine == "aarch64", reason="it runs natively")
def test_an_emulated_program_is_never_timed(tmp_path):
    (tmp_path / "empty.c").write_text("int main(void) {}")
    program = build(tmp_path / "p", [tmp_path / "empty.c"], [AARCH64], LINK, instrument=False)
    measured = Measured(program, "--counters=time")
    assert measured.status == 2
    assert "qemu" in measured.stderr
