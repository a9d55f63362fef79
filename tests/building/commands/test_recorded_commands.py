"""The launcher's record of a command says what each word is, and repeats to the same bytes."""

import os

import pytest
from build_kit import CLANGS, run

from compiler_opt.building.commands.record import recorded_command, recorded_compiles
from compiler_opt.building.commands.repeating import jobs_of, repeat
from compiler_opt.building.commands.search import input_with
from compiler_opt.errors import OptbenchError
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.toolchain.arguments import Role
from compiler_opt.toolchain.installed import backend_flags, find_toolchain, grouped
from compiler_opt.toolchain.launcher import write_launcher

CLANG = CLANGS[0]
MAIN = "int work(int);\nint main(int count, char** words) { return work(count) != 7; }"
WORK = "int work(int x) { return x * 7; }"


def builder(build, *flags, toolchain=CLANG, instrument=False):
    """Gives a function that runs one command of that build, and returns its record."""
    (build / MARKER).mkdir()
    (build / "main.c").write_text(MAIN)
    (build / "work.c").write_text(WORK)
    launcher = write_launcher(build / MARKER, toolchain, flags, instrument=instrument)

    def make(output, *words):
        run(*launcher, toolchain.cc, *words, "-o", output, cwd=build)
        return recorded_command(build, build / output)

    return make


def values(command, role):
    return [value for each in command.arguments if each.role is role for value in each.values]


def test_a_compile_has_the_variants_flags_once_and_each_word_its_role(tmp_path):
    make = builder(tmp_path, "-mllvm", "-regalloc=basic", "-std=c11", "-std=c++20")
    (tmp_path / "first.c").write_text("")
    odd = os.fsdecode(b'-DODD="\xe9 \\\\\t\'"')
    (tmp_path / "more").write_text("-O2 -MD -MFwork.d -MT main.c")
    command = make("work.o", "@more", odd, "-c", "work.c", "-include", "first.c", "-ftime-trace")
    assert (command.kind, command.source) == ("compile", "work.c")
    assert values(command, Role.SOURCE) == ["work.c"]
    assert values(command, Role.LLVM) == ["-regalloc=basic"]
    assert values(command, Role.DEPENDENCIES) == ["work.d", "main.c"]
    assert odd in command.words
    assert [word for word in command.words if word.startswith("-std")] == ["-std=c11"]

    (tmp_path / "work.d").unlink()
    repeat(command.without(Role.SIDE_OUTPUT), tmp_path / "again.o", {})
    assert (tmp_path / "again.o").read_bytes() == command.output.read_bytes()
    assert [file.name for file in tmp_path.glob("again*")] == ["again.o"]
    assert not (tmp_path / "work.d").exists()
    assert recorded_compiles(tmp_path) == [command]


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_link_knows_its_inputs_and_takes_another_object(tmp_path, compiler):
    toolchain = CLANG if compiler == "clang" else find_toolchain("gcc")
    make = builder(tmp_path, "-O2", toolchain=toolchain)
    main, work = make("main.o", "-c", "main.c"), make("work.o", "-c", "-fPIC", "work.c")
    make("libwork.so", "-shared", "work.o")
    run("ar", "rc", "libwork.a", "work.o", cwd=tmp_path)
    # These two would stop a compile early, and name a language, if they were not the linker's.
    words = ["-Xlinker", "-E", "-Wl,-x,-Map,app.map", "-L", ".", "-Wl,-Bstatic", "-lwork"]
    link = make("an app", "-Wl,main.o", *words, "-Wl,-Bdynamic")
    assert (link.kind, link.writes_map, link.has_linker_script) == ("link", True, False)
    inputs = [input_with(link, each.output) for each in (main, work)]
    assert inputs == ["main.o", "./libwork.a"]
    assert "an app" in jobs_of(link)[-1]

    before = (tmp_path / "app.map").read_bytes()
    repeat(main.plus("-Dwork=other"), tmp_path / "main2.o", {})
    repeat(work.plus("-Dwork=other"), tmp_path / "work2.o", {})
    for input, name in zip(inputs, ("main2.o", "work2.o"), strict=True):
        link = link.with_object(input, tmp_path / name)
    repeat(link, tmp_path / "mixed", {})
    run(tmp_path / "mixed")
    symbols = run("nm", tmp_path / "mixed").split()
    assert "other" in symbols and "work" not in symbols
    assert (tmp_path / "app.map").read_bytes() == before


@pytest.mark.parametrize("instrument", [False, True])
def test_a_thinlto_back_end_is_a_compile_that_repeats(tmp_path, monkeypatch, instrument):
    monkeypatch.setenv("OPTBENCH_COMPILE_CACHE", str(tmp_path / "cache"))
    make = builder(tmp_path, "-O2", instrument=instrument)
    run(CLANG.cc, "-O2", "-flto=thin", "-c", "main.c", "work.c", cwd=tmp_path)
    index_only = ["-flto=thin", "-fuse-ld=lld", "-Wl,--thinlto-index-only"]
    run(CLANG.cc, *index_only, "main.o", "work.o", cwd=tmp_path)
    words = ["-c", "-x", "ir", "main.o", "-fthinlto-index=main.o.thinlto.bc"]
    command = make("native.o", *words)
    assert (command.kind, command.source) == ("compile", "main.o")
    assert values(command, Role.LANGUAGE) == ["ir"]
    assert values(command, Role.THINLTO_INDEX) == ["main.o.thinlto.bc"]
    assert "work" not in run("nm", "--undefined-only", command.output)  # It was imported.

    repeat(command, tmp_path / "again.o", {})
    assert (tmp_path / "again.o").read_bytes() == command.output.read_bytes()
    run(CLANG.cc, "-O2", *words, "-o", "by_hand.o", cwd=tmp_path)
    assert ((tmp_path / "by_hand.o").read_bytes() == command.output.read_bytes()) != instrument


def test_a_damaged_record_is_refused_and_a_command_that_fails_leaves_none(tmp_path):
    make = builder(tmp_path)
    assert make("work.o", "-c", "work.c")
    (record,) = (tmp_path / MARKER).rglob("work.o.json")
    os.truncate(record, 100)
    with pytest.raises(OptbenchError, match=r"is damaged.*--fresh"):
        recorded_compiles(tmp_path)
    with pytest.raises(AssertionError, match="missing"):
        make("work.o", "-c", "missing.c")
    assert recorded_command(tmp_path, tmp_path / "work.o") is None


def test_a_users_flags_are_read_by_the_same_table():
    groups = [["-include", "a.h"], ["-Xclang", "-mllvm"], ["-Xclang", "-a"], ["--new", "value"]]
    groups += [["-Wl,-mllvm"], ["-Wl,-b"], ["-mllvm=-c"], ["-Wl,-S,-mllvm,-d"], ["-mllvm", "-e"]]
    flags = [word for group in groups for word in group]
    assert grouped(flags) == groups
    assert backend_flags(flags) == [word for name in "abcde" for word in ("-mllvm", f"-{name}")]
