"""An LTO link with counters takes the same inputs, and gives the same program, as one without."""

import concurrent.futures
import subprocess

import pytest
from build_kit import CLANGS, PROGRAMS, counts, run

from compiler_opt.toolchain.launcher import write_launcher

pytestmark = pytest.mark.newest


SAYS = '__attribute__((constructor)) static void say(void) {{ puts("{}"); }}'.format
SOURCES = {
    "main.c": "void work(long), native(void), unused(void); int never(void);\n"
    "int main(int n, char** v) {\n"
    '  if (never()) unused(); work(atol(v[1])); native(); puts("main"); }',
    "work.c": '#include "work.h"\nvoid work(long n) { Work(n); }\nint never(void) { return 0; }',
    "whole.c": SAYS("whole"),
    "lazy.c": SAYS("lazy"),
    "native.c": 'void native(void) { puts("native"); }',
    "unused.c": "void unused(void) {}" + SAYS("unused"),
}


@pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: f"clang{clang.major}")
@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_archives_response_files_and_parallel_links(tmp_path, clang, lto):
    folder = tmp_path / "a (b) [c]=d"
    folder.mkdir()
    launcher = write_launcher(tmp_path, clang, ["-O2"], instrument=True)
    for name, text in SOURCES.items():
        (folder / name).write_text(f"#include <stdio.h>\n#include <stdlib.h>\n{text}")
        flag = "-fno-lto" if name in ("native.c", "unused.c") else lto
        run(*launcher, clang.cc, flag, f"-I{PROGRAMS}", "-c", name, "-o", f"{name}.o", cwd=folder)
    ar = clang.tool("llvm-ar")
    run(ar, "rc", "libmixed.a", "work.c.o", "lazy.c.o", "native.c.o", "unused.c.o", cwd=folder)
    run(ar, "rcT", "libthin.a", "whole.c.o", cwd=folder)
    (tmp_path / "inputs").write_text(
        f'"{folder}/main.c.o" "-L{folder}" -lmixed -Wl,--whole-archive -lthin'
        " -Wl,--no-whole-archive,--thinlto-cache-dir=cache"
    )
    before = sorted(folder.iterdir())

    def link(name):
        (tmp_path / name).mkdir()
        run(*launcher, clang.cc, lto, "@inputs", "-o", f"{name}/program", cwd=tmp_path)
        return tmp_path / name / "program"

    with concurrent.futures.ThreadPoolExecutor() as pool:
        one, other = pool.map(link, ["one", "other"])
    run(clang.cc, lto, "-fuse-ld=lld", "@inputs", "-o", "plain", cwd=tmp_path)
    assert one.read_bytes() == other.read_bytes()
    assert sorted(run(one, "1").split()) == sorted(run(tmp_path / "plain", "1").split())
    assert sorted(run(one, "1").split()) == ["main", "native", "unused", "whole"]
    assert counts(one, 3000)["instructions"] - counts(one, 1000)["instructions"] == 6000
    assert sorted(folder.iterdir()) == before
    assert list(one.parent.iterdir()) == [one]


def test_the_variant_decides_how_the_link_allocates_registers(tmp_path):
    def reloads(*flags):
        clang = CLANGS[0]
        flags = ["-O2", "-flto=thin", "-DROUNDS=1000", *flags]
        launcher = write_launcher(tmp_path, clang, flags, instrument=True)
        run(*launcher, clang.cc, "-c", PROGRAMS / "spills.c", "-o", tmp_path / "p.o")
        run(*launcher, clang.cc, tmp_path / "p.o", "-o", tmp_path / "p")
        return counts(tmp_path / "p")["reloads"]

    assert 1000 <= reloads() < reloads("-mllvm", "-regalloc=fast", "-mllvm", "-optimize-regalloc=0")


def test_bitcode_that_escaped_is_refused(tmp_path):
    clang = CLANGS[0]
    (tmp_path / "fat.c").write_text("int main(void) {}")
    flags = ["-flto", "-ffat-lto-objects"]
    run(clang.cc, *flags, "-c", "fat.c", cwd=tmp_path)
    launcher = write_launcher(tmp_path, clang, flags, instrument=True)
    done = subprocess.run(
        [*launcher, clang.cc, "fat.o", "-o", "fat"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert not (tmp_path / "fat").exists()


def test_a_compile_from_a_response_file_lists_its_dependencies(tmp_path):
    clang = CLANGS[0]
    (tmp_path / "a b.c").write_text('#include "c d.h"')
    (tmp_path / "c d.h").write_text("int main(void) {}")
    (tmp_path / "words").write_text('-MD -c "a b.c" -o "a b.o"')
    launcher = write_launcher(tmp_path, clang, [], instrument=True)
    run(*launcher, clang.cc, "@words", cwd=tmp_path)
    assert (tmp_path / "a b.d").read_text().startswith(r"a\ b.o: a\ b.c c\ d.h")
    run(*launcher, clang.cc, "a b.o", "-o", "p", cwd=tmp_path)
    assert counts(tmp_path / "p")["branches"] == 1


def test_constructors_run_in_the_order_of_a_plain_link(tmp_path):
    launcher = write_launcher(tmp_path, CLANGS[0], ["-O2"], instrument=True)
    says = (
        'int puts(const char*);\n__attribute__((constructor)) static void f(void) { puts("%s"); }'
    )
    (tmp_path / "native.c").write_text(says % "native")
    (tmp_path / "bitcode.c").write_text(says % "bitcode" + "int main(void) {}")
    outputs = []
    for cc in ([CLANGS[0].cc], [*launcher, CLANGS[0].cc]):
        run(*cc, "-c", "native.c", "-o", "native.o", cwd=tmp_path)
        run(*cc, "-flto", "-c", "bitcode.c", "-o", "bitcode.o", cwd=tmp_path)
        run(*cc, "-flto", "-fuse-ld=lld", "bitcode.o", "native.o", "-o", "app", cwd=tmp_path)
        outputs.append(run(tmp_path / "app").split())
    assert outputs == [["native", "bitcode"]] * 2
