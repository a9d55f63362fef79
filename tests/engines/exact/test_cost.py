"""`cost` is a weighted sum of exact counts, also when they are not asked for."""

import pytest

import compiler_opt
from compiler_opt.api.commands import run_config
from compiler_opt.engines.exact import COST_WEIGHTS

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


def test_cost_alone_equals_the_sum_of_its_parts_and_is_explained(tmp_path):
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "CMakeLists.txt").write_text("project(p C)\nadd_executable(app main.c)\n")
    out = tmp_path / "out"

    def compared(counters):
        (tmp_path / "x.toml").write_text(CONFIG.format(counters))
        run_config(tmp_path / "x.toml", out)
        return compiler_opt.compare(out / "base.json", out / "slow.json").set_index("counter")

    parts = compared([*COST_WEIGHTS])
    cost = compared(["cost"]).loc["cost"]
    for side in ("base", "exp"):
        assert cost[side] == sum(parts[side][name] * each for name, each in COST_WEIGHTS.items())
    assert cost.verdict == "worse"
    functions = compiler_opt.explain(out, cost["name"]).functions
    assert functions.difference.sum() == pytest.approx(cost.exp - cost.base)
