import json
from pathlib import Path

import pytest
from gn_kit import ROOT, describe

from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import read_config
from compiler_opt.suites.chromium.descriptions import (
    Description,
    default_descriptions,
    find_description,
    read_description,
    read_descriptions,
)

pytestmark = pytest.mark.quick


DEFAULTS = [
    *("base_perftests", "base_unittests", "browser_tests", "cc_unittests"),
    *("components_perftests", "components_unittests", "content_unittests"),
]


def test_the_defaults_are_patterns():
    assert list(default_descriptions()) == DEFAULTS
    for name, path in default_descriptions().items():
        description = read_description(path)
        assert description.executable == name
        assert all("*" in test for test in description.tests)


def test_a_default_by_name():
    assert find_description("cc_unittests") == ROOT / "benchmark_configs" / "cc_unittests.json"


def test_a_missing_file_is_not_taken_for_a_default(tmp_path):
    with pytest.raises(UsageError, match=r"no test description.*Did you mean 'cc_unittests'"):
        find_description("mine/cc_unittests.json", tmp_path)


def test_the_example_config():
    suite = read_config(ROOT / "benchmark_configs" / "chromium.toml").suite
    assert suite.executables == ["base_unittests"]


@pytest.mark.parametrize(
    ("executable", "stated", "safe"),
    [
        ("base_unittests", None, True),
        ("browser_tests", None, False),
        ("content_browsertests", None, False),
        ("base_unittests", False, False),
    ],
)
def test_browser_tests_are_not_forked(executable, stated, safe):
    program = Description(executable, ("*",), fork_safe=stated).program(Path("x"), Path())
    assert program.fork_safe is safe


def test_a_file_from_windows_with_a_note(tmp_path, capsys):
    path = tmp_path / "tests.json"
    text = '{"Executable": "./a",\r\n"note": 1, "tests": [" A.b ", "", "A.b", "A.a"]}'
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_description(path) == Description("a", ("A.b", "A.a"))
    assert "'note' is ignored" in capsys.readouterr().err


def test_what_is_written_reads_back(tmp_path):
    description = Description("sub/a", ("A.*", "-A.b"), ("--no-sandbox",), False)
    (tmp_path / "a.json").write_text(description.to_json())
    assert read_description(tmp_path / "a.json") == description


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("A.b\nA.c\n", "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"executable": "a", "tests": ["A.b"], "tests": ["A.c"]}', "twice"),
        (["A.b"], "one object"),
        ({"tests": ["A.b"]}, "no 'executable'"),
        ({"executable": "a", "tests": []}, "lists no tests"),
        ({"executable": "a", "tests": "A.b"}, "needs a list"),
        ({"executable": "a", "tests": ["A.b", 3]}, "entry 2"),
        ({"executable": "a", "tests": ["A.b"], "fork_safe": "no"}, "true or false"),
        *(
            ({"executable": name, "tests": ["A.b"]}, "relative to the build")
            for name in ("/bin/a", "../a", "-t", "", 3)
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files(tmp_path, content, message):
    path = tmp_path / "tests.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(UsageError, match=message) as error:
        read_description(path)
    assert str(path) in str(error.value)


def test_two_descriptions_of_one_executable(tmp_path):
    first = describe(tmp_path / "1.json", "A.a", "A.b")
    (joined,) = read_descriptions([first, describe(tmp_path / "2.json", "A.b", "B.*")])
    assert joined.tests == ("A.a", "A.b", "B.*")
    with pytest.raises(UsageError, match="Merge them"):
        read_descriptions([first, describe(tmp_path / "3.json", "-A.a")])
