import subprocess

import pytest
from gn_kit import checkout, describe

import compiler_opt

CONFIG = """
counters = ["instructions"]
record_code_size = false
repetitions = 1

[suite]
kind = "chromium"
source = "src"
tests = ["tests.json"]
{more}

[variants.base]
"""


def run(source, more="", **options):
    config = source.parent / "experiment.toml"
    config.write_text(CONFIG.format(more=more))
    results = compiler_opt.run(config, source.parent / "results", **options)
    return {name: rows.set_index("name")["instructions"] for name, rows in results.items()}


def test_variants_are_built_under_out_with_their_own_flags(tmp_path):
    source = checkout(tmp_path)
    describe(source.parent / "tests.json", "MixTest.Once", "DataTest.*")
    counts = run(source, '[variants.exp]\nflags = ["-UMIX_ROUNDS", "-DMIX_ROUNDS=2000"]')
    assert 1.95 < counts["exp"]["MixTest.Once"] / counts["base"]["MixTest.Once"] < 2.05
    assert "DataTest.IsFound" in counts["base"]
    folders = {path.name for path in (source / "out").iterdir() if path.is_symlink()}
    # The variants' IR differs, so their plain builds are simulated.
    roles = ("instrumented", "plain")
    assert folders == {f"optbench-{name}-{role}" for name in counts for role in roles}


@pytest.mark.slow
def test_every_one_of_googletests_own_tests_is_measured(tmp_path):
    source = checkout(tmp_path)
    describe(source.parent / "tests.json", "*", executable="googletest_tests")
    counts = run(source, 'gn_args = ["is_debug=true"]', simulation_budget=0)["base"]
    alone = subprocess.run(
        [source / "out/optbench-base-instrumented/googletest_tests"], capture_output=True, text=True
    )
    passed = [line.split()[3] for line in alone.stdout.splitlines() if "[       OK ]" in line]
    assert len(passed) > 50
    assert sorted(counts.index) == sorted(passed)
    assert (counts > 0).all()
