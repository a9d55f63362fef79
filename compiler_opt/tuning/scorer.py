"""Counts what one policy after another makes of a suite, for a program that tunes it."""

import contextlib
import dataclasses
import os
import uuid
import weakref
from collections.abc import Callable
from typing import Any

import pandas as pd

from compiler_opt.advisors.kinds import EVICTION, KINDS
from compiler_opt.advisors.models import Model, resolve_model
from compiler_opt.building.compilers import Compiler, prepare_compilers
from compiler_opt.engines.exact import COUNTERS
from compiler_opt.errors import OptbenchError, UsageError, did_you_mean
from compiler_opt.experiment.config import Experiment, open_config, validated
from compiler_opt.experiment.runner import Places, run_experiment
from compiler_opt.model.variant import Variant
from compiler_opt.report.frames import samples
from compiler_opt.results.functions import STATIC_COUNTERS
from compiler_opt.support import console
from compiler_opt.support.files import StrPath, scratch_folder, user_path
from compiler_opt.toolchain.advisor_choice import choose_advisor

_NAME = "scored"


def scorer(
    config: StrPath | None = None,
    output_dir: StrPath | None = None,
    *,
    variant: str | None = None,
    decides: str | None = None,
    **options: Any,
) -> "Scorer":
    """A reward function: score(policy, **parameters) gives the counts of each case.

    The policy takes the place of the `model`, `inliner` or `priority`, as `decides` says, of a
    variant: by default the first that has one. Without `output_dir` the builds are temporary.
    """
    return Scorer(config, output_dir, variant, decides, options)


class Scorer:
    def __init__(
        self,
        config: StrPath | None,
        output_dir: StrPath | None,
        variant: str | None,
        decides: str | None,
        options: dict[str, Any],
    ) -> None:
        experiment, base = open_config(config, options)
        chosen = _variant(experiment, variant, decides)
        named = [key for key in KINDS if getattr(chosen, key)]
        self._kind = KINDS[decides or next(iter(named), EVICTION.key)]
        self._parameters = chosen.parameters
        without: dict[str, Any] = {self._kind.key: None, "build_path": None}
        if self._kind is EVICTION:
            without["advisor"] = "default"
        if named in ([], [self._kind.key]):  # No policy is left to take them.
            without["parameters"] = {}
        chosen = chosen.model_copy(update=without)
        steady = (*COUNTERS, *STATIC_COUNTERS, "code_size")
        exact = [name for name in experiment.counters or () if name.lower() in steady]
        changes = {
            "variants": {_NAME: chosen},
            "counters": experiment.counters if options.get("counters") else exact or [*COUNTERS],
            "record_code_size": False,
            "simulation_budget": options.get("simulation_budget") or 0,
            "repetitions": options.get("repetitions") or 1,
            "precision": None,
            "time_budget": None,
        }
        self._experiment = experiment.model_copy(update=changes)
        stack = contextlib.ExitStack()
        weakref.finalize(self, stack.close)
        folder = user_path(output_dir) if output_dir else stack.enter_context(scratch_folder())
        self._places = Places(base, folder / "builds", {})

        suite = experiment.suite
        suite.check()
        self._plain = prepare_compilers({_NAME: chosen}, base, self._places.builds, suite)[_NAME]
        toolchain, trial = (
            self._plain.toolchain,
            Model("trial", "", call=self._kind.mock, kind=self._kind),
        )
        self._served = choose_advisor(
            toolchain, "release", trial, suite.host_flags(toolchain, chosen.flags)
        )

    def __call__(
        self, policy: Callable[..., Any] | StrPath | None = None, /, **parameters: Any
    ) -> pd.DataFrame:
        """A row for each case, as from `load`.

        The policy is a function, which gets the features and `parameters`, or what a variant's
        `model` may be, or None for LLVM's own heuristic.
        """
        if policy is None and parameters:
            raise UsageError(f"There is no policy to take {', '.join(parameters)}.")
        compiler = self._plain if policy is None else self._serving(self._model(policy, parameters))
        with console.quiet():
            results = run_experiment(self._experiment, self._places, compilers={_NAME: compiler})
        # Without its failed cases, a policy that breaks the program would score best.
        for failure in results[_NAME].failures:
            if failure["status"] != "skipped":
                name = failure.get("name") or failure["executable"]
                raise OptbenchError(f"With this policy, {name} failed: {failure['message']}")
        return samples(results[_NAME])

    def _model(self, policy: object, parameters: dict[str, Any]) -> Model:
        if callable(policy):
            # Nothing shows whether a function has changed, but for its replies.
            name = getattr(policy, "__name__", repr(policy))
            return Model(
                name, uuid.uuid4().hex, call=policy, kind=self._kind, parameters=parameters
            )
        if not isinstance(policy, str | os.PathLike):
            raise UsageError(f"A policy is a function, a model's name or None, not {policy!r:.60}.")
        given = validated(Variant, {"parameters": parameters}, "the arguments").parameters
        model = resolve_model(os.fspath(policy), kind=self._kind)
        return dataclasses.replace(model, parameters={**self._parameters, **given})

    def _serving(self, model: Model) -> Compiler:
        others = [each for each in self._plain.advisors if each.kind is not self._kind]
        served = dataclasses.replace(self._served, model=model.for_flags(self._plain.flags))
        return dataclasses.replace(self._plain, advisors=(*others, served))


def _variant(experiment: Experiment, name: str | None, decides: str | None) -> Variant:
    variants = experiment.variants
    if decides not in (None, *KINDS):
        raise UsageError(f"`decides` is one of {', '.join(KINDS)}, not {decides!r}.")
    if name is None:
        keys = [decides] if decides else list(KINDS)
        advised = (each for each in variants.values() if any(getattr(each, key) for key in keys))
        return next(advised, next(iter(variants.values())))
    if name not in variants:
        raise UsageError(f"The config has no variant '{name}'.{did_you_mean(name, variants)}")
    return variants[name]
