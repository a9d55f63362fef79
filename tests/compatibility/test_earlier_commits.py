"""What earlier commits wrote, and what their manuals showed, keeps working.

Each folder in `stored/` is named after a commit, and must not be changed:

- `out/` is what that commit's `optbench run` made of `project/`, without its builds and report, and
  with the folder, host and kernel renamed. The policy was `manual/tutorial.py`.
- `compared.csv` and `explained.json` are what its `compare` and `explain` said of that.
- `manual/` has the examples of its docs, and `benchmark_configs/` its ready configs.
"""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from build_kit import CLANGS, run

import compiler_opt
from compiler_opt.cli.main import main
from compiler_opt.experiment.config import read_config
from compiler_opt.suites.chromium.descriptions import read_description

STORED = Path(__file__).with_name("stored")
each_commit = pytest.mark.parametrize("commit", ["4dc9126", "099002a"])
MY_TESTS = "#include <gtest/gtest.h>\nTEST(Parser, Works) {}\nTEST(Lexer, Fails) { FAIL(); }\n"


def each_file(pattern):
    paths = sorted(STORED.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


def project_of(commit, folder):
    shutil.copytree(STORED / "project", folder, dirs_exist_ok=True)
    shutil.copytree(STORED / commit / "out", folder / "out")
    shutil.copy(STORED / commit / "manual" / "tutorial.py", folder / "policy.py")
    return folder / "out"


def within(new, old):
    """Cuts `new` down to the keys that `old` has, since a later optbench may add some."""
    if isinstance(old, dict):
        return {key: within(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [within(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.quick
@each_file("*/out/**/*.json")
def test_a_result_is_loaded_whole(path):
    stored, frame = json.loads(path.read_text()), compiler_opt.load(path)
    assert frame.attrs == {"context": stored["context"], "failures": [], "warnings": []}
    rows = pd.DataFrame(stored["benchmarks"]).rename(columns={"real_time": "time"})
    for key in rows.columns.difference(["time_unit", "time_iterations", "busy_sibling"]):
        assert list(frame[key]) == list(rows[key]), key


@pytest.mark.quick
@each_commit
def test_a_run_is_compared_and_explained_as_its_commit_did(commit, tmp_path, capsys):
    out = project_of(commit, tmp_path)
    then = pd.read_csv(STORED / commit / "compared.csv", keep_default_na=False)
    now = compiler_opt.compare(out / "base.json", out / "exp.json")
    pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False, rtol=1e-9)

    explained = json.loads((STORED / commit / "explained.json").read_text())
    assert within(compiler_opt.explain(out, "fft", listings=0).data, explained) == explained
    assert main(["compare", str(out), "--format=html"]) == 0
    assert "+506" in capsys.readouterr().out  # The spills of `mix`, from the block counts.


@pytest.mark.quick
@pytest.mark.parametrize(
    ("changed", "calls", "total", "verdict"),
    [
        ({}, 1, None, "worse"),  # Only the allocator differs.
        ({"flags": ["-mllvm", "-regalloc=basic"]}, 1, None, "worse"),
        ({"flags": ["-DBUFFER=100"]}, 0, None, "worse"),
        ({"flags": ["-DBUFFER=100"]}, 1, None, "inconclusive"),
        ({"flags": ["-DBUFFER=100"]}, 1, 0, "worse"),
        ({"flags": ["-DBUFFER=100"]}, 1, -9000, "inconclusive"),
        ({"compiler": {"sha256": "another"}}, 1, None, "inconclusive"),
        ({"inliner": {"mode": "served"}}, 1, None, "inconclusive"),
        ({"run": "a later one, which may have had other sources"}, 1, None, "inconclusive"),
    ],
)
def test_counts_keep_a_verdict_only_if_libraries_did_the_same(
    tmp_path, changed, calls, total, verdict
):
    """`total` is how much more the libraries executed in `exp`, if that was counted."""
    paths = [project_of("099002a", tmp_path) / "base.json", tmp_path / "out" / "exp.json"]
    for is_exp, path in enumerate(paths):
        result = json.loads(path.read_text())
        result["context"]["optbench"] |= changed if is_exp else {}
        for row in result["benchmarks"]:
            row["external_calls"] = calls
            if total is not None:
                row["total_instructions"] = row["instructions"] + 10_000 + is_exp * total
        path.write_text(json.dumps(result))
    row = compiler_opt.compare(*paths).set_index("counter").loc["instructions"]
    assert (row["base"], row["exp"], row["verdict"]) == (5135, 5355, verdict)
    assert ("libraries" in row["reason"]) == (verdict == "inconclusive")


@pytest.mark.quick
def test_static_counts_are_read_from_the_table_noted(tmp_path):
    why = compiler_opt.explain(project_of("099002a", tmp_path), "fft", counters=["static_spills"])
    top = why.functions.loc[0]
    assert (top["function"], top["file"], top["base"], top["exp"]) == ("mix", "mix.c", 25, 36)


@pytest.mark.parametrize(("commit", "last"), [("4dc9126", 1), ("099002a", 2)])
def test_a_new_run_continues_the_history(commit, last, tmp_path, capsys):
    out = project_of(commit, tmp_path)
    for path in out.rglob("*.json"):  # As if that commit had run here.
        path.write_text(path.read_text().replace("/src/project", str(tmp_path)))
    kept = {path: path.read_bytes() for path in out.glob("history/*/*")}
    for name in ("base", "exp"):
        kept[out / "history" / name / f"{last}.json"] = (out / f"{name}.json").read_bytes()

    results = compiler_opt.run(tmp_path / "experiment.toml", out)
    assert {path: path.read_bytes() for path in kept} == kept
    said = [line for line in capsys.readouterr().err.splitlines() if f"its run {last}" in line]
    for name, line in zip(results, said, strict=True):
        latest = out / "history" / name / f"{last + 1}.json"
        assert latest.read_bytes() == (out / f"{name}.json").read_bytes()
        changes = line.partition(f"{name}/{last}.json")[2]
        assert "settings" in changes  # Those commits counted 100 iterations by default.
        assert not [word for word in ("flags", "suite", "model") if word in changes]
        then, now = (
            json.loads(text)["context"]["optbench"]["settings"]
            for text in (kept[latest.with_stem(str(last))], latest.read_bytes())
        )
        assert [key for key in then if then[key] != now.get(key, then[key])] == ["iterations"]
    policy = out / "history" / "exp" / f"{last + 1}.model.py"
    assert policy.read_bytes() == (tmp_path / "policy.py").read_bytes()
    totals = compiler_opt.explain(out, "fft", listings=0).totals.set_index("counter")
    assert totals.exp["spills"] == results["exp"]["spills"][0] > 0


@pytest.mark.quick
@each_file("[0-9]*/*/*.toml")
def test_a_config_is_read_as_it_was_written(path, tmp_path):
    if "[variants" not in (text := path.read_text()):  # It shows only a suite.
        (path := tmp_path / path.name).write_text(f"{text}[variants.base]\n")
    written, experiment = tomllib.loads(path.read_text()), read_config(path)
    assert experiment.counters == written.get("counters")
    assert experiment.suite.kind == written.get("suite", {"kind": "builtin"})["kind"]
    assert list(experiment.variants) == list(written["variants"])
    for name, variant in experiment.variants.items():
        assert variant.model_fields_set == written["variants"][name].keys()
        assert variant.flags == written["variants"][name].get("flags", [])


@pytest.mark.quick
@each_file("*/benchmark_configs/*.json")
def test_a_test_description_is_read_whole(path):
    assert json.loads(read_description(path).to_json()) == json.loads(path.read_text())


@each_commit
def test_the_python_of_the_manual_runs(commit, tmp_path):
    project_of(commit, tmp_path)
    policy = STORED / commit / "benchmark_configs" / "example_policy.py"
    shutil.copy(policy, tmp_path / "policy.py")
    (tmp_path / "build").mkdir()
    (tmp_path / "tests.cpp").write_text(MY_TESTS)
    run(CLANGS[0].cxx, "tests.cpp", "-lgtest_main", "-lgtest", "-o", "build/my_tests", cwd=tmp_path)
    examples = [path.read_text() for path in sorted((STORED / commit / "manual").glob("*.py"))]
    check = "print(list(results), set(times.name), set(rows.name), why.totals.exp[0] > 0)"
    printed = run(sys.executable, "-c", "\n".join([*examples, check]), cwd=tmp_path)
    assert printed.splitlines()[-1] == "['base', 'exp'] {'Parser.Works'} {'fft'} True"
