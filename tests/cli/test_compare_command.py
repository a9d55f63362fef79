import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from compare_kit import compare_in_words
from result_fixtures import EXACT, failure, measured, saved

import compiler_opt
from compiler_opt.cli.main import main
from compiler_opt.report.records import csv_lines
from compiler_opt.report.samples import report_failures
from compiler_opt.report.wording import WORDS
from compiler_opt.support import console

pytestmark = pytest.mark.quick


AWKWARD = ["=cmd()", "[red]a[/red]", "a\x1b[2Jb\nc", 'BM<a,"b">']


@pytest.fixture
def files(tmp_path):
    base = measured({name: [0] for name in AWKWARD} | {"old": [1], "broken": [1]})
    exp = measured({name: [2] for name in AWKWARD}, failures=[failure("broken", message="\x1b[H")])
    base.write(tmp_path / "base.json")
    exp.write(tmp_path / "exp.json")
    return [str(tmp_path / "base.json"), str(tmp_path / "exp.json")]


def test_json_is_strict_and_keeps_names(files, capsys):
    assert main(["compare", *files, "--format=json"]) == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert [row["name"] for row in report["rows"]] == AWKWARD
    assert report["rows"][0] == {
        **{"executable": "bench", "name": "=cmd()", "counter": "loads", "base": 0, "exp": 2},
        **{"change": None, "ci_low": None, "ci_high": None, "verdict": "worse", "reason": ""},
    }
    assert report["summary"][0]["change"] is None
    assert report["failures"][0]["possible_miscompile"] is True


def test_csv_keeps_text_as_text_and_tells_of_failures(files, capsys):
    assert main(["compare", *files, "--format=csv"]) == 0
    output = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(output.out)))
    assert [row["name"] for row in rows] == ["'=cmd()", AWKWARD[1], r"a\x1b[2Jb\nc", AWKWARD[3]]
    assert (rows[0]["exp"], rows[0]["change"]) == ("2.0", "")
    assert "1 possible miscompile, 1 case on one side only" in output.err


def test_the_table_has_failures_first_and_the_headline_last_and_has_no_escape_codes(files, capsys):
    assert main(["compare", *files]) == 0
    text = capsys.readouterr().out
    assert text.startswith("POSSIBLE MISCOMPILE")
    assert "\x1b" not in text
    assert "[red]a[/red]" in text
    assert "Only in base\n  old in bench" in text
    assert text.split("\n\n")[-1].startswith("Against base, exp executes more loads")


def test_output_goes_to_a_file_but_never_over_an_input(files, tmp_path, capsys):
    assert main(["compare", *files, f"--output={tmp_path}/new/report.txt"]) == 0
    assert "geomean" in (tmp_path / "new/report.txt").read_text()
    assert main(["compare", *files, f"--output={files[1]}"]) == 2
    output = capsys.readouterr()
    assert output.out == ""
    assert "would overwrite" in output.err


def test_the_grid():
    def result(variant, **counters):
        made = measured({"BM_a": [1], "BM_b": [1]}, variant=variant)
        for name, values in counters.items():
            made.context["optbench"]["counters"][name] = EXACT
            for row, value in zip(made.benchmarks, values, strict=True):
                row[name] = value
        made.context["optbench"]["counters"]["STORES"] = EXACT | {"substitute": "stores"}
        return made

    base = result("greedy", spills=[0, 10], STORES=[100, 1e6])
    exp = result("basic", spills=[4, 25], STORES=[99, 1e6 + 1])
    assert compare_in_words(base, exp).text("table").splitlines()[:-4] == [
        "bench",
        "loads   spills    STORES  case",
        "    =     0->4    -1.00%  BM_a",
        "    =    +150%   +<0.01%  BM_b",
        "",
        "= is unchanged, ? inconclusive. For values: optbench compare --counters=NAME",
        "",
        "loads, spills: exact engine, loop region",
        "STORES: exact engine, loop region, event missing, so 'stores' was counted",
        "  instead",
        "spills: the geomean leaves out 1 case with a zero",
        "",
        "Change from base 'greedy' to exp 'basic', 2 cases",
        "counter  geomean  verdict  totals  better  worse",
        "loads         0%  same         0%       0      0",
        "spills     +150%  worse     +190%       0      2",
        "STORES    -0.50%  better       0%       1      1",
    ]


def test_a_long_table_has_the_largest_changes_each_way_unless_all_are_asked_for(tmp_path, capsys):
    names = [f"BM_{'long' * 40}/{size}" for size in range(200)]
    lost = [failure(f"lost{at}") for at in range(30)]
    measured({name: [1000] for name in names}).write(tmp_path / "base")
    after = {name: [997 + size] for size, name in enumerate(names)}
    measured(after, failures=lost).write(tmp_path / "exp")

    def shown(*flags):
        assert main(["compare", f"{tmp_path}/base", f"{tmp_path}/exp", *flags]) == 0
        text = capsys.readouterr().out
        return text, [names.index(name) for name in re.findall(r"BM_\S+$", text, re.MULTILINE)]

    text, cases = shown()
    assert cases == [*range(199, 182, -1), 2, 1, 0]
    assert "These 20 of 200 cases changed most" in text
    assert text.count("SIGSEGV") == 10 and "and 20 more" in text
    text, cases = shown("--details")
    assert (cases, text.count("SIGSEGV")) == (list(range(200)), 30)


@pytest.mark.parametrize("counters", [["loads"], ["loads", "stores", "spills"]])
def test_many_cases_that_did_not_change_take_one_line(counters):
    side = measured({(f"program{at}", "main"): [1] for at in range(50)})
    side.context["optbench"]["counters"] = dict.fromkeys(counters, EXACT)
    for row in side.benchmarks:
        row.update(dict.fromkeys(counters, 1))
    assert compare_in_words(side, side).text("table").startswith("None of the 50 cases changed.")


def test_a_large_ratio_has_no_exponent():
    text = compare_in_words(measured({"a": [1]}), measured({"a": [1234]})).text("table")
    assert "1,234x" in text and "e+" not in text


def test_csv_is_what_the_csv_module_would_write():
    chance = np.random.default_rng(1)
    numbers = chance.normal(size=3000) * 10.0 ** chance.integers(-20, 20, 3000)
    numbers[:7] = 0, -0.0, 1e-4, 1e15, 1e16, np.inf, np.nan
    names = [*AWKWARD[1::2], "", " a"] * 750
    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows(zip(names, numbers.tolist(), strict=True))
    assert csv_lines([names, numbers.tolist()], undefined="nan") == expected.getvalue()
    assert csv_lines([[], []], undefined="") == ""


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown", "html"])
def test_outputs_that_differ_lead_the_headline_and_fail_the_gate(tmp_path, capsys, form):
    digests = {"base": {"a": "1", "b": "2", "c": "3"}, "exp": {"a": "1", "b": "4", "d": "5"}}
    for side, outputs in digests.items():
        cases = dict.fromkeys("abcd", (1,))
        measured(cases, executables={"bench": {"outputs": outputs}}).write(tmp_path / side)
    flags = [f"--format={form}", "--fail_above=0"]
    assert main(["compare", f"{tmp_path}/base", f"{tmp_path}/exp", *flags]) == 1
    output = capsys.readouterr()
    said = output.err if form == "csv" else output.out
    assert "outputs differ in b, which may be a miscompile" in said
    assert "computes something else" in said
    assert "b in bench: its output differs" in output.err


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown", "html"])
def test_the_output_grows_with_the_values_and_not_with_cases_times_counters(tmp_path, capsys, form):
    def size(cases):
        rows = ({"name": f"case{at}", f"c{at // 20}": 1} for at in range(cases))
        path = str(saved(tmp_path / "result.json", *rows))
        assert main(["compare", path, path, f"--format={form}"]) == 0
        return len(capsys.readouterr().out)

    assert size(2000) < 4.2 * size(500)


def test_no_text_on_stderr_steers_the_terminal_or_forges_a_line(capsys):
    text = "a\x1b[31mb\nforged"
    assert report_failures([measured({}, failures=[failure(text) | {"output": text}])]) == 1
    console.warn(text)
    assert main(["compare", text, text]) == 2
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == r"crashed: bench a\x1b[31mb\nforged: 'SIGSEGV'"
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)


def test_every_remark_has_its_words():
    sources = Path(compiler_opt.__file__).parent.rglob("*.py")
    kinds = {kind for path in sources for kind in re.findall(r'remark\("(\w+)"', path.read_text())}
    assert len(kinds) > 20
    assert kinds - {"method"} <= WORDS.keys()
