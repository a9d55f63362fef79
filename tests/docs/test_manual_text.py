"""The manual against the code: its links, flags, keys, configs and command lines."""

import argparse
import importlib
import re
import sys
import tomllib

import pytest
from manual import COMMANDS, OURS, PAGES, ROOT, SCRIPTS, blocks, code_in, sections, tokens

from compiler_opt.benchmark.classic import script as classic_script
from compiler_opt.cli import main as cli
from compiler_opt.experiment.config import Experiment, validated
from compiler_opt.model.options import OPTIONS
from compiler_opt.model.variant import Llvm, Variant
from compiler_opt.results.read import read_result
from compiler_opt.suites.chromium.descriptions import read_description
from compiler_opt.suites.commands import NamedCommand
from compiler_opt.suites.kinds import SUITES
from compiler_opt.support.ready_configs import find_config

pytestmark = pytest.mark.quick


BOTH = "migrating.md#flags-of-both-benchmark-scripts"
OPTIONS_ARE_IN = "config.md#options"
FLAGS_ARE_IN = {
    "run": ["config.md#optbench-run", OPTIONS_ARE_IN],
    "measure": ["config.md#optbench-measure", OPTIONS_ARE_IN],
    "cache": ["measuring.md#the-cache"],
    "doctor": ["config.md#optbench-doctor"],
    "compare": ["comparing.md#optbench-compare", "comparing.md#a-gate-for-ci"],
    "explain": ["comparing.md#optbench-explain"],
    "with": ["advisors.md#optbench-with"],
    "reduce": ["comparing.md#optbench-reduce", "comparing.md#optbench-explain"],
    "export": ["results.md#optbench-export"],
    "embed": ["suites.md#optbench-embed"],
    "serve": ["suites.md#wasm"],
    "benchmark_chromium": ["migrating.md#benchmark_chromium", BOTH],
    "benchmark_llvm_test_suite": ["migrating.md#benchmark_llvm_test_suite", BOTH],
    "benchmark_report_converter": ["migrating.md#benchmark_report_converter"],
    "filter_tests": ["migrating.md#list_gtests-and-filter_tests"],
    "list_gtests": ["migrating.md#list_gtests-and-filter_tests"],
}
KEYS_ARE_IN = {
    Experiment: ["config.md#optbench-run", OPTIONS_ARE_IN],
    Variant: [
        "config.md#optbench-run",
        "advisors.md#advisors",
        "advisors.md#write-a-policy-in-python",
    ],
    Llvm: ["advisors.md#embed-a-model"],
    NamedCommand: ["suites.md#commands"],
    **{suite: [f"suites.md#{kind}"] for kind, suite in SUITES.items()},
}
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
    cli._COMMANDS[command].add_arguments(parser)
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
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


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


@pytest.mark.parametrize("command", [*cli._COMMANDS, *SCRIPTS])
def test_every_flag_is_described(command):
    described = flags_in("\n".join(map(code_in, FLAGS_ARE_IN[command])))
    described |= {f"--{name}" for name in OPTIONS} | {"--nopin"}  # They are keys too.
    if BOTH in FLAGS_ARE_IN[command]:
        described |= flags_in(code_in("migrating.md#what-differs"))
    assert [spellings for spellings in flags_of(command) if not spellings & described] == []


@pytest.mark.parametrize("table", KEYS_ARE_IN, ids=lambda table: table.__name__)
def test_every_key_is_described(table):
    code = "\n".join(map(code_in, KEYS_ARE_IN[table]))
    described = {"kind", *re.findall(r"(?<![\w-])\w+", code)}
    assert set(table.key_names()) - described == set()


@each_page
def test_flags_in_the_prose_exist(page):
    for token in tokens(page):
        words = token.content.removeprefix("optbench ").split()
        if token.type == "code_inline" and words[0] in FLAGS_ARE_IN:
            assert flags_in(token.content) <= {"--help"}.union(*flags_of(words[0])), token.content


@pytest.mark.parametrize("words", [words for _, words in COMMANDS], ids=" ".join)
def test_command_lines_parse(words, monkeypatch):
    for module in cli._COMMANDS.values():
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
    assert shown >= {*OURS, *cli._COMMANDS}


@pytest.mark.parametrize("block", blocks("toml"), ids=lambda block: block.page)
def test_configs_are_valid(block):
    validated(Experiment, {"variants": {"base": {}}, **tomllib.loads(block.text)}, block.page)


@pytest.mark.parametrize("block", blocks("json"), ids=lambda block: block.page)
def test_results_and_descriptions_can_be_read(block, tmp_path):
    path = tmp_path / "example.json"
    path.write_text(block.text)
    assert read_result(path).benchmarks if "benchmarks" in block.text else read_description(path)
