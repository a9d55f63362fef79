"""`cost` is a weighted sum of exact counts, also when they are not asked for."""

import pytest

import compiler_opt
from compiler_opt.api.commands import run_config
from compiler_opt.cli.main import main
from compiler_opt.engines import exact
from compiler_opt.results.read import read_result

WEIGHTS = {"instructions": 1, "loads": 2, "stores": 0.5, "reloads": 0.5, "branches": 4}
FIRST_WEIGHTS = {"instructions": 1, "loads": 0.5, "reloads": 2}
MAIN = """
int main(void) {
  volatile int sum = 0;
  for (int i = 0; i < 1000; ++i) sum += i;
}
"""
CONFIG = """
counters = {}
record_code_size = false
[suite]
kind = "cmake"
source = "."
targets = ["app"]
[variants.base]
[variants.slow]
flags = ["-O0"]
"""


def measure(folder, counters, out):
    (folder / "main.c").write_text(MAIN)
    (folder / "CMakeLists.txt").write_text("project(p C)\nadd_executable(app main.c)\n")
    (folder / "x.toml").write_text(CONFIG.format(counters))
    run_config(folder / "x.toml", out)


def compared(out):
    return compiler_opt.compare(out / "base.json", out / "slow.json").set_index("counter")


def assert_is_the_sum(out, parts, weights):
    cost = compared(out).loc["cost"]
    for side in ("base", "exp"):
        assert cost[side] == sum(parts[side][name] * each for name, each in weights.items())
    assert cost.verdict == "worse"
    functions = compiler_opt.explain(out, cost["name"]).functions
    assert functions.difference.sum() == pytest.approx(cost.exp - cost.base)


def test_cost_is_the_sum_that_its_result_names(tmp_path, monkeypatch, capsys):
    out, old = tmp_path / "out", tmp_path / "old.json"
    measure(tmp_path, [*WEIGHTS], out)
    parts = compared(out)

    with monkeypatch.context() as patch:
        patch.setattr(exact, "COST_WEIGHTS", FIRST_WEIGHTS)
        measure(tmp_path, ["cost"], out)
    for path in (out / "base.json", out / "slow.json"):
        result = read_result(path)
        del result.context["optbench"]["counters"]["cost"]["definition"]
        result.write(path)
    assert_is_the_sum(out, parts, FIRST_WEIGHTS)
    old.write_text((out / "base.json").read_text())

    capsys.readouterr()
    measure(tmp_path, ["cost"], out)
    assert "from the cache" in capsys.readouterr().err
    assert_is_the_sum(out, parts, WEIGHTS)

    assert compiler_opt.compare(old, out / "slow.json").verdict.tolist() == ["inconclusive"]
    assert main(["compare", str(old), str(out / "base.json"), "--fail_above=900"]) == 1
    assert "measure base again" in " ".join("".join(capsys.readouterr()).split())
