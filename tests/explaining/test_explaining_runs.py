"""`optbench explain` on a real run."""

import contextlib
import json
import os
import platform
import re
import shlex
import shutil
import sqlite3
from fractions import Fraction

import pytest
from explain_kit import (
    FUNCTIONS,
    HOSTILE,
    PLANTED,
    PLANTED_LINE,
    ROUNDS,
    explain_command,
    run_planted,
)

import compiler_opt
from compiler_opt import explain
from compiler_opt.errors import UsageError
from compiler_opt.explaining import disassembly
from compiler_opt.explaining.explanation import explain_case

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the plant is x86-64")

CASES = ["BM_many", "BM_statics", "BM_inlining", "BM_unchanged", HOSTILE]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return run_planted(tmp_path_factory.mktemp("a b?é#%20"))


@pytest.fixture
def copy(out, tmp_path):
    """Without the builds."""
    return shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("builds"))


def planted(folder, case="BM_many", **options):
    return explain(folder, case, exp="planted", **options)


def ranking(explanation, counter):
    return next(each for each in explanation.data["counters"] if each["counter"] == counter)


def edit(path, change):
    result = json.loads(path.read_bytes())
    change(result)
    path.write_text(json.dumps(result))


@contextlib.contextmanager
def moved(path, destination):
    path.rename(destination)
    try:
        yield destination
    finally:
        destination.rename(path)


def test_a_spill_planted_in_one_function_of_hundreds_is_first(out):
    explanation = planted(out)
    assert explanation.data["base"] == {"variant": "zero", "iterations": 3}
    assert list(explanation.totals.counter) == ["instructions", "Spills", "reloads"]
    for each in explanation.data["counters"]:
        (first,) = each["functions"]
        assert (first["function"], first["share"]) == (f"many::step{PLANTED}(long)", 1)
        assert each["others"]["functions"] >= FUNCTIONS
    assert ROUNDS <= ranking(explanation, "Spills")["difference"] <= ROUNDS + 1


def test_the_first_block_is_the_planted_loop_and_not_the_hottest(out):
    pair = planted(out).data["listings"][0]["blocks"][0]
    assert pair["corresponding"]
    assert pair["difference"]["Spills"] == pair["difference"]["reloads"] == ROUNDS
    for side, marks in (("base", []), ("exp", ["reload", "spill"])):
        block = pair[side]
        assert (block["executions"], block["loops"]) == (ROUNDS, [block["label"]])
        assert block["instructions"][-1]["text"].endswith(f" {block['label']}")
        marked = [each for each in block["instructions"] if each["mark"]]
        assert sorted(each["mark"] for each in marked) == marks
    for each in marked:
        slot = r"\(%rsp\)$" if each["mark"] == "spill" else r"\(%rsp\), %"
        assert re.search(slot, each["text"])
    source = out.parent / "source" / "many.cpp"
    line = source.read_text().splitlines().index(f"  {PLANTED_LINE}") + 1
    expected = {"file": str(source), "line": line, "text": PLANTED_LINE}
    assert expected in [each["source"] for each in marked]


@pytest.mark.parametrize("case", CASES)
def test_listings_hold_the_counted_instructions_and_no_probe(out, case):
    for listing in planted(out, case, blocks=100).data["listings"]:
        assert not listing["problems"]
        for block in (pair[side] for pair in listing["blocks"] for side in ("base", "exp")):
            if block:
                assert len(block["instructions"]) == block["weights"]["instructions"]
                assert not any("%gs" in each["text"] for each in block["instructions"])
        for counter, total in listing["difference"].items():
            parts = [pair["difference"][counter] for pair in listing["blocks"]]
            assert sum(parts) == pytest.approx(total)


@pytest.mark.parametrize("top", [None, 0, 1])
@pytest.mark.parametrize("case", CASES)
def test_functions_sum_to_what_compare_reports(out, case, top):
    compared = compiler_opt.compare(out / "zero.json", out / "planted.json")
    compared = compared[compared.name == case].set_index("counter")
    functions = planted(out, case, top=top, listings=0).functions
    assert set(functions.counter) == {"instructions", "Spills", "reloads"}
    for counter, rows in functions.groupby("counter"):
        for side in ("base", "exp"):
            total = Fraction(int(rows[f"{side}_count"].sum()), 3)
            assert float(total) == pytest.approx(compared[side][counter], rel=1e-14)
        change = compared.exp[counter] - compared.base[counter]
        assert rows.difference.sum() == pytest.approx(change)
        assert rows.share.sum() == pytest.approx(1 if change else 0)


def test_a_weighted_sum_ranks_functions_and_blocks_with_one_set_of_weights(out):
    for variant, weight in (("zero", 2.3), ("planted", 7)):
        result = json.loads((out / f"{variant}.json").read_bytes())
        counters = result["context"]["optbench"]["counters"]
        weights = {"instructions": 1, "spills": weight}
        counters["cost"] = counters["instructions"] | {"weights": weights}
        for row in result["benchmarks"]:
            row["cost"] = row["instructions"] + weight * row["Spills"]
        (folder := out.with_name("weighted")).mkdir(exist_ok=True)
        (folder / f"{variant}.json").write_text(json.dumps(result))
        shutil.copy(out / f"{variant}.json.profiles", folder)
    data = planted(folder, base="zero").data
    functions = {each["counter"]: each["functions"][0]["difference"] for each in data["counters"]}
    for change in functions, data["listings"][0]["blocks"][0]["difference"]:
        assert change["cost"] == pytest.approx(change["instructions"] + 2.3 * change["Spills"])
        assert change["Spills"] >= ROUNDS
    assert "weigh cost differently" in data["warnings"][0]


def test_static_functions_of_one_name_stay_apart(out):
    spills = ranking(planted(out, "BM_statics"), "Spills")
    (row,) = spills["functions"]
    assert (row["function"], row["file"], row["only_in"]) == ("helper", "left.c #1", None)
    assert row["difference"] in (7, 8)


def test_an_inlined_function_is_on_one_side_only(out, capsys):
    rows = ranking(planted(out, "BM_inlining"), "instructions")["functions"]
    assert [(row["function"], row["only_in"]) for row in rows] == [("f", "base"), ("caller", None)]
    assert rows[0]["exp"] == 0 < rows[1]["difference"]
    assert "f  [inlining.c, only in zero]" in explain_command(
        capsys, out, "BM_inlining", "--exp=planted"
    )


def test_a_shared_library_and_hostile_names(out, capsys):
    (row,) = ranking(planted(out, HOSTILE), "Spills")["functions"]
    assert (row["function"], row["module"], row["only_in"]) == ("odd<b>[red]é", "libodd.so", None)
    text = explain_command(capsys, out, HOSTILE, "--exp=planted")
    assert "\b" not in text
    assert "[red]<b>&\\x08[2J é" in text
    assert "odd<b>[red]é  [shared.c, libodd.so]" in text
    assert 'add "-g"' in text


def test_the_command_that_a_run_of_three_variants_suggests_works(out, capsys):
    (command,) = re.findall("optbench explain (.*)", (out.parent / "said.txt").read_text("utf-8"))
    assert "zero -> planted" in explain_command(capsys, *shlex.split(command))


def test_the_table(out, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    text = explain_command(capsys, out, "BM_many", "--exp=planted", "--counters=spills")
    assert re.search(
        rf"100.0% +\+5[01] +0 +5[01]  many::step{PLANTED}\(long\)  \[many.cpp\]\n", text
    )
    assert re.search(r"zero: B\d runs 50 times, heads a loop +\| planted: B\d runs 50 times", text)
    assert re.search(r"> reload +movq +\S+\(%rsp\), %\w+ +:\d+\n", text)
    assert re.search(rf"many.cpp:\d+  {re.escape(PLANTED_LINE)}", text)
    assert max(map(len, text.splitlines())) == 100


def test_json_and_python_give_the_same_data(out, capsys):
    printed = explain_command(capsys, out, "BM_many", "--exp=planted", "--format=json")
    explanation = planted(out)
    assert json.loads(printed) == explanation.data
    assert (
        explain_case(out / "zero.json", out / "planted.json", "app", "BM_many") == explanation.data
    )
    instructions = explanation.instructions
    assert set(instructions[instructions.mark == "spill"].side) == {"exp"}
    assert len(instructions) == explanation.blocks.instructions.sum()


def test_counters_that_the_run_did_not_ask_for(out):
    totals = planted(out, counters=["stores", "Branches"], listings=0).totals
    assert list(totals.counter) == ["stores", "Branches"]
    assert totals.difference[0] >= ROUNDS
    assert totals.difference[1] == 0 < totals.base[1]


def test_listings_from_the_cache_equal_new_ones(out, monkeypatch):
    disassembly._disassemble.cache_clear()
    new = planted(out).data["listings"]
    disassembly._disassemble.cache_clear()
    run = disassembly._run
    monkeypatch.setattr(
        disassembly, "_run", lambda name, *a: name != "llvm-objdump" and run(name, *a)
    )
    assert planted(out).data["listings"] == new
    assert new[0]["blocks"][0]["exp"]["instructions"]


def test_no_change(out, capsys):
    assert planted(out, "BM_unchanged").blocks.empty
    text = explain_command(capsys, out, "BM_unchanged", "--exp=planted")
    assert text.count("no function changed") == 3


def test_a_variant_with_the_same_code_shares_counts(out, copy):
    expected = planted(out).data
    assert not (out / "twin.json.profiles").exists()
    assert planted(out, base="twin").data == expected | {
        "base": {"variant": "twin", "iterations": 3}
    }
    assert not explain(out, "BM_many", exp="twin").data["listings"]
    (copy / "zero.json").unlink()
    with pytest.raises(UsageError, match=r"shares the counts of .*zero.json, which is missing"):
        planted(copy, base="twin")


def test_a_moved_run_keeps_its_listings(out, tmp_path):
    expected = planted(out).data
    with moved(out, tmp_path / "elsewhere") as folder:
        assert planted(folder).data == expected


def test_without_builds_the_ranking_and_block_counts_remain(out, tmp_path, capsys):
    expected = planted(out).data
    with moved(out / "builds", tmp_path / "builds"):
        data = planted(out).data
        text = explain_command(capsys, out, "BM_many", "--exp=planted")
    for ranking in expected["counters"]:
        del ranking["inlined"], ranking["lines"]
    assert data["counters"] == expected["counters"]
    block = data["listings"][0]["blocks"][0]["exp"]
    assert (block["executions"], block["weights"]["spills"]) == (ROUNDS, 1)
    assert not block["instructions"]
    assert "app is gone since the run" in " ".join(text.split())


def test_a_rebuilt_executable_is_not_listed(out, tmp_path):
    (app,) = (
        path for path in out.glob("builds/planted*/**/app") if b"optbench" in path.read_bytes()
    )
    with moved(app, tmp_path / "app"):
        app.write_bytes((tmp_path / "app").read_bytes() + b"\0")
        (listing,) = planted(out).data["listings"]
    assert "has been rebuilt" in listing["problems"][0]
    assert not listing["blocks"][0]["exp"]["instructions"]
    assert listing["blocks"][0]["base"]["instructions"]


def test_edited_source_is_not_quoted(out, tmp_path, capsys):
    source = out.parent / "source" / "many.cpp"
    planted(out)
    with moved(source, tmp_path / "many.cpp"):
        source.write_text("// edited\n" * 5000)
        instructions = planted(out).instructions
    assert instructions.source_line.notna().any()
    assert instructions.source_text.isna().all()


def test_counts_of_another_build_or_run_are_refused(copy):
    def recount(result):
        for row in result["benchmarks"]:
            row["instructions"] += 1 / 3

    def rebuild(result):
        result["context"]["optbench"]["executables"]["app"]["instrumented_sha256"] = "0" * 64

    edit(copy / "planted.json", recount)
    with pytest.raises(UsageError, match="of another run"):
        planted(copy)
    edit(copy / "planted.json", rebuild)
    with pytest.raises(UsageError, match="of another build"):
        planted(copy)


def test_warnings(copy):
    def vary(result):
        first = next(row for row in result["benchmarks"] if row["name"] == "BM_many")
        first["external_calls"] = 5
        result["benchmarks"].append(first | {"instructions": 1})

    assert planted(copy).warnings == []
    edit(copy / "planted.json", vary)
    edit(copy / "zero.json", lambda r: [row.update(external_calls=0) for row in r["benchmarks"]])
    repetitions, calls = planted(copy).warnings
    assert "'planted' differ from one repetition" in repetitions
    assert "from 0 to 5" in calls


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["BM_many"], "with 'zero', with --exp: planted, twin."),
        (["BM_mnay", "--exp=planted"], "Did you mean 'BM_many'?"),
        (["STATICS", "--exp=planted"], "Did you mean 'BM_statics'?"),
        (["?", "--exp=planted"], "There are: BM_inlining, BM_many"),
        (["BM_many", "--exp=plnted"], "Did you mean 'planted'?"),
        (["BM_many", "--exp=zero"], "compared with itself"),
        (["BM_many", "--exp=planted", "--executable=x"], "not in 'x', but in: app."),
        (["BM_many", "--exp=planted", "--counters=spils"], "Did you mean 'spills'?"),
        (["BM_many", "--exp=planted", "--counters=time"], "'time' is not counted by function"),
    ],
)
def test_bad_usage(out, capsys, words, message):
    assert message in explain_command(capsys, out, *words, status=2)


def test_folders_that_cannot_be_explained(copy, tmp_path, capsys):
    def complaint(folder=copy):
        return explain_command(capsys, folder, "BM_many", "--exp=planted", status=2)

    def fail(result):
        result["benchmarks"] = []
        failure = {"status": "crashed", "message": "SIGSEGV"}
        result["failures"] = [{"name": "BM_many", "executable": "app", **failure}]

    assert "does not exist" in complaint(tmp_path / "none")
    assert "is a file" in complaint(copy / "zero.json")
    profiles = copy / "planted.json.profiles"
    with contextlib.closing(sqlite3.connect(profiles)) as database:
        database.execute("PRAGMA user_version = 3")
    assert "Upgrade optbench" in complaint()
    os.truncate(profiles, 5000)
    assert "Cannot read the block counts" in complaint()
    profiles.unlink()
    assert "no block counts beside it" in complaint()
    edit(copy / "planted.json", lambda result: result["context"]["optbench"].update(counters={}))
    assert "no counts by function" in complaint()
    edit(copy / "planted.json", fail)
    assert "'crashed': SIGSEGV" in complaint()


def test_a_run_of_the_first_release(copy, capsys):
    (copy / "twin.json").unlink()
    for name in ("zero", "planted"):
        (copy / f"{name}.json.profiles").unlink()
        edit(copy / f"{name}.json", lambda result: result["context"]["optbench"].pop("variants"))
    assert "Run the experiment again" in explain_command(capsys, copy, "BM_many", status=2)


def test_other_files_in_the_folder_are_not_variants(copy):
    shutil.copy(copy / "planted.json", copy / "dropped.json")
    edit(copy / "twin.json", lambda result: result["context"].update(date="2001-01-01T00:00:00Z"))
    (copy / "comparison.json").write_text('{"rows": []}')
    for name in ("zero", "planted"):
        edit(
            copy / f"{name}.json",
            lambda result: result["context"]["optbench"].update(variants=["zero", "planted"]),
        )
    (copy / "twin.json").touch()
    edit(copy / "dropped.json", lambda result: result["context"]["optbench"].pop("variants"))
    data = explain(copy, "BM_many", listings=0).data
    assert (data["base"]["variant"], data["exp"]["variant"]) == ("zero", "planted")


def test_a_name_in_several_executables(copy, capsys):
    def double(result):
        result["benchmarks"] += [row | {"executable": "app2"} for row in result["benchmarks"]]

    edit(copy / "zero.json", double)
    complaint = explain_command(capsys, copy, "BM_many", "--exp=planted", status=2)
    assert "--executable: app, app2." in complaint
    assert planted(copy, executable="app", listings=0).data["executable"] == "app"
