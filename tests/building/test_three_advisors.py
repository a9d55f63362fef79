"""The inliner and the priority advisor in real builds, and the parameters that policies get."""

import pytest
from experiment_kit import about, command, needs_exact, run_here, write_project

from compiler_opt.errors import UsageError

pytestmark = pytest.mark.newest


POLICIES = """
def inline(features, wanted): return wanted
def order(features, shortest_first=False):
    return 1e6 - features["li_size"] if shortest_first else features["li_size"]
def evict(features): return features["mask"].argmax()
"""
MAIN = """
#include <stdio.h>
unsigned long first(unsigned long);
static unsigned long twice(unsigned long x) { return 2 * x; }
volatile unsigned long rounds = 100;
int main(void) { printf("%lu\\n", twice(first(rounds))); }
"""


@pytest.fixture
def run(tmp_path):
    suite = write_project(tmp_path / "src")
    (tmp_path / "src/main.c").write_text(MAIN)
    (tmp_path / "src/second.c").write_text("int second;")
    (tmp_path / "p.py").write_text(POLICIES)

    def run(**variant):
        result = run_here(tmp_path, suite=suite, variants={"one": variant})["one"]
        app = tmp_path / "out/builds/one-instrumented/app"
        return about(tmp_path / "out/one.json"), result.benchmarks[0]["instructions"], app

    return run


@needs_exact
def test_all_three_decide_together_and_a_parameter_is_part_of_the_build(run):
    models = {"model": "p.py:evict", "inliner": "p.py:inline", "priority": "p.py:order"}
    seen = {}
    for wanted, shortest_first in [(True, False), (False, False), (False, True)]:
        parameters = {"wanted": wanted, "shortest_first": shortest_first}
        made, instructions, app = run(advisor="release", **models, parameters=parameters)
        assert made["parameters"] == parameters
        assert {made[key]["mode"] for key in ("advisor", "inliner", "priority")} == {"served"}
        assert made["inliner"]["decisions"] == 1
        assert made["priority"]["decisions"] > made["advisor"]["decisions"] > 0
        assert ("twice" in command("nm", app).stdout) != wanted
        seen[instructions] = command(app).stdout
    assert len(seen) == 3
    assert len(set(seen.values())) == 1


@needs_exact
def test_under_lto_the_inliner_is_asked_in_the_compile_and_in_the_link(run, capfd):
    parameters = {"wanted": False, "wantd": 7}
    made, _, app = run(flags=["-flto=thin"], inliner="p.py:inline", parameters=parameters)
    assert made["advisor"]["mode"] == "default"
    assert made["inliner"]["decisions"] >= 2
    assert "twice" in command("nm", app).stdout
    assert "takes the parameter 'wantd'" in capfd.readouterr().err


def test_a_parameter_needs_a_name_that_python_takes(run):
    with pytest.raises(UsageError, match="'a-b' cannot name an argument"):
        run(inliner="p.py:inline", parameters={"a-b": 1})
