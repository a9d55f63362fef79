"""PGO for any project, against the same steps by hand."""

import os

import pytest
from experiment_kit import BASIC, command, needs_exact, read, run_here, supported_clangs

from compiler_opt.building import training
from compiler_opt.cli.main import main
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.experiment.config import Experiment, validated

pytestmark = needs_exact

PROGRAM = """#include <stdio.h>
volatile long sink;
__attribute__((noinline)) static void step(long i, long every) {
  if (i % every) sink += i; else for (int k = 0; k < 9; ++k) sink ^= sink / (k + 3);
}
int main(int argc, char** argv) {
  long every = 0;
  FILE* file = fopen(argv[1], "r");
  if (!file || fscanf(file, "%ld", &every) != 1) return 3;
  for (long i = 0; i < 5000; ++i) step(i, every);
}
"""
SAMPLED = "step:90000:5000\n 1: 5000\nmain:20000:1\n 1: 1\n 4: 5000 step:5000\n"
SIZE = {"counters": ["code_size"]}


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "the source"
    source.mkdir()
    (source / "app.c").write_text(PROGRAM)
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(app C)\nadd_executable(app app.c)\n"
    )
    (source / "rare").write_text("100")
    (source / "often").write_text("1")
    return source


def by_hand(source, *flags):
    output = source.parent / "by-hand"
    command(supported_clangs()[0].cc, "-O3", source / "app.c", "-o", output, *flags)
    return output


def raw_profile(source, input):
    raw = source.parent / f"{input}.profraw"
    program = by_hand(source, "-fprofile-generate")
    command(program, source / input, env={**os.environ, "LLVM_PROFILE_FILE": str(raw)})
    return raw


def trained_by_hand(source, input):
    profile = source.parent / f"{input}.profdata"
    tool = supported_clangs()[0].tool("llvm-profdata")
    command(tool, "merge", "-o", profile, raw_profile(source, input))
    return code(by_hand(source, f"-fprofile-use={profile}"))


def code(program):
    objcopy = supported_clangs()[0].tool("llvm-objcopy")
    command(objcopy, "-O", "binary", "--only-section=.text", program, f"{program}.text")
    return program.with_suffix(".text").read_bytes()


def own_build(source, file, **keys):
    run = {"executable": "app", "arguments": ["{source}/rare"]}
    build = ["{cc}", "-O3", str(file), "-o", "app"]
    return {"kind": "commands", "source": source, "build": build, "commands": [run], **keys}


def test_training_gives_the_code_that_it_gives_by_hand(source, tmp_path, monkeypatch):
    suite = {"kind": "cmake", "source": source, "targets": ["app"], "arguments": ["{source}/rare"]}
    suite["training"] = [{"target": "app", "arguments": ["{source}/input"]}]
    variants = {"base": {}, "basic": {"flags": BASIC}}
    trainings, train = [], training._train
    monkeypatch.setattr(training, "_train", lambda *a: trainings.append(a) or train(*a))

    def built(input):
        (source / "input").write_text((source / input).read_text())
        run_here(tmp_path, suite=suite, variants=variants, **SIZE)
        return code(tmp_path / "out/builds/base-plain/app")

    often, rare = trained_by_hand(source, "often"), trained_by_hand(source, "rare")
    assert len({often, rare, code(by_hand(source))}) == 3
    assert built("often") == often
    assert built("often") == often
    assert len(trainings) == 1  # For both variants, and both runs.
    assert built("rare") == rare

    (source / "input").write_text("no number")
    with pytest.raises(OptbenchError, match="A training command of app failed"):
        run_here(tmp_path, suite=suite, variants=variants, **SIZE)


def test_a_static_function_keeps_its_profile_in_another_copy_of_the_source(source, tmp_path):
    suite = own_build(source, "{source}/app.c", pgo=True)
    run_here(tmp_path, suite=suite, variants={"base": {}, "off": {"pgo": False}}, **SIZE)
    builds = tmp_path / "out/builds"
    assert code(builds / "base-plain/tree/app") == trained_by_hand(source, "rare")
    assert code(builds / "off-plain/tree/app") == code(by_hand(source))
    base, off = (read(tmp_path / f"out/{name}.json") for name in ("base", "off"))
    assert "profile_sha256" in base["context"]["optbench"]["executables"]["app"]
    assert "profile_sha256" not in off["context"]["optbench"]["executables"]["app"]


@pytest.mark.parametrize("is_cmake", [True, False])
def test_a_profile_of_the_users_folder_fits_its_copies(source, tmp_path, is_cmake):
    expected = trained_by_hand(source, "often")
    suite = own_build(source, "{source}/app.c", profile="often.profdata")
    variants = {"key": {}, "flag": {"pgo": False, "flags": ["-fprofile-use=often.profdata"]}}
    if is_cmake:
        del suite["build"]
        variants["key"]["source"] = source
    run_here(tmp_path, suite=suite, variants=variants, **SIZE)
    for name in variants:
        build = tmp_path / f"out/builds/{name}-plain"
        assert code(build / ("app" if is_cmake else "tree/app")) == expected


def test_a_profile_fits_a_copy_that_is_compiled_from_another_folder(source, tmp_path):
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(app C)\nfile(MAKE_DIRECTORY "
        "${CMAKE_BINARY_DIR}/inner)\nadd_custom_command(OUTPUT inner/app.o WORKING_DIRECTORY inner "
        'COMMAND sh -c [[$CC -O3 -c "$0" -o app.o]] ${CMAKE_SOURCE_DIR}/app.c VERBATIM)\n'
        "add_executable(app inner/app.o)\nset_target_properties(app PROPERTIES LINKER_LANGUAGE C)\n"
    )
    expected = trained_by_hand(source, "often")
    suite = own_build(source, "", profile="often.profdata")
    del suite["build"]
    run_here(tmp_path, suite=suite, variants={"base": {"source": source}}, **SIZE)
    assert code(tmp_path / "out/builds/base-plain/app") == expected


def trained_counts(source, function):
    """What llvm-profdata shows of the function, after a run that trains beside the source."""
    out = source.with_name("out")
    flags = ["--pgo", "--variant=base=", "--counters=code_size", f"--output_dir={out}"]
    assert main(["run", str(source), *flags]) == 0
    (profile,) = out.glob("builds/.optbench/profiles/*")
    tool = supported_clangs()[0].tool("llvm-profdata")
    return command(tool, "show", f"--function={function}", "--counts", profile).stdout


def test_training_loses_no_counts_of_threads(tmp_path):
    (tmp_path / "t.c").write_text(
        "#include <pthread.h>\nvolatile int n = 2000000;\n"
        "__attribute__((noinline)) int more(int i) { return i < n; }\n"
        "void* work(void* p) { for (int i = 1; more(i);) ++i; return p; }\n"
        "int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); work(0);"
        " return pthread_join(t, 0); }\n"
    )
    assert "[4000000]" in trained_counts(tmp_path / "t.c", "more")
    # On a busy machine the threads may never have run at once.
    (program,) = tmp_path.glob("out/builds/training-*/tree/t")
    listing = command("objdump", "--disassemble=more", program).stdout
    assert "lock" in listing or "ldadd" in listing


def test_tests_train_although_they_are_measured_in_forks(tmp_path):
    (tmp_path / "t.cc").write_text(
        '#include <gtest/gtest.h>\nextern "C" __attribute__((noinline)) void work(volatile int n)'
        " { while (n) n = n - 1; }\nTEST(A, B) { work(12345); }\nTEST(A, C) { work(0); }\n"
    )
    assert "[12345, " in trained_counts(tmp_path / "t.cc", "work")


def test_profiles_that_the_user_has(source, tmp_path, capsys):
    expected = trained_by_hand(source, "often")
    (tmp_path / "sampled.txt").write_text(SAMPLED)
    tool = supported_clangs()[0].tool("llvm-profdata")
    command(tool, "merge", "--sample", "-o", tmp_path / "sampled.bin", tmp_path / "sampled.txt")
    sampled = code(by_hand(source, f"-fprofile-sample-use={tmp_path / 'sampled.txt'}"))
    assert sampled != code(by_hand(source))
    variants = {
        "indexed": {},
        "raw": {"profile": "often.profraw"},
        "flag": {"pgo": False, "flags": ["-fprofile-use=often.profdata"]},
        "text": {"profile": "sampled.txt"},
        "binary": {"profile": "sampled.bin"},
    }
    suite = own_build(source, source / "app.c", profile="often.profdata")
    run_here(tmp_path, suite=suite, variants=variants, **SIZE)
    made = [code(tmp_path / f"out/builds/{name}-plain/tree/app") for name in variants]
    assert made == [expected] * 3 + [sampled] * 2
    assert "stale" not in capsys.readouterr().err

    edited = PROGRAM.replace("  if (i % every)", "  while (sink == 7) sink = i;\n  if (i % every)")
    (source / "app.c").write_text(edited)
    run_here(tmp_path, suite=suite, variants={"indexed": {}}, **SIZE)
    assert "stale for 'indexed': it does not fit step." in capsys.readouterr().err

    (source / "app.c").write_text("int main(int n, char** v) { return n > 5 ? *v[5] : 0; }\n")
    with pytest.raises(UsageError, match="fits none of the code"):
        run_here(tmp_path, suite=suite, variants={"indexed": {}}, **SIZE)


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        (SAMPLED.replace(" 1: 5000", " 7: 50000"), "samples do not fit 'base'"),
        ("main:90001:1\n 1: 1\n 3: step:90000\n  1: 5000\n", "samples do not fit 'base'"),
        ("elsewhere:90000:5000\n 1: 5000\n", "fits none of the code"),
    ],
    ids=["line", "call", "function"],
)
def test_a_sampled_profile_of_other_code_is_refused(source, tmp_path, profile, message):
    (tmp_path / "p").write_text(profile)
    suite = own_build(source, source / "app.c", profile="p")
    with pytest.raises(UsageError, match=message):
        run_here(tmp_path, suite=suite, variants={"base": {}}, **SIZE)


@pytest.mark.parametrize(
    ("content", "variant", "message"),
    [
        (None, {}, "is not a readable file"),
        (b"", {}, "has no counts|cannot use the profile"),
        (b"PERFILE2\0\1\2", {}, "cannot use the profile"),
        (b"\xfflprofi\x81 cut off", {}, "cannot use the profile"),
        (b":ir\nmain\n1\n1\n0\n", {}, "has no counts"),
        (b"", {"compiler": "gcc"}, "need clang, and 'base' has GCC"),
        (b"", {"flags": ["-fprofile-generate"]}, "also gets a profile"),
    ],
)
def test_what_cannot_work_is_refused_before_building(source, tmp_path, content, variant, message):
    if content is not None:
        (tmp_path / "p").write_bytes(content)
    suite = own_build(source, "app.c", profile="p")
    with pytest.raises(UsageError, match=message):
        run_here(tmp_path, suite=suite, variants={"base": variant}, **SIZE)
    assert not list(tmp_path.glob("out/builds/base-*"))


@pytest.mark.parametrize(
    ("suite", "variant", "message"),
    [
        ({"kind": "builtin", "pgo": True, "profile": "p"}, {}, "Keep one"),
        ({"kind": "builtin"}, {"pgo": True, "profile": "p"}, "variants.a: .* Keep one"),
        ({"kind": "wasm"}, {"pgo": True}, "a wasm suite has no `pgo`"),
    ],
)
def test_keys_that_do_not_go_together(suite, variant, message):
    with pytest.raises(UsageError, match=message):
        validated(Experiment, {"suite": suite, "variants": {"a": variant}}, "it")
