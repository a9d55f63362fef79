"""Under LTO each module's back end is a recorded compile, which makes the linker's own code."""

import os

import pytest
from build_kit import CLANGS, run
from experiment_kit import BASIC, crowded

from compiler_opt.building.commands.record import link_behind, recorded_compiles
from compiler_opt.building.contents import loaded_bytes, outline
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.toolchain.launcher import write_launcher

pytestmark = pytest.mark.newest

SOURCES = {
    # Only the linker's whole index says that `table` needs no GOT.
    "main": "unsigned long first(unsigned long), second(unsigned long), native(void);\n"
    "extern __thread long calls; extern long* table[];\n"
    "int main(int n, char** v) { calls += *table[n]; return !(first(n) + second(n) + native()); }",
    "first": crowded("first", 18),
    "second": "__thread long calls; static long cell; long* table[] = {&cell, &cell, 0};\n"
    "void reset(int n) { table[n] = 0; }\n" + crowded("second", 16),
    "native": "unsigned long native(void) { return 7; }",
}
INPUTS = ["main.o", "libmixed.a", "-L.", "-lthin"]


def compile_sources(folder, clang, *flags):
    for name, text in SOURCES.items():
        (folder / f"{name}.c").write_text(text)
    run(clang.cc, "-O2", *flags, "-c", "main.c", "first.c", "second.c", cwd=folder)
    run(clang.cc, "-O2", "-fPIC", "-c", "native.c", cwd=folder)
    run(clang.tool("llvm-ar"), "rc", "libmixed.a", "first.o", "native.o", cwd=folder)
    run(clang.tool("llvm-ar"), "rcT", "libthin.a", "second.o", cwd=folder)


def link(folder, clang, words, flags=(), **environment):
    """Links `app` with a variant's flags. Gives the objects of its back ends."""
    (folder / MARKER).mkdir(exist_ok=True)
    launcher = write_launcher(folder / MARKER, clang, flags, instrument=False)
    words = [*INPUTS, *words, "-o", "app"]
    run(*launcher, clang.cc, *words, cwd=folder, env=os.environ | environment)
    outputs = [each.output for each in recorded_compiles(folder)]
    assert all(link_behind(folder, each) == folder / "app" for each in outputs)
    return outputs


def code_of(objects):
    sections = ([each for each in loaded_bytes(file) if each[1]] for file in objects)
    return [each for each in sections if each]


@pytest.mark.parametrize(
    ("clang", "compiling", "linking", "modules"),
    [
        (CLANGS[0], "-flto=thin -g", "-flto=thin -O3 -Wl,--gc-sections", 3),
        (CLANGS[0], "-flto=thin -fPIC", "-flto=thin -shared -Wl,--lto-O1,--lto-CGO1", 3),
        (CLANGS[0], "-flto -fno-pic", "-flto -no-pie -Wl,-plugin-opt=-enable-misched=0", 1),
        (CLANGS[-1], "-flto=thin", "-Os -Wl,-mllvm,-inline-threshold=0", 3),
    ],
)
def test_the_code_is_the_linkers_own(tmp_path, clang, compiling, linking, modules):
    compile_sources(tmp_path, clang, *compiling.split())
    objects = link(tmp_path, clang, linking.split(), BASIC)
    by_hand = ["-fuse-ld=lld", "-Wl,-mllvm,-regalloc=basic,--lto-obj-path=own", "-o", "by_hand"]
    run(clang.cc, *INPUTS, *linking.split(), *by_hand, cwd=tmp_path)
    assert len(objects) == modules
    assert code_of(objects) == code_of(sorted(tmp_path.glob("own*")))
    assert outline(tmp_path / "app") == outline(tmp_path / "by_hand")


@pytest.mark.parametrize(
    "option",
    [
        "--lto-basic-block-sections=all",  # clang's code would differ.
        "-mllvm,-emulated-tls",  # clang does not have it.
        "--exclude-libs=ALL,--export-dynamic",  # A second link would export more.
    ],
)
def test_the_linker_makes_what_the_back_ends_cannot(tmp_path, option):
    clang, words = CLANGS[0], ["-flto=thin", f"-Wl,{option}"]
    compile_sources(tmp_path, clang, "-flto=thin")
    assert link(tmp_path, clang, words) == []
    run(clang.cc, *INPUTS, *words, "-fuse-ld=lld", "-o", "by_hand", cwd=tmp_path)
    assert loaded_bytes(tmp_path / "app") == loaded_bytes(tmp_path / "by_hand")


def test_the_linker_optimises_again_only_if_its_inputs_or_options_change(tmp_path):
    clang, cache = CLANGS[0], tmp_path / "cache"
    compile_sources(tmp_path, clang, "-flto=thin")

    def linked(*flags):
        objects = link(tmp_path, clang, ["-flto=thin"], flags, OPTBENCH_COMPILE_CACHE=str(cache))
        return code_of(objects), {each.stat().st_ino for each in cache.glob("bitcode/*")}

    greedy, entries = linked()
    basic, same_entries = linked(*BASIC)
    assert basic != greedy and same_entries == entries and len(entries) == 1
    (tmp_path / "second.c").write_text(SOURCES["second"].replace("n * 3", "n * 99"))
    run(clang.cc, "-O2", "-flto=thin", "-c", "second.c", cwd=tmp_path)
    run(clang.tool("llvm-ar"), "rcT", "libthin.a", "second.o", cwd=tmp_path)
    assert linked()[0] != greedy
