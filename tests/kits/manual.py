"""The README and the pages under docs/, taken apart."""

import dataclasses
import functools
import re
import shlex
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from compiler_opt.cli.main import main
from optbench_commands import load

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = {page.name for page in ROOT.glob("docs/guides/*.md")}
SCRIPTS = (
    "benchmark_chromium",
    "benchmark_llvm_test_suite",
    "benchmark_report_converter",
    "filter_tests",
    "list_gtests",
)
OURS = ("optbench", *SCRIPTS)


@dataclasses.dataclass(frozen=True)
class Block:
    page: str
    language: str
    text: str


@functools.cache
def tokens(page: Path) -> list:
    """Every token in order, those within a paragraph or a cell included."""
    outer = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [each for token in outer for each in (token, *(token.children or []))]


def blocks(*languages: str) -> list[Block]:
    return [
        Block(page.name, token.info, token.content)
        for page in PAGES
        for token in tokens(page)
        if token.type == "fence" and token.info in languages
    ]


def anchor(heading: str) -> str:
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def sections(page: Path) -> dict[str, list]:
    """The tokens under each heading, by its anchor. A section holds those below it."""
    found, open_ones = {}, {}
    for token, following in zip(tokens(page), [*tokens(page)[1:], None], strict=True):
        if token.type == "heading_open":
            open_ones = {tag: held for tag, held in open_ones.items() if tag < token.tag}
            open_ones[token.tag] = found.setdefault(anchor(following.content), [])
        for held in open_ones.values():
            held.append(token)
    return found


def commands(block: Block) -> list[list[str]]:
    """The words of each call of optbench or a classic script. A loop stands for its last round."""
    text = block.text.replace("\\\n", "")
    for name, last in re.findall(r"^for (\w+) in .*?(\w+); do$", text, re.MULTILINE):
        text = text.replace(f"${name}", last)
    lines = (shlex.split(line, comments=True) for line in text.splitlines())
    calls = ([Path(words[0]).name, *words[1:]] for words in lines if words)
    return [words for words in calls if words[0] in OURS]


def call(words: list[str]) -> int:
    """Gives a command's exit status. It runs in this process, to spare the start-up."""
    script = None if words[0] == "optbench" else load(f"benchmark.{words[0]}")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as end:
        patch.setattr(sys, "argv", words)
        sys.exit(script.entry() if script else main())
    if script:
        script._FLAGS.unparse_flags()
    return end.value.code


def follow(page: str, swaps=(), extra=()) -> list[int]:
    """Does as a guide says, in the current folder, and gives each command's exit status.

    It saves each block that starts with a file's name. `swaps` put small inputs in place of large
    ones, and every `optbench run` gets the `extra` flags.
    """
    statuses = []
    for block in (each for each in blocks("sh", "toml", "python") if each.page == page):
        text = functools.reduce(lambda text, swap: text.replace(*swap), swaps, block.text)
        if named := re.match(r"# (\S+\.\w+)\n", text):
            Path(named[1]).write_text(text)
        elif block.language == "sh":
            for words in commands(dataclasses.replace(block, text=text)):
                statuses.append(call([*words, *(extra if words[1] == "run" else ())]))
    return statuses


COMMANDS = [(block.page, words) for block in blocks("sh", "") for words in commands(block)]
