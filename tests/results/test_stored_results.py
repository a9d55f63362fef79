"""What users have stored keeps opening. `stored/` has two cases of a real run of each release."""

import json
import re
import shutil
from pathlib import Path

import pytest

import compiler_opt
from compiler_opt.cli.main import main
from compiler_opt.results.read import read_table

pytestmark = pytest.mark.quick


STORED = Path(__file__).with_name("stored") / "0.1.0"
RUN = STORED.with_name("0.1.0-run")  # With its block counts, and without its builds.
BASE, EXP = STORED / "base.json", STORED / "exp.json"


def test_every_sample_is_loaded():
    rows = json.loads(BASE.read_text())["benchmarks"]
    frame = compiler_opt.load(BASE)
    assert list(frame["time"]) == [row["real_time"] for row in rows]
    for key in ("name", "pair", "instructions", "loads", "stores", "spills", "reloads"):
        assert list(frame[key].dropna()) == [row[key] for row in rows if key in row]
    assert not frame.attrs["warnings"]


def test_the_verdicts_are_those_of_the_release():
    rows = compiler_opt.compare(BASE, EXP).set_index(["name", "counter"])
    assert rows.change["chacha20", "instructions"] == pytest.approx(-0.0549, abs=1e-4)
    assert rows.change["stencil", "spills"] == pytest.approx(0.0833, abs=1e-4)
    assert list(rows.verdict["chacha20"]) == ["better"] + ["worse"] * 5


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown", "html"])
def test_every_format_can_be_written(form, capsys):
    assert main(["compare", str(BASE), str(EXP), f"--format={form}"]) == 0
    assert "reloads" in capsys.readouterr().out


def test_explain_says_why_it_cannot(tmp_path, capsys):
    assert main(["explain", str(shutil.copytree(STORED, tmp_path / "out")), "stencil"]) == 2
    assert "an earlier optbench wrote it" in capsys.readouterr().err


def test_a_file_that_went_through_windows_gives_the_same(tmp_path):
    saved = tmp_path / "Größe (Kopie 2)" / "EXP.JSON"
    saved.parent.mkdir()
    saved.write_text(EXP.read_text() + "\n \n", encoding="utf-8-sig", newline="\r\n")
    assert compiler_opt.compare(BASE, saved).equals(compiler_opt.compare(BASE, EXP))


def test_a_run_folder_of_the_release_is_compared_reported_and_explained(tmp_path, capsys):
    folder = shutil.copytree(RUN, tmp_path / "out")
    files = [str(folder / "short.json"), str(folder / "long.json")]
    rows = compiler_opt.compare(*files).set_index("counter")
    assert list(rows.verdict) == ["worse", "worse", "same", "inconclusive", "same"]
    assert list(rows.loc["loads", ["base", "exp"]]) == [104, 304]
    (ranked,) = compiler_opt.explain(folder, "sum").data["counters"][1]["functions"]
    assert (ranked["function"], ranked["difference"]) == ("planted", 200)
    assert main(["compare", *files, "--format=html"]) == 0
    assert re.search(r"<td>100.0%</td><td>\+200</td>.*<td>planted", capsys.readouterr().out)


def test_the_traits_that_the_release_left_unsaid_are_filled_in():
    about = read_table(RUN / "long.json").about
    methods = map(about.method, ("loads", "time", "cpu_time", "code_size"))
    assert [(m.noisy, m.iterations, m.blind_to_prebuilt, m.definition) for m in methods] == [
        (False, 1, True, 1),
        (True, None, False, 1),
        (True, None, False, 1),
        (False, None, False, 1),
    ]


def test_a_result_from_before_a_correction_gets_no_verdict_on_that_counter(tmp_path, capsys):
    folder = shutil.copytree(RUN, tmp_path / "out")
    result = json.loads((folder / "long.json").read_text())
    result["context"]["optbench"]["counters"]["reloads"]["definition"] = 2
    result["context"]["optbench"]["executables"]["sum"]["block_table"] = 3
    for row in result["benchmarks"]:
        row["external_calls"] = 4
    (folder / "long.json").write_text(json.dumps(result))

    rows = compiler_opt.compare(folder / "short.json", folder / "long.json").set_index("counter")
    assert (rows.verdict["loads"], rows.verdict["reloads"]) == ("inconclusive", "inconclusive")
    assert rows.attrs["external_calls"] == []
    calls, reloads = rows.attrs["warnings"]
    assert "measure both sides again with total_instructions" in calls
    assert reloads.startswith("reloads: the counter's definition was corrected after base was")
    assert reloads.endswith("measure base again")
    (warning,) = compiler_opt.explain(folder, "sum").warnings
    assert "corrected after 'short' was stored" in warning
    assert main(["compare", f"{folder}/long.json", f"{folder}/short.json", "--fail_above=9"]) == 1
    assert "corrected after exp was stored" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"compiler": None}, "prebuilt"),
        ({"suite": {"kind": "wasm"}}, "wasm"),
        ({}, "could not use exact"),
        ({"settings": {"engine": "auto", "counters": ["time"]}}, "Run again with"),
        ({"settings": {"engine": "perf"}}, "Run again with"),
    ],
)
def test_explain_never_advises_the_run_that_was_just_made(tmp_path, capsys, change, advice):
    for path in RUN.glob("*.json"):
        result = json.loads(path.read_text())
        result["context"]["optbench"] |= {"counters": {"loads": {"engine": "perf"}}, **change}
        (tmp_path / path.name).write_text(json.dumps(result))
    assert main(["explain", str(tmp_path), "sum"]) == 2
    assert advice in capsys.readouterr().err
