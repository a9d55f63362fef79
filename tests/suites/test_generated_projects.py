"""Random projects: optbench's build and its layouts are the program that one builds by hand."""

import os
import random
import re
import shutil

import pytest
from build_kit import CLANGS, run

from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.suites.commands import CommandsSuite
from compiler_opt.toolchain.installed import find_toolchain

CLANG = f"clang-{CLANGS[0].major}"
TOOLS = [
    (CLANG, []),
    (CLANG, ["-fuse-ld=lld"]),
    (CLANG, ["-fuse-ld=lld", "-flto"]),
    ("gcc", []),
    (CLANG, ["-fuse-ld=gold"]),
    (CLANG, ["-fuse-ld=lld", "-flto=thin"]),
    ("gcc", ["-fuse-ld=lld"]),
]
HEADER = """#include <stdio.h>
#include "config.h"
typedef void (*step)(void);
void kernel(void);
"""
MAIN = """__attribute__((weak)) extern const step __start_steps[], __stop_steps[];
int main(void) {
  for (const step* each = __start_steps; each != __stop_steps; ++each) (*each)();
  %s
  printf("%%d%%d%%d\\n", QUIET, WANTED, NAMED);
}
"""
HOOKS = [
    '__attribute__((constructor)) static void first_@(void) { puts("first @"); }',
    '__attribute__((constructor(10@))) static void early_@(void) { puts("early @"); }',
    '__attribute__((destructor)) static void last_@(void) { puts("last @"); }',
    'static void old_@(void) { puts("old @"); }\n'
    '__attribute__((used, section(".ctors"))) static step hook_@ = old_@;',
    'static void step_@(void) { puts("step @"); }\n'
    '__attribute__((used, section("steps"))) static const step entry_@ = step_@;',
    'void unused_@(void) { puts("unused @"); }',
]
# Only GCC knows the attribute, and only a flag defines the macro.
CHECKS = {
    "QUIET": "int __attribute__((optimize(2))) main(void) { return 0; }",
    "WANTED": "int main(void) { return FROM_A_FLAG; }",
}


def write_project(folder, chance, system):
    """Units 1 to 6 lie in three libraries, of which the first and the last define kernel()."""
    libraries = {"one": [1, 2], "two": [3, 4], "three": [5, 6]}
    shared = chance.choice([None, None, "three"])
    calls = {0: "unit_2(), unit_4();", 2: "unit_1();", 4: "unit_3(), kernel();", 3: "unit_5();"}
    files = {}
    for unit in range(7):
        hooks = "\n".join(chance.sample(HOOKS, 4)).replace("@", str(unit))
        declared = "".join(f"void unit_{n}(void);" for n in range(1, 7))
        body = f'void unit_{unit}(void) {{ puts("unit {unit}"); {calls.get(unit, "")} }}'
        files[f"u{unit}.c"] = f"{HEADER}{declared}\n{hooks}\n{body if unit else MAIN % calls[0]}\n"
    for unit, library in ((7, "one"), (8, "three")):
        files[f"u{unit}.c"] = f'{HEADER}void kernel(void) {{ puts("kernel {unit}"); }}\n'
        libraries[library].append(unit)
    native = chance.sample(range(9), 3)  # Under LTO, these have no bitcode.
    files |= {f"{name}.c": text for name, text in CHECKS.items()}
    files |= system(libraries, shared, native)
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def makefile(libraries, shared, native):
    names = {name: f"lib{name}.{'so' if name == shared else 'a'}" for name in libraries}
    lines = [
        f"app: u0.o {' '.join(names.values())}\n\t$(CC) $(FLAGS) $^ '-Wl,-rpath,$$ORIGIN' -o $@",
        "config.h:",
        *(
            f"\techo '#define {name}' `$(CC) $(FLAGS) -Werror {name}.c -o try && echo 1 || echo 0`"
            " >>$@"
            for name in CHECKS
        ),
        "\techo '#define NAMED $(if $(findstring clang,$(CC)),1,0)' >>$@",
        "%.o: %.c config.h\n\t$(CC) -O2 -fPIC $(FLAGS) $(OWN) -c $< -o $@",
        *(f"u{unit}.o: OWN = -fno-lto" for unit in native),
        *(f"{names[n]}: {' '.join(f'u{u}.o' for u in units)}" for n, units in libraries.items()),
        "%.a:\n\t$(AR) rcs $@ $^",
        "%.so:\n\t$(CC) $(FLAGS) -shared $^ -o $@",
    ]
    return {"Makefile": "\n".join(lines) + "\n"}


def cmake(libraries, shared, native):
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(p C)"]
    for name in CHECKS:
        lines += [
            f"try_compile({name} ${{CMAKE_BINARY_DIR}} ${{CMAKE_SOURCE_DIR}}/{name}.c "
            "COMPILE_DEFINITIONS -Werror)",
            f'string(APPEND config "#cmakedefine01 {name}\\n")',
        ]
    lines += [
        'file(CONFIGURE OUTPUT config.h CONTENT "${config}#define NAMED 1\\n")',
        "include_directories(${CMAKE_BINARY_DIR})",
        *(f"set_property(SOURCE u{unit}.c PROPERTY COMPILE_OPTIONS -fno-lto)" for unit in native),
        *(
            f"add_library({name} {'SHARED' * (name == shared)} {' '.join(f'u{u}.c' for u in own)})"
            for name, own in libraries.items()
        ),
        f"add_executable(app u0.c)\ntarget_link_libraries(app {' '.join(libraries)})",
    ]
    return {"CMakeLists.txt": "\n".join(lines)}


def symbols(path):
    listing = run("nm", "--defined-only", "--print-size", path)
    return sorted(re.findall(r"(?m)^\w+ (\w+) \w ([a-z]+_\d|main|kernel)\b", listing))


@pytest.mark.parametrize("seed", range(len(TOOLS)))
def test_a_build_and_its_layouts_are_the_program_that_one_builds_by_hand(tmp_path, seed):
    chance = random.Random(seed)
    compiler, flags = TOOLS[seed % len(TOOLS)]
    system = (makefile, cmake)[seed % 2]
    optional = ("-Wl,--gc-sections", "-ffunction-sections", "-DFROM_A_FLAG=0", "-g")
    flags = [*flags, *(flag for flag in optional if chance.random() < 0.6)]
    write_project(tmp_path / "src", chance, system)
    # A variant's flags come last, so the project itself has to ask for LTO to mix it with -fno-lto.
    lto = " ".join(flag for flag in flags if flag.startswith("-flto"))
    flags = [flag for flag in flags if flag != lto]

    by_hand, clang = tmp_path / "by hand", find_toolchain(compiler)
    if system is makefile:
        make = ["make", f"AR={CLANGS[0].tool('llvm-ar')}"]
        keys = {"build": [*make, "CC={cc}", f"FLAGS={lto}"]}
        shutil.copytree(tmp_path / "src", by_hand)
        run(*make, f"CC={compiler}", f"FLAGS={lto} {' '.join(flags)}", cwd=by_hand)
    else:
        keys = {"cmake_options": [f"-DCMAKE_C_FLAGS={lto}"]}
        own = [flag for flag in flags if not flag.startswith(("-fuse-ld", "-Wl,"))]
        variables = {"CC": compiler, "CFLAGS": " ".join([lto, *own]), "LDFLAGS": " ".join(flags)}
        configure = ["cmake", "-GNinja", "-DCMAKE_BUILD_TYPE=Release", tmp_path / "src"]
        run(*configure, "-B", by_hand, env=os.environ | variables)
        run("ninja", cwd=by_hand)
    expected = symbols(by_hand / "app"), run(by_hand / "app")

    suite = CommandsSuite(source=tmp_path / "src", commands=[{"executable": "app"}], **keys)
    settings = {"title": "it", "profiles": {}, "jobs": 2, "relinks": True}
    build = make_build(suite, Compiler(clang, tuple(flags)), "plain", tmp_path / "out", **settings)
    (program,) = build.programs
    assert (program.directory / "config.h").read_text() == (by_hand / "config.h").read_text()
    assert (symbols(program.path), run(program.path)) == expected
    versions = {program.path.read_bytes()}
    for layout in range(2):
        with (files := program.relink(layout, 0)).in_place():
            assert (symbols(program.path), run(program.path)) == expected
            versions.add(program.path.read_bytes())
        assert len(files.files) == len([*program.directory.glob("*.so")]) + 1
    assert len(versions) == 3
