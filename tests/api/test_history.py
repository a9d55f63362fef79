"""A run folder keeps each variant's earlier results."""

from pathlib import Path

from compiler_opt.api.history import History, add_to_histories
from compiler_opt.model.variant import Variant
from compiler_opt.results.model import Result
from compiler_opt.results.read import read_result


def result_of(instructions, run):
    counters = {"instructions": {"engine": "exact", "noisy": False}}
    ours = {"format_version": 1, "variant": "exp", "complete": True, "counters": counters}
    return Result({"optbench": ours}, [{"name": "a", "run": run, "instructions": instructions}], [])


def test_results_are_kept_with_the_policy_that_gave_them(tmp_path, capsys):
    output, policy = tmp_path / "out" / "exp.json", tmp_path / "my policy.py"

    def run(text, instructions):
        policy.write_text(text)
        history = History(Variant(model="my policy.py:choose"), tmp_path, output)
        policy.write_text("# Edited during the run.")
        (result := result_of(instructions, text)).write(output)
        add_to_histories({"exp": history}, {"exp": result})
        return capsys.readouterr().err

    result_of(400, "of a release without history").write(output)
    assert "50% fewer instructions" in run("weight = 1", 200)
    said = run("weight = 2", 220)
    assert "Against its run 2, exp executes 10% more instructions" in said
    assert f"Since {Path(tmp_path, 'out/history/exp/2.json')}, its model changed." in said
    assert run("weight = 2", 220) == "The same as in the previous run: exp.\n"

    kept = sorted((tmp_path / "out" / "history" / "exp").iterdir())
    assert [path.read_text() for path in kept if path.suffix == ".py"] == [
        "weight = 1",
        "weight = 2",
    ]
    results = [read_result(path) for path in kept if path.suffix == ".json"]
    assert [each.benchmarks[0]["instructions"] for each in results] == [400, 200, 220]
