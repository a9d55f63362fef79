"""The digest that says whether two programs were generated from the same IR."""

import itertools
import shutil

import pytest
from build_kit import CLANGS, Measured, run

from compiler_opt.engines.ir_digest import ir_sha256
from compiler_opt.harnesses.program import Program
from compiler_opt.toolchain.installed import find_toolchain
from compiler_opt.toolchain.launcher import write_launcher

BASIC = ["-mllvm", "-regalloc=basic"]
# ThinLTO imports Other(), and so has to export its static function under a new name.
SOURCES = {
    "main.c": """
        int puts(const char*), Other(int);
        #ifndef SIZE
        #define SIZE 100
        #endif
        int main(int n, char** words) {
          char text[SIZE];
          __asm__ volatile("" : : "r"(text) : "memory");
          return puts(__FILE__) + Other(n) < 0;
        }""",
    "other.c": """
        int puts(const char*);
        __attribute__((noinline)) static int Own(int n) { return puts("text") + n; }
        int Other(int n) { return Own(n) + 1; }""",
}


class Builds:
    """Each has a folder of its own, and its sources are in it, as generated ones would be."""

    def __init__(self, folder):
        self._folders = (folder / f"{number:03}" for number in itertools.count())

    def make(self, flags=(), more=None, link=(), clang=CLANGS[0]):
        self.folder = folder = next(self._folders)
        (folder / ".optbench").mkdir(parents=True)
        launcher = write_launcher(folder / ".optbench", clang, flags, instrument=True)
        self.cc = [*launcher, clang.cc, "-O2", "-fPIC"]
        names = []
        for name, text in (SOURCES | (more or {})).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
            run(*self.cc, "-c", folder / name, "-o", f"{name}.o", cwd=folder)
            names.append(f"{name}.o")
        run("ar", "rcS", "librest.a", *names[1:], cwd=folder)
        run(CLANGS[0].tool("llvm-ranlib"), "librest.a", cwd=folder)
        run(*self.cc, names[0], "-L.", "-lrest", *link, "-o", "p", cwd=folder)
        return self.digest()

    def digest(self):
        return ir_sha256(Program("p", self.folder / "p", self.folder), self.folder)


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return Builds(tmp_path_factory.mktemp("ir"))


@pytest.fixture(scope="module")
def usual(builds):
    return builds.make()


@pytest.mark.parametrize("flags", ["-g", "-g -flto=thin", "-flto", "-g -gsplit-dwarf -ffast-math"])
def test_the_back_end_and_the_folder_have_no_say_but_constants_do(builds, flags):
    flags = flags.split()
    digest = builds.make(flags)
    assert digest
    assert builds.make([*flags, *BASIC, "-ffunction-sections"]) == digest
    other = {"other.c": SOURCES["other.c"].replace("text", "next")}
    assert builds.make(flags, other) not in (digest, None)


def test_it_goes_by_the_ir_and_not_by_the_flags(builds, usual):
    assert builds.make(["-mllvm", "-disable-cgp", "-Wall"]) == usual
    zero = "-ftrivial-auto-var-init=zero"
    others = [builds.make(each) for each in (["-O0"], [zero], [zero, "-DSIZE=200"])]
    assert len({usual, None, *others}) == 5


def test_the_cache_gives_the_same_and_the_result_has_it(builds, usual, monkeypatch, tmp_path):
    monkeypatch.setenv("OPTBENCH_COMPILE_CACHE", str(tmp_path))
    assert builds.make() == usual
    assert (
        Measured(builds.folder / "p", "--counters=instructions").context["executables"]["p"][
            "ir_sha256"
        ]
        == usual
    )


def test_code_without_counters_has_a_say(builds, usual):
    def with_byte(value):
        data = f'.section .note.GNU-stack,"",@progbits\n.data\n.globl x\nx: .byte {value}\n'
        return builds.make(["-g"], {"data.s": data}, ["-ux"])

    assert with_byte(1) == with_byte(1) != with_byte(2)
    others = [builds.make(link=[each]) for each in ("-Wl,--no-as-needed,-lm", "-Wl,-z,now")]
    assert len({usual, None, *others}) == 4


def test_a_harness_may_hold_the_time(builds, monkeypatch):
    def at(seconds):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", seconds)
        harness = {"harness/fpcmp.c": "const char stamp[] = __TIME__;"}
        return builds.make([], harness, ["-ustamp"]), (builds.folder / "p").read_bytes()

    (first, early), (second, late) = at("1"), at("2")
    assert b"00:00:01" in early
    assert b"00:00:02" in late
    assert first == second is not None


def test_a_plug_in_has_a_say_if_the_program_can_load_one(builds):
    loads = "void* dlopen(const char*, int); int Other(int n) { return !dlopen(0, 1); }"

    def with_plug_in(value):
        (builds.folder / "x.c").write_text(f"int f(void) {{ return {value}; }}")
        run(*builds.cc, "-c", "x.c", "-o", "x.o", cwd=builds.folder)
        run(*builds.cc, "-shared", "x.o", "-o", "x.so", cwd=builds.folder)
        return builds.digest()

    assert len({None, builds.make([], {"other.c": loads}), with_plug_in(1), with_plug_in(2)}) == 4


def test_it_is_absent_where_it_cannot_be_known(builds):
    included = '__asm__(".data\\n.incbin \\"main.c\\"\\n.text");'
    assert builds.make([], {"other.c": SOURCES["other.c"] + included}) is None
    if shutil.which("gcc"):
        assert builds.make(clang=find_toolchain("gcc")) is None
