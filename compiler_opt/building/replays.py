"""Compiles one function's file again with other decisions, and leaves its build as it was."""

import json
from pathlib import Path
from typing import Self

from compiler_opt.advisors.channel import AdvisorQuestion, Answer
from compiler_opt.advisors.kinds import INLINER, KINDS, Reply
from compiler_opt.advisors.models import Model, resolve_models
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.builds import is_unchanged
from compiler_opt.building.commands.record import RecordedCommand
from compiler_opt.building.commands.repeating import RUN_AGAIN, repeat
from compiler_opt.building.commands.search import commands_behind
from compiler_opt.errors import OptbenchError
from compiler_opt.results.profiles_format import Function
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import read_leniently
from compiler_opt.toolchain.arguments import Role
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, compile_cache_environment

_REMARKS = ("-fsave-optimization-record", "-foptimization-record-passes=inline-ml")


def build_of(module: Path) -> Path:
    for folder in module.parents:
        if (folder / MARKER / "summary.json").exists():
            return folder
    raise OptbenchError(f"The build of {module} is gone, unfinished or too old. {RUN_AGAIN}")


def served_models(build: Path) -> list[Model]:
    """The models that made the build. They and all else that it read must be as they were."""
    asked = json.loads((build / MARKER / "summary.json").read_bytes()).get("made_with", {})
    made = {key: asked.get(kind.field, {}) for key, kind in KINDS.items()}
    specs = {key: each["model"] for key, each in made.items() if each.get("mode") == "served"}
    models = resolve_models(specs, Path(), asked.get("parameters", {}), asked.get("flags", []))
    for key, model in models.items():
        if model.sha256 != made[key]["model_sha256"]:
            raise OptbenchError(f"{model.name} has changed since the run. {RUN_AGAIN}")
    if not is_unchanged(build, list(models.values()), only_read=True):
        raise OptbenchError(f"A source, or a policy's file, has changed since the run. {RUN_AGAIN}")
    return list(models.values())


class FunctionRebuild:
    """Makes a function's object and module again, in `scratch`."""

    def __init__(self, build: Path, function: Function, models: list[Model], scratch: Path) -> None:
        self._models, self._scratch = models, scratch
        self._compile, self._input, self._link = commands_behind(build, function)
        self.product = scratch / (self._compile or self._link).output.name

    def compile(self, answer: Answer) -> str:
        """Makes `product`. Gives the inliner's remarks, which alone name its calls, as YAML."""
        command = (self._compile or self._link).without(Role.SIDE_OUTPUT)
        if not self._compile or all(model.kind is not INLINER for model in self._models):
            self._repeat(command, self.product, answer)
            return ""
        remarks = self._scratch / "remarks.yaml"
        command = command.plus(*_REMARKS, f"-foptimization-record-file={remarks}")
        self._repeat(command, self.product, answer)
        return read_leniently(remarks)

    def link(self, output: Path, answer: Answer) -> None:
        """Writes the function's module, with the latest `product` in it."""
        if not self._compile:
            output.write_bytes(self.product.read_bytes())
            output.chmod(0o755)
            return
        link = self._link.with_object(self._input, self.product)
        self._repeat(link.with_kept_code(), output, answer)

    def _repeat(self, command: RecordedCommand, output: Path, answer: Answer) -> None:
        with AdvisorServer(_SteeredPolicies(self._models, answer), self._scratch) as server:
            repeat(
                command, output, {**compile_cache_environment(), ADVISOR_VARIABLE: server.address}
            )


class _SteeredPolicies(Policies):
    """Opens the models' channels, but loads none of them."""

    def __init__(self, models: list[Model], answer: Answer) -> None:
        super().__init__(models)
        self._answer = answer

    def __enter__(self) -> Self:
        return self

    def answer(self, question: AdvisorQuestion) -> Reply:
        return self._answer(question)
