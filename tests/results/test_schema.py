"""results/model.py declares every field that a real run writes."""

import pytest
from build_kit import Measured, build
from experiment_kit import BASIC, ROOT, needs_exact, read, run_here, write_project
from result_fixtures import undeclared

from compiler_opt.model.options import OPTIONS
from compiler_opt.results.model import SettingsUsed

BENCHMARKS = """
#include <benchmark/benchmark.h>
#include <stdio.h>
#include <stdlib.h>
static void Copies(benchmark::State& state) {
  for (auto _ : state) benchmark::ClobberMemory();
  state.SetBytesProcessed(state.iterations());
}
static void Crashes(benchmark::State& state) {
  fputs("last words", stderr);
  abort();
}
BENCHMARK(Copies);
BENCHMARK(Crashes);
BENCHMARK_MAIN();
"""


def test_every_option_has_a_field():
    assert set(OPTIONS) < set(SettingsUsed.__annotations__)


@needs_exact
def test_an_experiment(tmp_path):
    policy = ROOT / "benchmark_configs" / "example_policy.py"
    served = {"advisor": "release", "model": policy, "parameters": {"hint": 0.5}}
    run_here(
        tmp_path,
        suite=write_project(tmp_path / "src"),
        variants={"base": {"flags": BASIC}, "twin": {"flags": BASIC}, "served": served},
        counters=["instructions", "cost", "time"],
        repetitions=2,
        record_code_size=True,
    )
    base, twin, served = (read(tmp_path / f"out/{n}.json") for n in ("base", "twin", "served"))
    assert [undeclared(each) for each in (base, twin, served)] == [set()] * 3
    assert {"outputs", "layouts"} < base["context"]["optbench"]["executables"]["app"].keys()
    assert twin["context"]["optbench"]["executables"]["app"]["same_code_as"] == "base"
    assert served["context"]["optbench"]["advisor"]["decisions"]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    (folder / "b.cpp").write_text(BENCHMARKS)
    executable = build(folder / "b", [folder / "b.cpp"], [], ["-lbenchmark"], instrument=False)
    Measured(executable, "--counters=time", "--repetitions=1", "--min_time=0.001")
    return folder / "result.json"


def test_a_measurement_with_a_rate_and_a_failure(measured):
    document = read(measured)
    assert not undeclared(document)
    assert document["context"]["optbench"]["peaks"]["vector_bits"]
    assert document["failures"][0]["output"].endswith("last words")


def test_a_new_field_is_noticed_anywhere(measured):
    document = read(measured)
    ours = document["context"]["optbench"]
    parts = [ours, ours["settings"], ours["executables"]["b"], ours["counters"]["time"]]
    for part in [*parts, document["benchmarks"][0], document["failures"][0]]:
        part["new"] = 1
    assert len(undeclared(document)) == 6
