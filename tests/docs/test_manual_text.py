"""The manual against the code: its links, flags, keys, configs and command lines."""

import argparse
import collections
import importlib
import re
import runpy
import sys
import tomllib

import pytest
from manual import COMMANDS, OURS, PAGES, ROOT, SCRIPTS, blocks, sections, tokens

from compiler_opt.benchmark.classic import script as classic_script
from compiler_opt.cli import main as cli
from compiler_opt.engines.choose import ENGINES
from compiler_opt.experiment.config import Experiment, validated
from compiler_opt.results.read import read_result
from compiler_opt.suites.chromium.descriptions import read_description
from compiler_opt.support.ready_configs import find_config

pytestmark = pytest.mark.quick


TABLES = runpy.run_path(str(ROOT / "docs/tables.py"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in found if link and "://" not in link]


def script_flags(script):
    return importlib.import_module(f"compiler_opt.benchmark.{script}")._FLAGS


def flags_of(command) -> list[set[str]]:
    """Each flag's spellings."""
    if command in SCRIPTS:
        values = script_flags(command)
        return [{f"--{name}", f"--{'no' * values[name].boolean}{name}"} for name in values]
    parser = argparse.ArgumentParser(add_help=False)
    cli.COMMANDS[command].add_arguments(parser)
    return [set(action.option_strings) for action in parser._actions if action.option_strings]


def flags_in(text) -> set[str]:
    return set(re.findall(r"(?<![\w-])--\w+", text))


@each_page
def test_links_lead_somewhere(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in sections(target), link


def test_the_readme_lists_every_page():
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} <= set(links(PAGES[0]))


@each_page
def test_files_that_are_named_exist(page):
    code = " ".join(
        token.content for token in tokens(page) if token.type in ("code_inline", "fence")
    )
    for name in re.findall(r"(?<![\w/])(?:benchmark_configs|cpp|docs|tests)/[\w./-]*\w", code):
        assert (ROOT / name).exists(), name


def test_the_architecture_has_the_layers_that_are_enforced():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    *layers, _errors = project["tool"]["importlinter"]["contracts"][0]["layers"]
    rows = re.findall(r"^\| (`\w+/`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    shown = [" | ".join(re.findall(r"\w+", row)) for row in rows]
    assert shown[: shown.index("cpp")] == ["compiler_opt", *layers]


@each_page
def test_tables_of_flags_and_keys_are_those_of_the_code(page):
    text = page.read_text()
    assert TABLES["up_to_date"](text) == text, "Run ./dev docs"


def test_every_command_and_table_of_keys_has_its_table():
    shown = {found[3] for page in PAGES for found in TABLES["TABLE"].finditer(page.read_text())}
    assert shown >= {*filter(flags_of, cli.COMMANDS), *SCRIPTS, *TABLES["KEYED"]}


def test_the_table_of_counters_has_each_with_its_engines():
    rows = re.findall(r"^\| `(\w+)` \| (.+?) \|", (ROOT / "docs/counters.md").read_text(), re.M)
    engines = collections.defaultdict(list)
    for engine in ENGINES:
        for counter in (*engine.shared_counters, *engine.own_counters):
            engines[counter].append(f"`{engine.name}`")
    assert dict(rows) == {counter: ", ".join(names) for counter, names in engines.items()}


@each_page
def test_flags_in_the_prose_exist(page):
    for token in tokens(page):
        words = token.content.removeprefix("optbench ").split()
        if token.type == "code_inline" and words[0] in (*cli.COMMANDS, *SCRIPTS):
            assert flags_in(token.content) <= {"--help"}.union(*flags_of(words[0])), token.content


@pytest.mark.parametrize("words", [words for _, words in COMMANDS], ids=" ".join)
def test_command_lines_parse(words, monkeypatch):
    for module in cli.COMMANDS.values():
        monkeypatch.setattr(module, "execute", lambda _: 0)
    monkeypatch.setattr(sys, "argv", words)
    with pytest.raises(SystemExit, match=r"^0$"):
        if words[0] == "optbench":
            sys.exit(cli.main())
        try:
            classic_script(script_flags(words[0]))(lambda: 0)()
        finally:
            script_flags(words[0]).unparse_flags()


def test_the_ready_configs_that_are_run_exist():
    named = {words[2] for _, words in COMMANDS if words[1:2] == ["run"] and words[2:]}
    ready = [name for name in named if not re.fullmatch(r"-.*|\.|\w+\.(toml|c)", name)]
    assert ready
    assert all(find_config(name).is_file() for name in ready)


def test_every_command_is_shown():
    shown = {word for _, words in COMMANDS for word in words[:2]}
    assert shown >= {*OURS, *cli.COMMANDS}


@pytest.mark.parametrize("block", blocks("toml"), ids=lambda block: block.page)
def test_configs_are_valid(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tests.json").touch()
    validated(Experiment, {"variants": {"base": {}}, **tomllib.loads(block.text)}, block.page)


@pytest.mark.parametrize("block", blocks("json"), ids=lambda block: block.page)
def test_results_and_descriptions_can_be_read(block, tmp_path):
    path = tmp_path / "example.json"
    path.write_text(block.text)
    assert read_result(path).benchmarks if "benchmarks" in block.text else read_description(path)
