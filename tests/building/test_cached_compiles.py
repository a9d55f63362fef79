"""A cached compile leaves what a full one does, and never what an earlier input gave."""

import os
import re
import subprocess
import time

import pytest
from build_kit import AARCH64, CLANGS, PROGRAMS, run

from compiler_opt.toolchain import probe
from compiler_opt.toolchain.launcher import write_launcher

CLANG = CLANGS[0]
BASIC = ["-mllvm", "-regalloc=basic"]
THROWS = """
struct Guard { virtual ~Guard(); };
template <int N> inline int may(int x) { if (x > N) throw x; return x * N; }
int twice(int x) try { Guard guard; return may<3>(x) + may<5>(x); } catch (int) { return -1; }
double fused(double a, double b, double c) { double product = a * b; return product + c; }
"""


class Project:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.write("a.cpp", probe.SOURCE + THROWS)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        time.sleep(0.011)  # What changed in the clock's current tick is not cached.

    def compile(self, words, flags=(), *, build="one", cached=True, instrument=False, **more):
        """The status, the messages and every file that it left."""
        folder = self.folder / build
        (folder / "o").mkdir(parents=True, exist_ok=True)
        clang = more.pop("clang", CLANG)
        launcher = write_launcher(folder / ".optbench", clang, flags, instrument=instrument)
        words = [each.format(build=folder) for each in words.split()]
        done = subprocess.run(
            [*launcher, clang.cxx, "-O2", *words, "-c", "../a.cpp", "-o", "o/a.o"],
            cwd=folder,
            env={
                **os.environ,
                **more,
                **({"OPTBENCH_COMPILE_CACHE": str(self.cache)} if cached else {}),
            },
            capture_output=True,
            text=True,
        )
        files = {path.name: path.read_bytes() for path in (folder / "o").iterdir()}
        for name in files:
            (folder / "o" / name).unlink()
        return done.returncode, done.stdout, done.stderr, files

    def check(self, *arguments, **keywords):
        from_cache = self.compile(*arguments, **keywords)
        assert from_cache == self.compile(*arguments, **keywords, cached=False)
        return from_cache

    def entries(self, kind):
        """An entry that is made again is another file."""
        return {(path.name, path.stat().st_ino) for path in self.cache.glob(f"{kind}/*")}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        ("-MD", {}),
        (
            "-g -fPIC -MMD -MT other -MF o/list -Wmissing-prototypes -Wno-no-such",
            {"instrument": True},
        ),
        (f"-g {AARCH64} -Wp,-MD,o/list", {}),
        ("-g -x c++ -march=native", {"clang": CLANGS[-1]}),
    ],
)
def test_variants_of_the_back_end_share_bitcode_and_get_their_own_objects(project, words, keywords):
    greedy = project.check(words, **keywords)
    bitcode = project.entries("bitcode")
    basic = project.check(words, [*BASIC, "-ffunction-sections"], **keywords)
    objects = project.entries("objects")
    assert greedy[0] == 0
    assert greedy[-1]["a.o"] != basic[-1]["a.o"]
    assert project.compile(words, **keywords) == greedy
    assert (len(bitcode), len(objects)) == (1, 2)
    assert (project.entries("bitcode"), project.entries("objects")) == (bitcode, objects)


def test_any_other_flag_is_compiled_from_the_source(project):
    project.compile("")
    project.check("", ["-mllvm", "-inline-threshold=-100"])
    assert len(project.entries("bitcode")) == 2


@pytest.mark.parametrize(
    "words",
    [
        "-g -gsplit-dwarf -fstack-usage",
        "-MJ o/a.json",
        "-ffp-contract=fast -mfma",
        "-frecord-command-line",
        "-Wframe-larger-than=8",
        "-Xclang -fdump-vtable-layouts",
        "-include missing.h",
    ],
)
def test_what_two_steps_would_get_wrong_is_compiled_in_one(project, words):
    assert project.check(words) == project.compile(words)
    assert not project.entries("objects")


def test_a_profile_is_an_input(project):
    project.write("a.cpp", "void f(); void g(); void pick(int x) { if (x) f(); else g(); f(); }")
    (project.folder / "main.c").write_text(
        "void _Z1fv(){} void _Z1gv(){} void _Z4picki(int);"
        "int main(int n, char**v) { for (int i = 0; i < 999; ++i) _Z4picki(n - 1); }"
    )
    run(CLANG.cc, "-O2", "-fprofile-generate", "a.cpp", "main.c", cwd=project.folder)
    objects = set()
    for arguments in ([], ["x"]):
        run("./a.out", *arguments, cwd=project.folder, env={"LLVM_PROFILE_FILE": "raw"})
        run(CLANG.tool("llvm-profdata"), "merge", "raw", "-o", "p", cwd=project.folder)
        objects.add(project.check("-fprofile-use=../p")[-1]["a.o"])
    assert len(objects) == len(project.entries("objects")) == 2


def test_whatever_the_compile_read_or_missed_is_in_the_key(project):
    project.write(
        "a.cpp",
        "#include <n.h>\n#if __has_include(<maybe.h>)\nint more;\n#endif\nint n = N + M;\n"
        'asm(".data; .incbin \\"../blob\\"");',
    )
    project.write("late/n.h", "#define N 1")
    project.write("blob", "one")
    project.write("flags.cfg", "-DM=1")
    words = "--config=../flags.cfg -I../early -I../late"
    objects = [project.compile(words)[-1]["a.o"]]
    for name, text in [
        ("late/n.h", "#define N 2"),
        ("early/n.h", "#define N 3"),
        ("early/maybe.h", ""),
        ("blob", "two"),
        ("flags.cfg", "-DM=9"),
    ]:
        project.write(name, text)
        objects.append(project.compile(words)[-1]["a.o"])
    objects.append(project.check(words, CCC_OVERRIDE_OPTIONS="#+-Dn=other")[-1]["a.o"])
    assert len(set(objects)) == len(project.entries("objects")) == 7


def test_the_time_of_day_is_never_kept(project):
    project.write("a.cpp", "const char* now = __TIME__;")
    assert project.compile("")[0] == 0
    assert not project.entries("bitcode")


@pytest.mark.parametrize(
    ("words", "header", "entries"),
    [
        ("", "/* Generated. */\n#define HERE \\\n __FILE__\n", 1),
        ("", "const char* there = __FILE__;\n#define HERE 0", 2),
        ("-g", "#define HERE 0", 1),
        ("-g -flto=thin", "#define HERE 0", 1),
        ("-g -fdebug-macro", "#define HERE 0", 2),
    ],
)
def test_builds_share_bitcode_unless_it_may_hold_their_path(project, words, header, entries):
    project.write("a.cpp", "#include <config.h>\nconst char* here = HERE;")
    for build in ("one", "two"):
        project.write(f"{build}/made/config.h", header)
        project.check(words + " -MD -I{build}/made", build=build)
    assert len(project.entries("bitcode")) == entries


def test_a_dependency_file_names_its_own_build_even_with_a_space(project):
    for build in ("a b/one", "a b/two"):
        project.write(f"{build}/config.h", "")
        project.write(f"{build}/../a.cpp", "#include <config.h>")
        assert project.check("-MD -I{build}", build=build)[0] == 0


def test_a_damaged_or_unwritable_cache_only_costs_time(project):
    first = project.compile("")
    for entry in [*project.cache.glob("bitcode/*"), *project.cache.glob("objects/*")]:
        entry.write_bytes(entry.read_bytes()[:-9])
    assert project.compile("") == first
    project.cache = PROGRAMS / "work.h" / "cache"
    assert project.compile("") == first


def test_assembling_repeated_instructions_once_gives_the_same_blocks(project):
    """After a change of mode, even one that changes nothing, each is assembled."""
    source = (PROGRAMS.parents[1] / "compiler_opt/suites/kernels/interpreter.cpp").read_text()
    words = f"-I{PROGRAMS.parents[1]}/compiler_opt/suites/kernels -std=c++20 -ffunction-sections"
    objects = []
    for first in ("\n", 'asm(".code64");\n'):
        project.write("a.cpp", first + source + THROWS)
        made = project.compile(words, instrument=True, cached=False)[-1]["a.o"]
        objects.append(re.sub(rb"O[0-9a-f]{64}", b"", made))  # The digest of its IR.
    assert objects[0] == objects[1]
