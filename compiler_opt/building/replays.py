"""Compiles one function's file again with other decisions, and leaves its build as it was."""

import contextlib
import dataclasses
import itertools
import json
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from compiler_opt import _core
from compiler_opt.advisors.channel import Answer, Question
from compiler_opt.advisors.kinds import INLINER, KINDS, Reply
from compiler_opt.advisors.models import Model, resolve_models
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.builds import is_unchanged
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError
from compiler_opt.results.profiles_format import Function, plain_name
from compiler_opt.support import process
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, compile_cache_environment

_RUN_AGAIN = "Run the experiment again."
_REMARKS = ("-fsave-optimization-record", "-foptimization-record-passes=inline-ml")


@dataclasses.dataclass(frozen=True)
class Command:
    """cpp/command/command_record.h writes it."""

    output: Path
    directory: Path
    settings: Path
    words: list[str]  # The compiler and its arguments, to which the settings add the variant's.

    def inputs(self) -> Iterator[tuple[str, Path]]:
        """Of a link: each word that stands for a file, and that file."""
        folders = [self.directory / word[2:] for word in self.words if word.startswith("-L")]
        for word in self.words[1:]:
            files = [self.directory / word]
            if word.startswith("-l"):
                files = [folder / f"lib{word[2:]}.a" for folder in folders]
            yield from ((word, file) for file in files if os.path.isfile(file))  # noqa: PTH113

    def run(self, output: Path, scratch: Path, more: Sequence[str], address: str) -> None:
        """Through the launcher, which must neither report it nor take it for the build's own."""
        settings = json.loads(self.settings.read_bytes())
        launcher = process.native_file("optbench-launcher")
        if settings.get("launcher") != remembered_hash(launcher):
            raise OptbenchError(f"Another optbench made {self.output.name}. {_RUN_AGAIN}")
        settings |= {"reports": "", "links": ""}
        (scratch / "settings.json").write_text(json.dumps(settings))
        done = process.capture(
            [launcher, scratch / "settings.json", *_without_lists(self.words), *more, "-o", output],
            cwd=self.directory,
            env={**compile_cache_environment(), ADVISOR_VARIABLE: address},
        )
        if not done.ok:
            raise OptbenchError(f"Making {self.output.name} again failed: {done.text[-1000:]}")


class Origin(NamedTuple):
    compile: Command | None  # None under LTO, where the link generates the code.
    input: str  # The link's word for the object, or for its archive.
    link: Command


def origin(build: Path, function: Function) -> Origin:
    """The commands that made the copy of the function that the linker took."""
    commands = recorded_commands(build)
    link = commands.get(function.module.path.resolve())
    if not link or not link.settings.exists():
        raise OptbenchError(
            f"{function.module.path} was not made by a link alone, or is an earlier optbench's. "
            + _RUN_AGAIN
        )
    compiles = [each for each in commands.values() if _defines(each, function)]
    found: dict[Path, Origin] = {}
    for (word, file), command in itertools.product(link.inputs(), compiles):
        if holds(file, command.output):
            found.setdefault(command.output, Origin(command, word, link))
    place = max(function.origin.number - 1, 0)
    return list(found.values())[place] if place < len(found) else Origin(None, "", link)


def build_of(module: Path) -> Path:
    for folder in module.parents:
        if (folder / MARKER / "summary.json").exists():
            return folder
    raise OptbenchError(f"The build of {module} is gone or unfinished. {_RUN_AGAIN}")


def served_models(build: Path) -> list[Model]:
    """Those that made the build, which must be as they were, like all else that it read."""
    asked = json.loads((build / MARKER / "summary.json").read_bytes()).get("made_with", {})
    made = {key: asked.get(kind.field, {}) for key, kind in KINDS.items()}
    specs = {key: each["model"] for key, each in made.items() if each.get("mode") == "served"}
    models = resolve_models(specs, Path(), asked.get("parameters", {}), asked.get("flags", []))
    for key, model in models.items():
        if model.sha256 != made[key]["model_sha256"]:
            raise OptbenchError(f"{model.name} has changed since the run. {_RUN_AGAIN}")
    if not is_unchanged(build, list(models.values())):
        raise OptbenchError(
            f"A source, or a policy's file, has changed since the run. {_RUN_AGAIN}"
        )
    return list(models.values())


class Rebuild:
    """Its files go into `scratch`."""

    def __init__(self, build: Path, function: Function, models: list[Model], scratch: Path) -> None:
        self._models, self._scratch = models, scratch
        self._compile, self._input, self._link = origin(build, function)
        self.product = scratch / (self._compile or self._link).output.name

    def compile(self, answer: Answer) -> str:
        """Makes `product`. Gives the inliner's remarks, which alone name its calls, as YAML."""
        remarks, more = self._scratch / "remarks.yaml", []
        if self._compile and any(model.kind is INLINER for model in self._models):
            more = [*_REMARKS, f"-foptimization-record-file={remarks}"]
        with AdvisorServer(_Steered(self._models, answer), self._scratch) as server:
            (self._compile or self._link).run(self.product, self._scratch, more, server.address)
        return remarks.read_text(errors="replace") if more else ""

    def link(self, output: Path, answer: Answer) -> None:
        """The function's module, with the latest `product` in it."""
        if not self._compile:
            output.write_bytes(self.product.read_bytes())
            output.chmod(0o755)
            return
        words = replaced(self._link.words, self._input, self.product)
        link = dataclasses.replace(self._link, words=words)
        with AdvisorServer(_Steered(self._models, answer), self._scratch) as server:
            link.run(output, self._scratch, [], server.address)


def replaced(link: Sequence[str], word: str, substitute: Path) -> list[str]:
    """A link's words with `substitute` for the object that `word` names, or holds as an archive."""
    if not word.endswith(".a") and not word.startswith("-l"):
        return [str(substitute) if each == word else each for each in link]
    # With its symbols defined, the linker leaves the archive's member alone.
    return [link[0], str(substitute), *link[1:], "-Wl,--allow-multiple-definition"]


class _Steered(Policies):
    """Opens the models' channels, but loads none of them."""

    def __init__(self, models: list[Model], answer: Answer) -> None:
        super().__init__(models)
        self._answer = answer

    def __enter__(self) -> Self:
        return self

    def answer(self, question: Question) -> Reply:
        return self._answer(question)


def recorded_commands(build: Path) -> dict[Path, Command]:
    commands = {}
    for record in (build / MARKER).glob("commands/*"):
        output, directory, settings, *words = os.fsdecode(record.read_bytes()).split("\0")[:-1]
        commands[Path(output)] = Command(Path(output), Path(directory), Path(settings), words)
    return commands


def _defines(command: Command, function: Function) -> bool:
    file = command.output
    name, source = plain_name(function.symbol), function.origin.file
    return (
        "-c" in command.words
        and file.is_file()
        and _core.inspect_module(file).elf
        and any(
            plain_name(symbol) == name and own == source
            for symbol, _, own in _core.ElfFile(file).functions()
        )
    )


def holds(file: Path, member: Path) -> bool:
    """Whether it is that object or an archive with it. A thin archive has only its name."""
    with (
        contextlib.suppress(ValueError),  # It is empty.
        file.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content,
    ):
        if content[:7] == b"!<thin>":
            return content.find(os.fsencode(os.path.relpath(member, file.parent) + "/")) >= 0
        return content.find(member.read_bytes()) >= 0
    return False


def _without_lists(words: Sequence[str]) -> list[str]:
    """Dependency lists and maps are the build's, and would be overwritten."""
    kept: list[str] = []
    for last, word in zip(["", *words], words, strict=False):
        if last in ("-MF", "-MT", "-MQ", "-MJ") or word.startswith(("-M", "-Wp,-M")):
            continue
        kept.append(word)
    options = [each for each in ("--dependency-file", "-Map") if any(each in word for word in kept)]
    return [*kept, *(f"-Wl,{option}=/dev/null" for option in options)]
