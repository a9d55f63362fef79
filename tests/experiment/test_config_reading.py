"""Configs as people save and type them."""

import copy
import random
import re
from pathlib import Path

import pytest
from experiment_kit import ROOT, toml

from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import read_config
from compiler_opt.suites.kinds import SUITES

pytestmark = pytest.mark.quick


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
        (TEXT.replace('"auto"', "\u201cauto\u201d"), "left double quotation mark"),
        (TEXT.replace("engine =", "engine\u00a0="), "no-break space"),
        (TEXT.replace("Base", "größe"), "with 'ö' in quotes"),
        ("timeout = 1,5\n" + TEXT, "timeout = 1,5\n.*decimal point"),
        ("timeout = '1,5'\n" + TEXT, "such as 1.5 without quotes"),
        ('filter = "BM_\\d"\n' + TEXT, "single quotes"),
        ("filter = 'a{99999999999}'\n" + TEXT, "not a regular expression"),
        (f"filter = '{'(' * 2000}'\n" + TEXT, "not a regular expression"),
        ("jobs = " + "9" * 5000, "too many digits"),
        ("a." * 400_000 + "a = 1", "limit of 32 levels"),
        ("[" + "'a' . \"b\"." * 50_000 + "a]", "limit of 32 levels"),
        ("a = " + "[" * 400_000, "limit of 32 levels"),
        ("#" * 2**20 + "\n" + TEXT, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        parse(tmp_path, content)


def test_a_file_without_end_is_refused():
    with pytest.raises(UsageError, match="limit of 1 MB"):
        read_config(Path("/dev/zero"))


@pytest.mark.parametrize("name", ["größe 2", "gro\u0308ße", "速い"])
def test_a_variant_can_be_named_in_any_script(tmp_path, name):
    assert next(iter(parse(tmp_path, TEXT.replace("Base", f'"{name}"')).variants)) == name


@pytest.mark.parametrize("kind", SUITES)
def test_every_suite_is_read_as_windows_saves_it(tmp_path, kind):
    keys = {
        "builtin": "",
        "chromium": 'source = "Mein Ördner"\ntests = ["base_unittests"]',
        "commands": 'source = "Mein Ördner"\n[[suite.commands]]\ntarget = "App"',
        "wasm": 'kernels = ["Mein Ördner/a.c"]\nruntimes = ["node"]',
    }.get(kind, 'source = "Mein Ördner"')
    text = f'[suite]\nkind = "{kind}"\n{keys}\n[variants.a]\n'
    shouted = re.sub(rf'\w+ =|suite|commands|variants|"{kind}"|node', lambda m: m[0].upper(), text)
    suite = parse(tmp_path, "\ufeff" + shouted.replace("\n", " \r\n\r\n")).suite
    assert suite == parse(tmp_path, text).suite
    assert kind == "builtin" or str(tmp_path / "Mein Ördner") in repr(suite)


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
