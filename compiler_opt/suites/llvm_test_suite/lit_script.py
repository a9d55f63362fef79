"""Reads an llvm-test-suite `.test` file into commands that need no shell."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.command_steps import Case, CommandStep
from compiler_opt.support.files import read_text

_KEYWORD = re.compile(r"(PREPARE|RUN|VERIFY|METRIC):(.*)")
_QUOTED = re.compile(r"""\\(?P<escaped>.)|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)\"""")
# An operator, a word with its quotes still on, or a quote that is never closed.
_TOKEN = re.compile(rf"""\d*[<>][<>&|]*|[;&|()]+|(?:[^\s'"\\<>;&|()]|{_QUOTED.pattern})+|\S""")
_NEEDS_SHELL = re.compile(r"""^[~#]|[<>;&|()*?\[{$`'"\\]""")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z_0-9]*=")
_REDIRECTIONS = ("<", ">", "2>")
_SHELL_COMMANDS = frozenset({"!", "case", "cd", "export", "for", "if", "until", "while"})


def read_script(test_file: Path, build_root: Path) -> Case:
    """Reads a .test file as a case.

    %o and %t lie in a folder `Output` beside the file, which the caller has to create.
    """
    placeholders = _placeholders(test_file.absolute(), build_root.absolute())
    sections: dict[str, list[CommandStep]] = {"PREPARE": [], "RUN": [], "VERIFY": []}
    for number, keyword, command in _commands(test_file):
        if keyword == "METRIC":
            continue
        steps = sections[keyword]
        # lit gives each section one shell, so a `cd` lasts until the section ends.
        directory = steps[-1].directory if steps else None
        try:
            steps.append(_parse_step(command, directory, placeholders))
        except ValueError as error:
            raise UsageError(f"{test_file}:{number}: {error}") from None
    if not sections["RUN"]:
        raise UsageError(f"{test_file} has no RUN: line.")
    prepare, run, verify = map(tuple, sections.values())
    return Case(test_file.stem, run, prepare, verify)


def _placeholders(test_file: Path, build_root: Path) -> dict[str, str]:
    output = test_file.parent / "Output"
    return {
        "%%": "%",
        "%b": str(build_root / "tools"),
        "%s": str(test_file),
        "%S": str(test_file.parent),
        "%p": str(test_file.parent),
        "%T": str(output),
        "%t": f"{output / test_file.name}.tmp",
        "%o": f"{output / test_file.name}.out",
    }


def _commands(test_file: Path) -> Iterator[tuple[int, str, str]]:
    """Each command's first line number, keyword and text, with continued lines joined."""
    unfinished: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(read_text(test_file, "test file", limit_mb=1).split("\n"), 1):
        if match := _KEYWORD.search(line):
            keyword = match[1]
            first, command = unfinished.pop(keyword, (number, ""))
            command += match[2].rstrip()
            if command.endswith("\\"):
                unfinished[keyword] = first, command[:-1]
            else:
                yield first, keyword, command
    if unfinished:
        first, _ = min(unfinished.values())
        raise UsageError(f"{test_file}:{first}: The line ends in '\\', but none continues it.")


def _parse_step(
    command: str, directory: Path | None, placeholders: Mapping[str, str]
) -> CommandStep:
    def expand(token: str) -> str:
        # Substituting last keeps a path whole, whatever characters it holds.
        return re.sub("%.", lambda match: placeholders.get(match[0], match[0]), _unquote(token))

    def path(token: str) -> Path:
        return (directory or Path()) / expand(token)

    tokens = [match[0] for match in _TOKEN.finditer(command)]
    while len(tokens) > 2 and tokens[0] == "cd" and tokens[2] in (";", "&&"):
        directory = path(tokens[1])
        del tokens[:3]

    argv: list[str] = []
    environment: dict[str, str] = {}
    streams: dict[str, Path] = {}
    remaining = iter(tokens)
    for token in remaining:
        if token in _REDIRECTIONS:
            target = next(remaining, None)
            if target is None:
                raise ValueError(f"No file name follows '{token}'.")
            streams[token] = path(target)
        elif not argv and _ASSIGNMENT.match(token):
            name, _, value = expand(token).partition("=")
            environment[name] = value
        elif not argv and token in _SHELL_COMMANDS:
            raise _needs_shell(token)
        else:
            argv.append(expand(token))
    if not argv:
        raise ValueError("The line names no program.")
    return CommandStep(
        tuple(argv), directory, tuple(environment.items()), *map(streams.get, _REDIRECTIONS)
    )


def _unquote(token: str) -> str:
    """The word that a shell would make of `token`. shlex cannot tell `*` from `'*'`."""
    if token in ("'", '"'):
        raise ValueError(f"The quote {token} is never closed.")
    if _NEEDS_SHELL.search(_QUOTED.sub("_", token)):
        raise _needs_shell(token)

    def content(match: re.Match[str]) -> str:
        text = match["double"]
        if text is None:
            return match["escaped"] or match["single"]
        if re.search("[$`]", re.sub(r"\\.", "", text)):
            raise _needs_shell(token)
        return re.sub(r'\\([$`"\\])', r"\1", text)

    return _QUOTED.sub(content, token)


def _needs_shell(token: str) -> ValueError:
    return ValueError(
        f"'{token}' needs a shell, and none is used. "
        "Write the line as: [cd DIR ;] [NAME=value] program [arguments] [< in] [> out] [2> err]"
    )
