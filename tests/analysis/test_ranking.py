import csv
import io
import json
import random

import pytest
from result_fixtures import EXACT, HOSTILE, PERF, failure, measured

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.analysis.ranking import rank
from compiler_opt.cli.main import main


def ranks(**results):
    for name, result in results.items():
        result.context["optbench"]["variant"] = name
    base, *others = results.values()
    ranking = rank([compare_results(base, other) for other in others])
    return [(each.name, each.rank) for each in ranking.standings]


def exact(*values, **options):
    return measured({f"c{i}": [value] * 2 for i, value in enumerate(values)}, **options)


def run_folder(folder, loads, **ours):
    for name, value in loads.items():
        result = exact(value, 7, variant=name, variants=list(loads), **ours)
        result.context["date"] = "2026-01-01T00:00:00+00:00"
        result.write(folder / f"{name}.json")
    return folder


@pytest.fixture
def compare(capsys):
    def compare(*words, status=0):
        assert main(["compare", *map(str, words)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return compare


def test_best_first_and_equal_counts_tie():
    found = ranks(base=exact(100), slow=exact(120), fast=exact(90), twin=exact(100))
    assert found == [("fast", 1), ("base", 2), ("twin", 2), ("slow", 4)]


def test_higher_may_be_better():
    rates = {name: exact(n, counter="items_per_second") for n, name in enumerate("abc", 1)}
    assert ranks(**rates) == [("c", 1), ("b", 2), ("a", 3)]


def test_noise_ties_by_the_variants_own_comparison():
    """The baseline is so noisy that against it, all three intervals overlap."""
    chance = random.Random(1)

    def noisy(middle, spread):
        return measured({"c": [chance.gauss(middle, spread) for _ in range(20)]}, method=PERF)

    found = dict(ranks(base=noisy(200, 30), a=noisy(100, 1), b=noisy(100, 1), c=noisy(103, 1)))
    assert found == {"a": 1, "b": 1, "c": 3, "base": 4}


def test_counts_that_fall_to_zero_win():
    found = ranks(base=exact(50, 10), same=exact(50, 10), gone=exact(0, 10))
    assert found == [("gone", 1), ("base", 2), ("same", 2)]
    found = ranks(base=exact(0, 0), many=exact(9, 9), few=exact(1, 1))
    assert found == [("base", 1), ("few", 2), ("many", 3)]


def test_wrong_code_and_unlike_measurements_get_no_rank():
    found = ranks(
        base=exact(100, 100),
        wrong=exact(1, failures=[failure("c1", "wrong_output")]),
        unlike=exact(2, 2, method=EXACT | {"engine": "valgrind"}),
        fine=exact(101, 100),
    )
    assert found == [("base", 1), ("fine", 2), ("wrong", None), ("unlike", None)]


@pytest.mark.parametrize(
    ("counters", "deciding"),
    [("loads cost real_time", "time"), ("loads cost", "cost"), ("stores loads", "stores")],
)
def test_time_decides_else_cost_else_the_first(counters, deciding):
    result = exact(1, counter=counters.split()[0])
    for row in result.benchmarks:
        row.update(dict.fromkeys(counters.split(), 1.0), time_unit="ns")
    assert rank([compare_results(result, result)] * 2).counter == deciding


def test_a_folder_or_its_files_in_every_format(tmp_path, compare):
    run_folder(tmp_path, {"left over": 1, "x": 1})
    run_folder(tmp_path, {"old": 100, "a": 400, "b": 25, "c": 25})
    text = compare(tmp_path)
    assert text == compare(*(tmp_path / f"{name}.json" for name in ("old", "a", "b", "c")))
    assert compare(tmp_path / "old.json", "--format=table", tmp_path / "a.json")
    *_, ranks, headline = text.split("\n\n")
    assert headline.startswith("Of 4 variants, b and c are tied first by loads.")
    assert [line.split() for line in ranks.splitlines()[-5:-1]] == [
        ["1=", "-50.00%", "b"],
        ["1=", "-50.00%", "c"],
        ["3", "0%", "old", "(baseline)"],
        ["4", "+100%", "a"],
    ]
    document = json.loads(compare(tmp_path, "--format=json"))
    assert document["ranking"] == ["b", "c", "old", "a"]
    assert document["ranks"] == {"b": 1, "c": 1, "old": 3, "a": 4}
    assert {row["variant"]: row["exp"] for row in document["rows"] if row["name"] == "c0"} == {
        "a": 400,
        "b": 25,
        "c": 25,
    }
    assert len(list(csv.DictReader(io.StringIO(compare(tmp_path, "--format=csv"))))) == 6
    assert "| 4 | `a` | +100% |" in compare(tmp_path, "--format=markdown")
    said = compare(tmp_path, "--fail_above=5", status=1)
    assert ("a fails" in said, "b passes" in said) == (True, True)


def test_two_folders_are_named_with_their_compilers(tmp_path, compare):
    folders = [
        run_folder(
            tmp_path / name, {"exp": loads}, run=name, compiler={"version": f"clang {loads}"}
        )
        for name, loads in (("monday", 21), ("friday", 22))
    ]
    text = compare(*folders)
    assert "\nAgainst monday/exp, friday/exp executes" in text
    assert "monday/exp: built by clang 21" in text
    assert "friday/exp: built by clang 22" in text
    compilers = json.loads(compare(*folders, "--format=json"))["compilers"]
    assert compilers["friday/exp"] == {"version": "clang 22"}


def test_refusals(tmp_path, compare):
    assert "has no result of optbench" in compare(tmp_path, status=2)
    assert "Cannot read" in compare(tmp_path / "nothing", status=2)
    run_folder(tmp_path, {"a": 1})
    assert "comparing needs two" in compare(tmp_path, status=2)
    assert "named twice" in compare(tmp_path, tmp_path, status=2)
    run_folder(tmp_path, {"a": 1, "b": 2, "c": 3})
    assert "would overwrite" in compare(tmp_path, f"--output={tmp_path / 'c.json'}", status=2)


def test_names_stay_text(tmp_path, compare):
    paths = [tmp_path / f"{n}\x1b[2J\n{HOSTILE[0]}`.json" for n in range(3)]
    for value, path in enumerate(paths, 1):
        exact(value).write(path)
    for format in ("table", "markdown", "csv"):
        assert "\x1b" not in compare(*paths, f"--format={format}")
