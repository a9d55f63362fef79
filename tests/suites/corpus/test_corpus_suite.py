"""The corpus suite, with the real LLVM and SPIRV-Tools."""

import json
import shutil
import subprocess

import pytest
from build_kit import CLANGS, ROOT, run
from corpus_kit import optbench, write_files

from compiler_opt.api.commands import run_config
from compiler_opt.errors import UsageError
from compiler_opt.suites.corpus import corpus_inputs

CLANG = CLANGS[0]
SHIPPED = ROOT / "benchmark_configs" / "corpus.toml"
QUICK = "repetitions = 1\nmin_time = 0.000001\n"
UNOPTIMISED = 'cmake_options = ["-DCMAKE_CXX_FLAGS_RELEASE=-O0"]'
GOOD = "define i32 @one() {\n  ret i32 1\n}\n"
UNDOMINATED = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"
DEBUG_INFO = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'
STAGES = ("ParseIR", "VerifyIR", "GenerateCode")


def write_config(folder, suite="", variant="", top=QUICK):
    text = f'{top}[suite]\nkind = "corpus"\n{UNOPTIMISED}\n{suite}\n[variants.base]\n{variant}\n'
    return write_files(folder, {"corpus.toml": text}) / "corpus.toml"


def cases(result):
    return {row["name"] for row in json.loads(result.read_bytes())["benchmarks"]}


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """The output folder of the shipped config, run with fewer and shorter samples."""
    folder = write_files(
        tmp_path_factory.mktemp("shipped"), {"c.toml": QUICK + SHIPPED.read_text()}
    )
    results = run_config(folder / "c.toml", folder / "my out")
    assert [result.failures for result in results.values()] == [[], []]
    return folder / "my out"


def test_compare_pairs_every_stage_of_every_input(shipped):
    done = optbench("compare", "greedy.json", "basic.json", "--format=json", cwd=shipped)
    rows = json.loads(done.stdout)["rows"]
    kernels = {name for name in corpus_inputs.default(None, None) if name.endswith(".ll")}
    assert len(kernels) >= 12
    assert {row["name"] for row in rows} == {
        *(f"{stage}/{kernel}" for stage in STAGES for kernel in kernels),
        *(f"ValidateSpirv/{name}.spv" for name in ("lighting", "reduce", "transform")),
    }
    assert all(row["base"] > 0 and row["exp"] > 0 and row["verdict"] != "same" for row in rows)


@pytest.mark.parametrize(
    ("variant", "flags", "allocator"),
    [("greedy", [], "greedy"), ("basic", [], "basic"), ("basic", ["-regalloc=greedy"], "greedy")],
)
def test_alone_in_a_folder_it_uses_the_chosen_allocator(
    shipped, tmp_path, variant, flags, allocator
):
    shutil.copy(shipped / "builds" / f"{variant}-plain" / "corpus", tmp_path)
    argv = ["./corpus", "--benchmark_filter=GenerateCode/fft", "--benchmark_min_time=0.0001"]
    argv += ["--benchmark_format=json", "-debug-pass=Structure", *flags]
    done = subprocess.run(argv, cwd=tmp_path, env={}, capture_output=True, text=True, check=True)
    passes = {line.strip() for line in done.stderr.splitlines() if "Register Allocator" in line}
    assert passes == {f"{allocator.title()} Register Allocator"}

    # Its last iteration made as much code as llc does from the untouched input.
    write_files(tmp_path, {"fft.ll": corpus_inputs.default(None, None)["fft.ll"]})
    llc = [CLANG.tool("llc"), "-O2", "-relocation-model=pic", "-filetype=obj", "fft.ll"]
    run(*llc, f"-regalloc={allocator}", cwd=tmp_path)
    (row,) = json.loads(done.stdout)["benchmarks"]
    assert row["object_bytes"] == (tmp_path / "fft.o").stat().st_size


def test_an_option_that_llvm_does_not_know_is_refused(shipped):
    argv = [shipped / "builds/basic-plain/corpus", "-regaloc=greedy"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 2
    assert "regaloc" in done.stderr


@pytest.mark.slow
def test_a_users_bad_inputs_fail_with_the_librarys_own_words(tmp_path):
    shader = corpus_inputs.default(None, None)["reduce.spv"]
    swapped = b"".join(shader[at : at + 4][::-1] for at in range(0, len(shader), 4))
    folder = write_files(
        tmp_path / "my inputs",
        {
            "sub dir/good é.LL": GOOD.replace("\n", "\r\n"),
            "syntax.ll": "define i32 @f() {\n  retn i32 1 ; \x1b\n}\n",
            "undominated.ll": UNDOMINATED + DEBUG_INFO,
            "asm.ll": 'define void @f() {\n  call void asm "nonsense", ""()\n  ret void\n}\n',
            "target.ll": 'target triple = "nowhere"\n' + GOOD,
            "swapped.spv": swapped,
            "cut.spv": shader[:-4],
            "text.spv": "#version 450\n",
            "README.md": "No stage reads this.",
        },
    )
    run(CLANG.tool("llvm-as"), "-o", folder / "good.bc", input=GOOD)
    optbench("run", write_config(tmp_path, 'source = "my inputs"'), cwd=tmp_path, status=1)

    result = tmp_path / "optbench-out" / "base.json"
    failures = {row["name"]: row["message"] for row in json.loads(result.read_bytes())["failures"]}
    expected = {
        **{f"{stage}/syntax.ll": "syntax.ll:2:3: error: expected instruction" for stage in STAGES},
        **{f"{stage}/undominated.ll": "does not dominate all uses" for stage in STAGES[1:]},
        "GenerateCode/asm.ll": "mnemonic",
        "GenerateCode/target.ll": "No available targets",
        "ValidateSpirv/cut.spv": "Missing OpFunctionEnd",
        "ValidateSpirv/text.spv": "magic number",
    }
    assert failures.keys() == expected.keys()
    assert all(words in failures[name] for name, words in expected.items()), failures
    assert cases(result) == {
        *(f"{stage}/{name}" for stage in STAGES for name in ("sub dir/good é.LL", "good.bc")),
        *(f"{stage}/{name}" for stage in STAGES[:2] for name in ("asm.ll", "target.ll")),
        "ParseIR/undominated.ll",
        "ValidateSpirv/swapped.spv",
    }


def test_a_stage_without_its_library_is_left_out(tmp_path, capfd):
    # A compiler with no LLVM libraries beside it.
    for name, real in (("clang", CLANG.cc), ("clang++", CLANG.cxx)):
        write_files(tmp_path / "bin", {name: f'#!/bin/sh\nexec "{real}" "$@"\n'})
        (tmp_path / "bin" / name).chmod(0o755)
    shader = corpus_inputs.default(None, None)["reduce.spv"]
    write_files(tmp_path / "in", {"a.ll": GOOD, "b.spv": shader})
    variant = 'compiler = "bin/clang"\nflags = ["-O3"]'
    run_config(write_config(tmp_path, 'source = "in"', variant), tmp_path / "out")
    assert cases(tmp_path / "out" / "base.json") == {"ValidateSpirv/b.spv"}
    warnings = capfd.readouterr().err
    assert "leaving out LLVM's stages" in warnings
    assert "-O3 cannot change the stages" in warnings

    with pytest.raises(UsageError, match="no stage left"):
        run_config(
            write_config(tmp_path, 'source = "in"\nspirv_tools = "in"', variant), tmp_path / "out"
        )
    assert "leaving out SPIR-V's stage" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"suite": 'source = "gone"'}, "gone is not a folder"),
        ({"suite": 'source = "."'}, "no file that ends in .ll, .bc, .spv"),
        ({"top": 'counters = ["spills"]\n'}, "prebuilt libraries"),
        ({"variant": 'advisor = "release"\nmodel = "autogenerate"'}, "cannot time a served model"),
    ],
)
def test_what_would_mislead_is_refused(tmp_path, parts, message):
    with pytest.raises(UsageError, match=message):
        run_config(write_config(tmp_path, **parts), tmp_path / "out")
