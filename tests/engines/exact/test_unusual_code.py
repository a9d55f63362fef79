"""Counting leaves the program alone, and misses nothing, under unusual flags and linkers."""

import os
import platform
import random
import re

import pytest
from build_kit import AARCH64, CLANGS, build, counts, run
from generated_programs import random_program

from compiler_opt.toolchain.emulation import emulator

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 flags")

OUTLINER = "-Oz -mllvm -enable-machine-outliner"
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os", OUTLINER]
UNUSUAL = {
    "x86_64": [
        *(OUTLINER, "-mcmodel=large", "-fno-plt", "-mretpoline", "-mspeculative-load-hardening"),
        *("-fbasic-block-sections=all", "-fcf-protection", "-fstack-protector-all", "-mlvi-cfi"),
        *("-fzero-call-used-regs=all", "-fpatchable-function-entry=7,2", "-mno-red-zone"),
        *("-fstack-clash-protection", "-mstackrealign", "-masm=intel", "-mharden-sls=all"),
        *("-mllvm -regalloc=fast", "-mllvm -regalloc=pbqp", "-mllvm -enable-ipra", "-fPIC"),
        *("-mllvm -tail-dup-size=30", "-mllvm -x86-cmov-converter=false", "-flto=thin"),
        *("-mbranches-within-32B-boundaries", "-ftrivial-auto-var-init=pattern", "-fsanitize=kcfi"),
    ],
    "aarch64": [
        *(OUTLINER, "-mllvm -aarch64-redzone", "-mbranch-protection=standard", "-fno-plt"),
        *("-fglobal-isel", "-mharden-sls=all"),
    ],
}
# Each function differs only in constants, and its flags are live across the stores they share.
SHARED_STORES = """
#include <stdio.h>
volatile long slots[8];
#define F(n) __attribute__((noinline)) long f##n(volatile long* to, long x) { \\
  long rest = x - n; to[1] = rest; to[2] = x; to[3] = rest; to[4] = x; to[5] = rest; to[6] = x; \\
  return rest ? to[0] + x : to[7] + 777 * n; }
F(2) F(4) F(6) F(8) F(9)
int main(void) {
  long sum = 0;
  for (long x = 0; x < 12; ++x)
    sum += f2(slots, x) + f4(slots, x) + f6(slots, x) + f8(slots, x) + f9(slots, x);
  printf("%ld", sum);
}
"""
TUPLES = r"""
#include <arm_sve.h>
float data[4096];
int main(int count, char** words) {
  for (int i = 0; i < 100 * count; ++i) {
    svfloat32x4_t four = svld4(svptrue_b32(), data);
    __asm__ volatile("" ::: CLOBBERS, "memory");
    svst4(svptrue_b32(), data, four);
  }
}
""".replace("CLOBBERS", ", ".join(f'"z{n}"' for n in range(32)))


def both_builds(folder, text, flags):
    (folder / "p.c").write_text(text)
    link = [each for each in flags if each.startswith(("--target", "-flto"))] + ["-fuse-ld=lld"]
    return [
        build(folder / name, [folder / "p.c"], ["-w", *flags], link, instrument=name == "counted")
        for name in ("plain", "counted")
    ]


# Set UNUSUAL_SEEDS for a longer run. Together, the first few use every flag.
@pytest.mark.parametrize("seed", range(int(os.environ.get("UNUSUAL_SEEDS", "12"))))
def test_generated_programs_print_the_same(tmp_path, seed):
    cpu, turn = ("aarch64", seed // 4) if seed % 4 == 3 else ("x86_64", seed - seed // 4)
    choices = UNUSUAL[cpu]
    start = 3 * turn % len(choices)
    order = random.Random(3 * turn // len(choices)).sample(choices, len(choices))
    flags = " ".join([LEVELS[seed % len(LEVELS)], *order[start : start + 3]]).split()
    flags += [AARCH64] * (cpu == "aarch64")
    try:
        plain, counted = both_builds(tmp_path, random_program(seed, functions=4), flags)
    except AssertionError as error:
        if (tmp_path / "plain").exists() or "Stack dump" not in str(error):
            raise
        pytest.skip(f"clang itself crashes under {flags}")
    qemu = emulator() if cpu == "aarch64" else ()
    assert run(*qemu, counted) == run(*qemu, plain), flags


def test_flags_are_live_across_outlined_calls(tmp_path):
    plain, counted = both_builds(tmp_path, SHARED_STORES, OUTLINER.split())
    assert b"OUTLINED_FUNCTION" in plain.read_bytes()
    assert run(counted) == run(plain)


def test_data_before_a_function_is_no_code_even_after_a_call_that_never_returns(tmp_path):
    types = ["char", "short", "int", "long", "float", "double", "unsigned", "long long"]
    ends = (f"void End{n}({each} x) {{ exit(x); }}" for n, each in enumerate(types))
    source = f"#include <stdlib.h>\n{''.join(ends)} int main(void) {{ End2(0); }}"
    flags = ["-O2", "-fsanitize=function", "-fsanitize-trap=function"]  # It hashes each type.
    (tmp_path / "p.c").write_text(source)
    with_data, without = (
        build(tmp_path / name, [tmp_path / "p.c"], own)
        for name, own in (("a", flags), ("b", flags[:1]))
    )
    assert counts(with_data) == counts(without)


def test_split_stacks_are_refused(tmp_path):
    with pytest.raises(AssertionError, match="is built with -fsplit-stack"):
        both_builds(tmp_path, SHARED_STORES, ["-fsplit-stack"])


def test_an_update_of_a_spill_slot_is_a_reload_and_a_spill(tmp_path):
    each = range(20)
    (tmp_path / "p.c").write_text(
        "volatile long seen; int main(int count, char** words) { long step = seen;"
        + "".join(f"long v{n} = seen;" for n in each)
        + '_Pragma("nounroll") for (int i = 0; i < 500 * count; ++i) {'
        + "".join(f"v{n} ^= step; step = step * 5 + {n};" for n in each)
        + "}"
        + "".join(f"seen = v{n};" for n in each)
        + "}"
    )
    text = run(CLANGS[0].cc, "-O2", "-S", tmp_path / "p.c", "-o", "-")
    loop = re.search(r"Inner Loop Header.*?\tj\w+\t", text, re.DOTALL)[0]
    updates = len(re.findall(r"\t(?!mov)\w+\t.*Folded Spill", loop))
    assert updates
    program = build(tmp_path / "p", [tmp_path / "p.c"])
    once, twice = counts(program), counts(program, "again")
    assert twice["spills"] - once["spills"] == 500 * loop.count(" Spill")
    assert twice["reloads"] - once["reloads"] == 500 * (loop.count(" Reload") + updates)


def test_an_sve_tuple_is_spilled_a_register_at_a_time(tmp_path):
    (tmp_path / "p.c").write_text(TUPLES)
    program = build(
        tmp_path / "p",
        [tmp_path / "p.c"],
        ["-O2", AARCH64, "-march=armv8-a+sve"],
        [AARCH64, "-fuse-ld=lld"],
    )
    once, twice = counts(program, repetitions=1), counts(program, "again", repetitions=1)
    assert [twice[name] - once[name] for name in ("spills", "reloads")] == [400, 400]


def test_every_linker_gives_the_same_count(tmp_path):
    script = tmp_path / "script.ld"
    script.write_text("SECTIONS { /DISCARD/ : { *(.note .note.*) } } INSERT BEFORE .rodata;")
    for link in ([], ["-Wl,--gc-sections"], [f"-Wl,-T,{script}"]):
        for linker in ("bfd", "lld", "gold")[: 2 if "-T" in str(link) else 3]:
            flags = ["-O2", "-ffunction-sections"]
            program = build(
                tmp_path / "p", ["hand_counted.c"], flags, [f"-fuse-ld={linker}", *link]
            )
            assert counts(program, repetitions=1)["instructions"] == 8512, (linker, link)


def test_aarch64_with_large_pages(tmp_path, monkeypatch):
    program = build(tmp_path / "p", ["escapes.c"], ["-O2", AARCH64], [AARCH64, "-fuse-ld=lld"])
    usual = counts(program, "c11", 1000)
    monkeypatch.setenv("QEMU_PAGESIZE", "65536")
    assert counts(program, "c11", 1000) == usual
