"""The commands suite with a `build`: Makefiles, autotools, Meson and bare compiler commands."""

import os
import shutil

import pytest
from build_kit import CLANGS, run
from experiment_kit import BASIC, ROOT, needs_exact, run_here

import compiler_opt
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.suites.own_build import tree

pytestmark = needs_exact

MAKE = ["make", "-j{jobs}", "CC={cc}"]
SOURCES = "main.c report.c lib/first.c lib/second.c"


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/own_build", tmp_path / "src")


def experiment(source, build, executable="app", variants=None, command=None, **keys):
    commands = [{"executable": executable, **(command or {})}]
    suite = {"kind": "commands", "source": source, "build": build, "commands": commands}
    results = run_here(source.parent, suite=suite, variants=variants or {"base": {}}, **keys)
    assert not any(result.failures for result in results.values())
    return results


def count(results, variant="base", counter="instructions"):
    return results[variant].benchmarks[0][counter]


def shell(*lines):
    return ["sh", "-ec", "\n".join(lines)]


def snapshot(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


def edit(file, old, new):
    """Without a trace in its time stamp."""
    before = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """The program's instructions, when CMake builds it."""
    source = shutil.copytree(ROOT / "tests/fixtures/own_build", tmp_path_factory.mktemp("t") / "s")
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nset(CMAKE_C_FLAGS_RELEASE -O2)\n"
        f"add_executable(app {SOURCES})\n"
    )
    suite = {"kind": "commands", "source": source, "commands": [{"executable": "app"}]}
    return count(run_here(source.parent, suite=suite, variants={"base": {}}))


def test_a_makefile_gives_counts_layouts_and_an_explanation(source, truth, capsys):
    run("make", "CFLAGS=-O0", cwd=source)  # What this leaves must not be measured.
    before = snapshot(source)
    variants = {"base": {}, "basic": {"flags": BASIC}}
    keys = {"counters": ["instructions", "time"], "repetitions": 2}
    results = experiment(source, MAKE, variants=variants, **keys)
    assert snapshot(source) == before
    assert truth == count(results) != count(results, "basic")
    assert "layout" not in capsys.readouterr().err
    assert all(row["real_time"] > 0 for row in results["basic"].benchmarks)
    why = compiler_opt.explain(source.parent / "out", "app")
    assert why.functions["function"].iloc[0] == "first"


@pytest.mark.slow
def test_autotools_with_a_shared_library_from_libtool(source, truth):
    run("autoreconf", "-i", cwd=source)
    results = experiment(source, [["./configure"], ["make", "-j{jobs}"]])
    assert count(results) == truth
    (wrapper,) = source.parent.glob("out/builds/base-instrumented/tree/app")
    assert wrapper.read_text().startswith("#!")


def test_meson_with_a_served_advisor(source, truth):
    (source.parent / "last.py").write_text(
        "def policy(features):\n    return features['mask'].nonzero()[-1][-1]\n"
    )
    build = [["meson", "setup", "out"], ["ninja", "-C", "out"]]
    variants = {"base": {"advisor": "release", "model": "last.py"}}
    served = experiment(source, build, "out/app", variants)
    assert served["base"].context["optbench"]["advisor"]["decisions"] > 0
    assert count(served) != truth

    edit(source.parent / "last.py", "[-1][-1]", "[-1][+0]")
    assert count(experiment(source, build, "out/app", variants)) != count(served)


def test_every_shape_of_command_gives_the_same_code(source, truth):
    build = shell(
        "cp lib/second.c lib/second.inc",
        "echo -O2 lib/first.c > words",
        "$CC -c @words && $CC -O2 -xc -c - -oreport.o < report.c",
        "ld -r first.o report.o -o joined.o && strip -g joined.o",
        "$CC -O2 -MMD work.h -x c lib/second.inc -x none main.c joined.o -lm",
        "test -s a.d && install -s a.out app && rm *.o",
    )
    assert count(experiment(source, build)) == truth


def test_whatever_changes_is_built_again_and_nothing_else_is(source, tmp_path, monkeypatch):
    header = tmp_path / "outside.h"
    header.write_text("#define FACTOR 1\n")
    (source / "one.c").write_text(
        f'#include "{header}"\n#include "work.h"\n'
        "int main(void) { for (volatile int i = 0; i < kRounds * FACTOR * $MORE; ++i); }\n"
    )
    monkeypatch.setenv("MORE", "1")
    build = shell(f"echo >> {tmp_path}/builds", "sed s/.MORE/$MORE/ one.c | $CC -O1 -xc - -o app")
    changes = [
        lambda: None,
        lambda: edit(source / "work.h", "1000", "2000"),
        lambda: edit(header, "1", "2"),
        lambda: monkeypatch.setenv("MORE", "2"),
    ]
    counts = []
    for number, change in enumerate(changes, 1):
        change()
        counts.append(count(experiment(source, build)))
        assert len((tmp_path / "builds").read_text()) == number
    assert [round(each / counts[0]) for each in counts] == [1, 2, 4, 8]
    experiment(source, build)
    assert len((tmp_path / "builds").read_text()) == len(changes)


def test_an_object_from_outside_the_tree_is_watched(source, tmp_path):
    (source / "one.c").write_text(
        "extern int n;\nint main(void) { for (volatile int i = 0; i < n; ++i); }\n"
    )
    counts = []
    for rounds in (1000, 2000):
        run(CLANGS[0].cc, "-xc", "-c", "-", "-o", tmp_path / "n.o", input=f"int n = {rounds};")
        counts.append(count(experiment(source, shell(f"$CC one.c {tmp_path}/n.o -o app"))))
    assert round(counts[1] / counts[0]) == 2


def test_variants_see_the_same_compiler_and_file_names(source):
    (source / "one.c").write_text(
        "int puts(const char*);\nint main(void) { puts(__FILE__ COMPILER); }\n"
    )
    (source.parent / "expected").write_text(f"{source}/one.cclang\n")
    build = ["{cc}", "-O2", '-DCOMPILER="{cc}"', "{source}/one.c", "-o", "app"]
    variants = {"a": {}, "another": {"flags": ["-DUNUSED"]}}
    results = experiment(source, build, "app", variants, {"expected_output": "expected"})
    assert results["another"].context["optbench"]["executables"]["app"]["same_code_as"] == "a"


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (["make"], "app"),
        (shell("$CC -c main.c report.c lib/*.c", "gcc *.o -o app"), "app"),
        (
            shell("gcc -c lib/*.c", "ar rc libw.a *.o", "$CC main.c report.c -L . -l w -o app"),
            r"libw.a\(first.o\), libw.a\(second.o\), in app,",
        ),
        (
            shell("gcc -shared lib/*.c -o libw.so", "$CC main.c report.c libw.so -o app"),
            "libw.so, in app,",
        ),
    ],
)
def test_code_that_was_built_past_the_launcher_is_refused(source, build, culprit):
    with pytest.raises(UsageError, match=rf"^{culprit} was built past .*CC={{cc}}"):
        experiment(source, build)


def test_a_hand_written_probe_is_answered_but_its_code_is_never_measured(source):
    """The basic allocator cannot work at -O0."""
    (source / "one.c").write_text("int main(void) {}\n")
    build = shell('test -z "$($CC one.c -o probe 2>&1)"', "./probe", "$CC -DX one.c -o app")
    with pytest.raises(OptbenchError, match=r"(?s)not as this variant.*Add -O2"):
        experiment(source, build, variants={"base": {"flags": BASIC}})


def test_a_library_that_came_with_the_sources_is_used_with_a_warning(source, capsys):
    run(CLANGS[0].cc, "-shared", "-fPIC", "lib/first.c", "lib/second.c", "-olibw.so", cwd=source)
    assert count(experiment(source, shell("$CC -O2 main.c report.c -L. -lw -o app"))) < 100
    assert "libw.so came with the sources" in capsys.readouterr().err


def test_nothing_in_the_copy_leads_back_to_the_users_files(source, tmp_path):
    (tmp_path / "beside").mkdir()
    (tmp_path / "beside" / "file").write_text("theirs")
    for name, target in {"in": source / "lib", "out": "../beside", "up": "..", "self": "."}.items():
        (source / name).symlink_to(target)
    for name in ("optbench-out/builds/.optbench", "old/meson-private", ".git"):
        (source / name).mkdir(parents=True)
    os.mkfifo(source / "pipe")
    copy = tmp_path / "copy"
    copy.mkdir()
    tree.copy(tree.entries(source), copy)
    assert all(path.resolve().is_relative_to(copy) for path in copy.rglob("*"))
    assert (copy / "out/file").read_text() == "theirs"
    assert (copy / "self/in/first.c").stat().st_mtime == (source / "lib/first.c").stat().st_mtime
    assert not {"optbench-out", "old", ".git", "up", "pipe"} & set(os.listdir(copy))  # noqa: PTH208


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"build": "make"}, "build: needs to be a list"),
        ({"build": [[]]}, "at least 1 item"),
        ({"build": ["make -j2"]}, "a string of its own"),
        ({"build": ["./gone"]}, "needs ./gone"),
        ({"build": ["true"]}, "made no executable app"),
        ({"build": shell("echo > app", "chmod +x app")}, "app is a script"),
        ({"build": None}, "has no CMakeLists.txt.*build = "),
        ({"cmake_options": ["-DA=1"]}, "`build` replaces CMake"),
        ({"commands": [{"target": "app"}]}, "Give its `executable`"),
        ({"commands": [{"executable": "../app"}]}, "within the build"),
    ],
)
def test_bad_builds_are_refused(source, keys, words):
    suite = {"kind": "commands", "source": source, "build": MAKE}
    suite |= {"commands": [{"executable": "app"}], **keys}
    suite = {key: value for key, value in suite.items() if value is not None}
    with pytest.raises(UsageError, match=words):
        run_here(source.parent, suite=suite, variants={"base": {}})
