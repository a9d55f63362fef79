"""The lists that name tests follow them when they are renamed."""

from pathlib import Path

from conftest import LONGEST

TESTS = Path(__file__).parent


def test_the_quick_tests_exist_and_come_from_every_folder():
    folders = set()
    for line in (TESTS / "quick.txt").read_text().splitlines():
        file, _, name = line.partition("::")
        assert f"def {name}" in (TESTS.parent / file).read_text(), line
        folders.add((TESTS.parent / file).parent)
    assert folders == {path.parent for path in TESTS.rglob("test_*.py")}


def test_the_longest_files_exist():
    assert set(LONGEST) <= {path.name for path in TESTS.rglob("test_*.py")}
