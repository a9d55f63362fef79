"""Configs as people save and type them."""

import copy
import random

import pytest
from experiment_kit import ROOT, toml

from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import read_config

TEXT = """\
counters = ["instructions", "time"]
engine = "auto"

[suite]
kind = "cmake"
source = "src"

[variants.Base]

[variants.exp]
advisor = "release"
flags = ["-DName"]
"""
FULL = {
    "counters": ["loads"],
    "engine": "auto",
    "filter": "a",
    "repetitions": 2,
    "timeout": 1.5,
    "jobs": 1,
    "suite": {"kind": "cmake", "source": "src", "targets": ["app"]},
    "variants": {"a": {"flags": ["-O2"], "build_path": "b"}, "b": {"llvm": {"source": "llvm"}}},
}
ODD_VALUES = [0, -1, 2**70, 0.5, True, "", " ", "~nobody/x", "\0", "(", "é" * 300, [], [1], {}]


def parse(folder, content: str | bytes):
    path = folder / "config.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_config(path)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("kind", "Kind").replace("cmake", "CMake").replace("[suite]", "[SUITE]"),
        TEXT.replace("auto", "Auto").replace("release", "RELEASE").replace("flags", "Flags"),
        TEXT.replace('"src"', '"./other/../src/"'),
    ],
    ids=["BOM", "CRLF", "suite's case", "values' case", "path"],
)
def test_other_spellings_mean_the_same(tmp_path, text):
    assert parse(tmp_path, text) == parse(tmp_path, TEXT)


def test_paths_start_at_the_config_or_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert parse(tmp_path, TEXT).suite.source == tmp_path / "src"
    assert parse(tmp_path, TEXT.replace("src", "~/src")).suite.source == tmp_path / "home" / "src"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("utf-16"), "Save it as UTF-8"),
        (TEXT.replace('"auto"', "auto"), "line 2"),
        ("Engine = 'perf'\n" + TEXT, "given twice"),
        ("timeout = true\n" + TEXT, "timeout"),
        (TEXT + "repetitions = 3", "variants.exp: unknown key 'repetitions'"),
        ("", r"\[variants.base\]"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        parse(tmp_path, content)


def test_the_shipped_configs_are_valid():
    paths = sorted(ROOT.glob("benchmark_configs/*.toml"))
    assert paths
    assert all(read_config(path).variants for path in paths)


def tables(table: dict):
    yield table
    for value in table.values():
        if isinstance(value, dict):
            yield from tables(value)


def test_a_damaged_config_is_read_or_refused_and_never_crashes(tmp_path):
    chance = random.Random(1)
    refused = 0
    for _ in range(1000):
        config = copy.deepcopy(FULL)
        table = chance.choice([*tables(config)])
        key = chance.choice([*table])
        value = table.pop(key)
        if chance.random() < 0.7:
            table[key] = chance.choice(ODD_VALUES)
        elif chance.random() < 0.7:
            table[chance.choice([key.upper(), key[:-1], "kind", ""])] = value
        try:
            experiment = parse(tmp_path, toml(config))
        except UsageError as error:
            assert "config.toml" in str(error)
            refused += 1
        else:
            assert experiment.variants
            assert experiment.timeout > 0
            assert "\\u0000" not in experiment.model_dump_json(serialize_as_any=True)
    assert 500 < refused < 1000
