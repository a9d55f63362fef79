"""The lists that name tests follow them when they are renamed."""

from pathlib import Path

from conftest import LONGEST

TESTS = Path(__file__).parent


def listed(name):
    """The files, each of which exists and has the test that is named."""
    for line in (TESTS / name).read_text().splitlines():
        file, _, test = line.partition("::")
        assert f"def {test}" in (TESTS.parent / file).read_text(), line
        yield TESTS.parent / file


def test_the_tests_for_the_newest_tools_exist():
    assert TESTS / "test_newest_tools.py" in list(listed("newest.txt"))


def test_the_quick_tests_exist_and_come_from_every_folder():
    folders = {file.parent for file in listed("quick.txt")}
    assert folders == {path.parent for path in TESTS.rglob("test_*.py")}


def test_the_longest_files_exist():
    assert set(LONGEST) <= {path.name for path in TESTS.rglob("test_*.py")}
