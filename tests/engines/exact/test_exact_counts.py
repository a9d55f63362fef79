"""The exact engine against counts that are known beforehand."""

import platform
import subprocess

import pytest
from build_kit import AARCH64, CLANGS, Measured, build, counts, run

from compiler_opt.toolchain.launcher import write_launcher

pytestmark = [
    pytest.mark.newest,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly"),
]

each_clang = pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: f"clang{clang.major}")


@each_clang
@pytest.mark.parametrize(
    "link", [[], ["-no-pie"], ["-fuse-ld=lld", "-Wl,--gc-sections"], ["-fuse-ld=lld", "-no-pie"]]
)
@pytest.mark.quick
def test_hand_counted_assembly(tmp_path, clang, link):
    program = build(tmp_path / "p", ["hand_counted.c"], link=link, clang=clang)
    assert counts(program) == {
        "instructions": 8512,
        "loads": 1504,
        "stores": 1503,
        "branches": 2003,
        "spills": 0,
        "reloads": 0,
    }


@each_clang
def test_flags_and_red_zone_survive(tmp_path, clang):
    program = build(tmp_path / "p", ["live_flags.c"], clang=clang)
    run(program)  # Also without the runtime.
    assert counts(program)["branches"] == 7


@pytest.mark.parametrize("frame", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_unwinding_works_from_inside_a_probe(tmp_path, frame):
    program = build(tmp_path / "p", ["unwinding.c"], ["-O2", frame])
    assert subprocess.run([program]).returncode == 0


@each_clang
@pytest.mark.parametrize("flags", [[], ["-g"], ["-fcf-protection"], ["-fno-verbose-asm"]])
def test_executed_spills_and_reloads(tmp_path, clang, flags):
    few, many = (
        counts(build(tmp_path / "p", ["spills.c"], ["-O2", f"-DROUNDS={n}", *flags], clang=clang))
        for n in (1000, 3000)
    )
    assert (many["spills"] - few["spills"], many["reloads"] - few["reloads"]) == (2000, 2000)


BUILDS = {
    "bfd": ["-fuse-ld=bfd"],
    "lld": ["-fuse-ld=lld"],
    "full-lto": ["-flto"],
    "thin-lto": ["-flto=thin"],
    "aarch64": [AARCH64, "-fuse-ld=lld", "-mbranch-protection=standard"],
}


@pytest.fixture(scope="module", params=BUILDS)
def everywhere(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("every where")
    flags = ["-O2", "-g", "-fPIC", "-ffunction-sections", *BUILDS[request.param]]
    link = [*BUILDS[request.param], "-Wl,--gc-sections"]
    library = build(folder / "libwork.so", ["library.cpp"], flags, [*link, "-shared"])
    return build(folder / "everywhere", ["everywhere.cpp"], flags, link), library


@pytest.mark.parametrize(
    ("mode", "times"),
    [
        ("plain", 1),
        ("threads", 4),
        ("destructors", 4),
        ("fork", 2),
        ("exec", 2),
        ("signal", 1),
        ("longjmp", 1),
        ("throw", 1),
        ("dlopen", 2),
    ],
)
def test_known_work_is_counted_wherever_it_runs(request, everywhere, mode, times):
    if request.node.callspec.id.startswith("aarch64-exec"):
        pytest.skip("the kernel cannot execute a program of another CPU")
    program, library = everywhere
    repetitions = 10 if mode == "threads" else 2
    # Long enough for the threads to overlap.
    rounds = 10**5 if request.node.callspec.id.startswith("aarch64") else 10**6
    few, many = (
        counts(program, mode, n, library, repetitions=repetitions) for n in (rounds, 3 * rounds)
    )
    extra = 2 * rounds * times
    assert {name: many[name] - few[name] for name in few} == {
        "instructions": 3 * extra,
        "loads": extra,
        "stores": extra,
        "branches": extra,
        "spills": 0,
        "reloads": 0,
    }


def test_faults_fail_a_case_only_where_they_would_falsify_its_count(tmp_path):
    program = build(tmp_path / "p", ["faults.c"], ["-O2"])
    left = Measured(program, "--counters=instructions", "--", "leave", "1000")
    assert "a signal handler left 1000 blocks" in left.failures["p"]["message"]
    assert counts(program, "leave", 10)["instructions"] > 10**6
    few, many = (counts(program, "repair", number)["instructions"] for number in (1000, 2000))
    assert 101 < (many - few) / 1000 < 130  # The block has 101, and the loop and handler the rest.


def test_loads_that_the_linker_removes_are_not_counted(tmp_path):
    (tmp_path / "main.c").write_text("extern int value; int main(void) { return value; }")
    (tmp_path / "value.c").write_text("int value;")
    sources = [tmp_path / "main.c", tmp_path / "value.c"]
    relaxed = build(tmp_path / "relaxed", sources, link=["-fuse-ld=lld"])
    as_compiled = build(tmp_path / "kept", sources, link=["-fuse-ld=lld", "-Wl,--no-relax"])
    assert (counts(relaxed)["loads"], counts(as_compiled)["loads"]) == (2, 3)


@pytest.mark.skipif(CLANGS[0].major < 20, reason="an older clang writes the syntax that it reads")
def test_names_that_intel_syntax_reserves(tmp_path):
    (tmp_path / "a.c").write_text(
        "volatile long si = 3, offset = 4;\n"
        "__attribute__((noinline)) long shl(long x) { return x * si + offset; }\n"
        'long same(long); asm(".globl same; same: " MOVE "; ret");\n'
        "int main(void) { return same(shl(2)) != 10; }\n"
    )
    att, intel = (
        counts(
            build(
                tmp_path / "p", [tmp_path / "a.c"], ["-O2", f"-masm={syntax}", f'-DMOVE="{move}"']
            )
        )
        for syntax, move in (("att", "movq %rdi, %rax"), ("intel", "mov rax, rdi"))
    )
    assert att == intel


def test_an_inline_function_in_two_objects_counts_once(tmp_path):
    inline = '[[gnu::noinline]] inline int twice(int x) { asm volatile("nop"); return 2 * x; }\n'
    (tmp_path / "a.cpp").write_text(inline + "int b(int); int main(int n, char**) { b(twice(n)); }")
    (tmp_path / "b.cpp").write_text(inline + "int b(int x) { return twice(x) + 1; }")
    sources = [tmp_path / "a.cpp", tmp_path / "b.cpp"]
    for flags in (["-O2"], ["-O2", "-masm=intel"]):
        for linker in ("bfd", "lld"):
            program = build(tmp_path / "p", sources, flags, [f"-fuse-ld={linker}"])
            assert counts(program)["branches"] == 7  # Three calls and four returns.


@pytest.mark.parametrize(
    ("assembly", "reason"),
    [
        ("jmp .+2", "not a label"),
        (".byte 0xeb, 0", "not a label"),
        (".byte 0x06", "decode"),
        ("movq %gs:8, %rax", "uses %gs"),
        ("wrgsbase %rax", "uses %gs"),
    ],
)
def test_code_that_cannot_be_counted_is_refused_by_name(tmp_path, assembly, reason):
    (tmp_path / "odd.c").write_text(f'void odd_one(void) {{ __asm__("{assembly}"); }}')
    launcher = write_launcher(tmp_path, CLANGS[0], [], instrument=True)
    command = [*launcher, CLANGS[0].cc, "-O2", "-c", "odd.c", "-o", "odd.o"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "odd_one" in done.stderr
    assert reason in done.stderr
    assert not list(tmp_path.glob("odd.o*"))


def test_an_instrumented_program_is_never_timed(tmp_path):
    measured = Measured(build(tmp_path / "p", ["hand_counted.c"]), "--counters=time")
    assert measured.status == 2
    assert "instrumented" in measured.stderr


@pytest.mark.parametrize(("version", "callees"), [(1, ""), (2, ".quad 0\n")])
def test_an_executable_with_an_earlier_block_table_must_be_rebuilt(tmp_path, version, callees):
    (tmp_path / "old.s").write_text(
        ".globl main\nmain: incq %gs:count(%rip)\n1: xorl %eax, %eax\nret\n2:\n"
        '.section optbench_counts,"aw",@nobits\n.p2align 3\ncount: .zero 8\n'
        '.section .optbench_blocks,"o",@progbits,main\n'
        f'.long 0x4f42000{version}, 4\n.quad 1, main, count\n.ascii "main"\n'
        f".long 0, 0, 1b - main, 2b - main, 0, 0\n{callees}"
    )
    (tmp_path / "support.c").write_text("void unused(void) {}")
    program = build(tmp_path / "p", [tmp_path / "old.s", tmp_path / "support.c"])
    measured = Measured(program, "--counters=instructions")
    assert measured.status == 1
    assert "Rebuild it" in measured.stderr
