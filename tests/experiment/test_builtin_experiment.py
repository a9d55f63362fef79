"""The built-in kernels, from the command to the comparison."""

import json
import shutil

import pytest
from experiment_kit import (
    BASIC,
    OPTBENCH,
    ROOT,
    about,
    command,
    needs_exact,
    read,
    take_compiled,
    write_config,
)

import compiler_opt

pytestmark = needs_exact
COUNTS = ["instructions", "loads", "stores", "spills", "reloads"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtin")
    done = command(OPTBENCH, "run", "--repetitions=2", cwd=folder)
    return folder / "optbench-out", done


def counts(rows) -> set[tuple]:
    return {(row["name"], *(row[key] for key in COUNTS)) for row in rows if "loads" in row}


def test_results_go_to_stdout_and_progress_to_stderr(first_run):
    _, done = first_run
    assert "reloads" in done.stdout
    assert "Engine exact: instructions" in done.stderr
    assert "Building" not in done.stdout


def test_each_number_says_how_it_was_got(first_run):
    out, _ = first_run
    context = about(out / "exp.json")
    assert context["complete"]
    assert context["flags"] == BASIC
    assert context["counters"]["spills"]["engine"] == "exact"
    assert context["counters"]["time"] == {"engine": "time", "region": "loop", "noisy": True}
    assert context["counters"]["code_size"]["automatic"]
    assert read(out / "exp.json")["benchmarks"][0]["code_size"] > 10_000
    assert "<html" in (out / "report.html").read_text()
    hashes = context["executables"]["kernels"]
    assert hashes["sha256"] != hashes["instrumented_sha256"]
    assert not read(out / "exp.json")["failures"]


def test_compare_finds_the_basic_allocator_worse(first_run):
    out, _ = first_run
    done = command(OPTBENCH, "compare", out / "base.json", out / "exp.json", "--format=json")
    report = json.loads(done.stdout)
    changes = {entry["counter"]: entry["change"] for entry in report["summary"]}
    assert changes["reloads"] > 0.01
    assert changes["loads"] > 0.01
    assert len({row["name"] for row in report["rows"]}) == 12


def test_a_second_run_compiles_nothing_and_counts_the_same(first_run, tmp_path):
    out, _ = first_run
    kept = {name: (out / f"{name}.json").read_bytes() for name in ("base", "exp")}
    assert len(take_compiled(out)) == 4
    config = write_config(tmp_path, counters=COUNTS, variants={"base": {}, "exp": {"flags": BASIC}})
    frames = compiler_opt.run(config, out)
    for name, content in kept.items():
        (out / f"{name}.json").write_bytes(content)
        before = counts(json.loads(content)["benchmarks"])
        assert len(before) == 12  # The repetitions agree, too.
        assert counts(frames[name].to_dict("records")) == before
    assert take_compiled(out) == {}


@pytest.mark.slow
def test_the_example_policy_is_served(tmp_path):
    shipped = ROOT / "benchmark_configs" / "example_policy.toml"
    shutil.copy(shipped.with_suffix(".py"), tmp_path)
    config = tmp_path / shipped.name
    config.write_text("record_code_size = false\n" + shipped.read_text())  # It doubles the builds.
    out = tmp_path / "out"
    command(OPTBENCH, "run", config, f"--output_dir={out}", "--repetitions=1")
    advisor = about(out / "policy.json")["advisor"]
    assert advisor["mode"] == "served"
    assert advisor["decisions"] > 100
    base, policy = (read(out / f"{name}.json") for name in ("base", "policy"))
    assert len(counts(policy["benchmarks"])) == 12
    assert counts(policy["benchmarks"]) != counts(base["benchmarks"])
