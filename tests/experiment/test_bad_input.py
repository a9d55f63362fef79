"""Bad input is refused before anything is compiled, by name and with a way out."""

import pytest
from experiment_kit import needs_exact, take_compiled, write_config, write_project

from compiler_opt.cli.main import main

CASES = {
    "counter": ({"counters": ["instrucions"]}, "instrucions", "Did you mean 'instructions'"),
    "event": ({"counters": ["page-falts"]}, "page-falts", "Did you mean 'page-faults'"),
    "empty counter": ({"counters": [" "]}, "counter ''", "A counter is one of"),
    "counter with NUL": ({"counters": ["cs\0x"]}, "counters", "NUL"),
    "engine": ({"engine": "exakt"}, "exakt", "Did you mean 'exact'"),
    "engine's counter": ({"engine": "exact", "counters": ["cycles"]}, "cycles", "counts only"),
    "key": ({"repetitons": 3}, "repetitons", "Did you mean 'repetitions'"),
    "variant key": ({"variants": {"a": {"flag": []}}}, "variants.a", "Did you mean 'flags'"),
    "kind": ({"suite": {"kind": "cmak"}}, "cmak", "Did you mean 'cmake'"),
    "source": ({"suite": {"kind": "cmake", "source": "nowhere"}}, "nowhere", "top folder"),
    "source with NUL": ({"suite": {"kind": "cmake", "source": "a\0b"}}, "source", "NUL"),
    "not the suite": (
        {"suite": {"kind": "llvm-test-suite", "source": "src"}},
        "MicroBenchmarks",
        "checkout",
    ),
    "target": (
        {"suite": {"kind": "cmake", "source": "src", "targets": ["ap"]}},
        "'ap'",
        "Did you mean 'app'",
    ),
    "compiler option": (
        {
            "suite": {
                "kind": "cmake",
                "source": "src",
                "cmake_options": ["-DCMAKE_C_COMPILER:PATH=x"],
            }
        },
        "CMAKE_C_COMPILER",
        "`compiler`",
    ),
    "compiler": ({"variants": {"a": {"compiler": "clang-99"}}}, "clang-99", "Installed here"),
    "flag": (
        {"variants": {"a": {}, "b": {"flags": ["-fno-inlne"]}}},
        "-fno-inlne",
        "-fno-inline",
    ),
    "backend flag": (
        {"variants": {"a": {}, "b": {"flags": ["-mllvm", "-regalloc=basik"]}}},
        "-regalloc=basik",
        "rejects",
    ),
    "two words": ({"variants": {"a": {"flags": ["-mllvm -x"]}}}, "-mllvm -x", "each word"),
    "filter": ({"filter": "BM_("}, "BM_(", "not a regular expression"),
    "no model": ({"variants": {"a": {"advisor": "release"}}}, "needs a model", "build LLVM"),
    "model": ({"variants": {"a": {"advisor": "release", "model": "no.py"}}}, "no.py", "model"),
}


def refusal(folder, capsys, table) -> str:
    usual = {"suite": write_project(folder / "src"), "variants": {"a": {}}}
    config = write_config(folder, **usual | table)
    assert main(["run", str(config), f"--output_dir={folder}/out"]) == 2
    said = capsys.readouterr()
    assert not said.out
    return said.err


@needs_exact
@pytest.mark.parametrize(("table", "name", "advice"), CASES.values(), ids=CASES)
def test_refused_before_compiling(tmp_path, capsys, table, name, advice):
    said = refusal(tmp_path, capsys, table)
    assert name in said
    assert advice in said
    assert take_compiled(tmp_path) == {}


def test_a_filter_that_matches_nothing(tmp_path, capsys):
    said = refusal(tmp_path, capsys, {"counters": ["time"], "filter": "appp"})
    assert "'appp' matches none" in said
    assert "Did you mean 'app'" in said


def test_a_missing_config_and_an_output_that_is_a_file(tmp_path, capsys):
    assert main(["run", f"{tmp_path}/none.toml"]) == 2
    assert "none.toml" in capsys.readouterr().err
    (tmp_path / "file").touch()
    assert main(["run", f"--output_dir={tmp_path}/file"]) == 2
    assert "not a writable folder" in capsys.readouterr().err
