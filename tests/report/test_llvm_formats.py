import json

import pytest
from result_fixtures import HOSTILE, failure, measured

from compiler_opt import compare, load
from compiler_opt.cli.main import main
from compiler_opt.results.private import digest
from compiler_opt.results.read import read_table


def stored(path, loads=10):
    cases = {("dir/bench", "BM_a/8"): [loads] * 3, ("dir/app", "app"): [7] * 3}
    cases |= {("bench", name): [1] * 3 for name in [*HOSTILE, "a :: b.test:c", "late"]}
    result = measured(cases, variant="exp", failures=[failure("late"), failure("no", "skipped")])
    result.context |= {"date": "2026-03-04T05:06:07+01:00", "host_name": "box"}
    for row in result.benchmarks:
        row.update(
            real_time=[2, 1, 9][row["pair"]], time_unit="ms", code_size=64, items_per_second=3
        )
    result.write(path)
    return path


def exported(path, format, *flags):
    output = path.with_suffix(f".{format}")
    assert main(["export", str(path), f"--format={format}", f"--output={output}", *flags]) == 0
    document = json.loads(output.read_text())
    tests = {test.pop("name"): test for test in document["tests"]}
    assert len(tests) == len(document["tests"])
    return document, tests


def test_lit_has_medians_in_seconds_and_no_values_of_failed_cases(tmp_path):
    _, tests = exported(stored(tmp_path / "a.json"), "lit")
    metrics = {"exec_time": 0.002, "loads": 10, "code_size": 64, "items_per_second": 3}
    assert tests["optbench :: dir/bench.test:BM_a/8"]["metrics"] == metrics
    assert tests["optbench :: dir/app.test"]["code"] == "PASS"
    assert tests["optbench :: bench.test:late"] == {"code": "FAIL", "output": "SIGSEGV"}
    assert tests["optbench :: bench.test:no"]["code"] == "UNSUPPORTED"


def test_an_export_compares_as_its_result_does(tmp_path):
    base, exp = stored(tmp_path / "a.json"), stored(tmp_path / "b.json", loads=11)
    exported(exp, "lit")
    direct = compare(base, exp, ["loads"]).query("name != 'late'").reset_index(drop=True)
    assert compare(base, exp.with_suffix(".lit"), ["loads"]).equals(direct)
    assert list(direct.verdict[:2]) == ["worse", "same"]


def test_lnt_gets_every_sample_and_only_metrics_of_its_schema(tmp_path):
    document, tests = exported(stored(tmp_path / "a.json"), "lnt")
    assert document["machine"] == {"name": f"{digest('box')[1:-1]}-exp"}
    assert document["run"]["llvm_project_revision"] == "20260304040607"
    assert tests["dir/app.test"] == {"execution_time": [0.002, 0.001, 0.009], "code_size": [64] * 3}
    assert tests["dir/app.test [loads]"] == {"execution_time": [7] * 3}
    assert tests["dir/app.test [items_per_second]"] == {"score": [3] * 3}
    assert tests["bench.test:late"] == {"execution_status": 1}
    document, _ = exported(tmp_path / "a.json", "lnt", "--machine=m", "--order=512")
    assert (document["machine"]["name"], document["run"]["llvm_project_revision"]) == ("m", "512")


def lit_file(path, size, code="PASS"):
    metrics = {"exec_time": 1.5, "size..text": size, "hash": "123e45", "regalloc.NumSpills": size}
    tests = [
        {"name": "test-suite :: Single/sort.test", "code": "PASS", "metrics": metrics},
        {
            "name": "test-suite :: Micro/m.test:BM_x<a::b>",
            "code": code,
            "metrics": {"exec_time": 4},
        },
        {"name": "test-suite :: Micro/m.test", "code": "PASS", "metrics": {"MicroBenchmarks": 1}},
    ]
    path.write_text(json.dumps({"__version__": [22, 0, 0], "elapsed": 3.0, "tests": tests}))
    return path


def test_lits_own_files_are_compared(tmp_path):
    base, exp = lit_file(tmp_path / "a", 100), lit_file(tmp_path / "b", 110, "NOEXE")
    frame = load(base)
    assert list(frame["name"]) == ["sort", "BM_x<a::b>", "m"]
    assert frame["time"][0] == 1.5e9
    assert "time unit" in frame.attrs["warnings"][0]
    rows = compare(base, exp)
    assert dict(zip(rows.counter, rows.verdict, strict=True)) == {
        "time": "inconclusive",
        "size..text": "worse",
        "regalloc.NumSpills": "worse",
    }
    assert [(row["name"], row["message"]) for row in rows.attrs["failures"]] == [
        ("BM_x<a::b>", "NOEXE")
    ]
    assert len(compare(base, exp, ["exec_time"])) == 1
    about = read_table(base).about
    methods = [about.method("time", name) for name in ("Single/sort", "Micro/m")]
    assert [(each.engine, each.region) for each in methods] == [("lit", "process"), ("lit", "loop")]


@pytest.mark.parametrize("tests", [3, [3], [{}], [{"name": "a", "metrics": {"exec_time": "x"}}]])
def test_a_wrong_shape_is_refused(tmp_path, capsys, tests):
    (path := tmp_path / "a.json").write_text(json.dumps({"tests": tests}))
    assert main(["export", str(path), "--format=lnt"]) == 2
    assert "not a valid result file" in capsys.readouterr().err


def test_an_export_never_replaces_its_result(tmp_path, capsys):
    path = stored(tmp_path / "a.json")
    assert main(["export", str(path), "--format=lit", f"--output={path}"]) == 2
    assert "would overwrite" in capsys.readouterr().err
