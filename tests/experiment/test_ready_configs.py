"""The configs that come with optbench, from a folder that is no checkout."""

from pathlib import Path

import pytest
from experiment_kit import ROOT, read, write_config, write_project

from compiler_opt.cli.main import main
from compiler_opt.errors import UsageError
from compiler_opt.support.ready_configs import find_config


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name", ["wasm", "WASM", "benchmark_configs/wasm.toml", "./benchmark_configs/wasm.toml"]
)
def test_a_ready_config_is_found(name):
    Path("wasm").mkdir()  # As an output folder may be called.
    assert find_config(name) == ROOT / "benchmark_configs" / "wasm.toml"


@pytest.mark.parametrize("name", ["wasm", "benchmark_configs/wasm.toml"])
def test_the_users_own_file_wins(tmp_path, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).touch()
    assert find_config(name) == tmp_path / name


@pytest.mark.parametrize("name", ["wasm.toml", "mine/wasm.toml", "wams"])
def test_a_missing_config_lists_the_ready_ones(name):
    with pytest.raises(UsageError, match=r"no config .*Did you mean 'wasm'.*builtin, chromium"):
        find_config(name)


def test_run_says_which_it_uses_and_its_flags_replace_the_keys(capsys):
    assert main(["run", "builtin", "--filter=("]) == 2
    said = capsys.readouterr().err
    assert f"Using the ready config {ROOT}" in said
    assert "'(' is not a regular expression" in said


def test_counters_can_be_named_on_the_command_line(tmp_path):
    config = write_config(tmp_path, suite=write_project(tmp_path / "src"), variants={"one": {}})
    assert main(["run", str(config), "--counters=time", "--output_dir=out"]) == 0
    assert list(read(tmp_path / "out/one.json")["context"]["optbench"]["counters"]) == ["time"]
