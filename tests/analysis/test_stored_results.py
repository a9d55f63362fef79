"""What users have stored keeps opening. `stored/` has two cases of a real run of each release."""

import json
import shutil
from pathlib import Path

import pytest

import compiler_opt
from compiler_opt.cli.main import main

STORED = Path(__file__).with_name("stored") / "0.1.0"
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
