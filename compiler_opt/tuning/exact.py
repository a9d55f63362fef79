"""Counts what a policy makes of a suite, by building and running it."""

import contextlib
import dataclasses
import functools
import os
import uuid
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from compiler_opt.advisors.kinds import EVICTION, KINDS
from compiler_opt.advisors.models import Model, resolve_model
from compiler_opt.building.compilers import Compiler, prepare_compilers
from compiler_opt.engines.exact import COUNTERS
from compiler_opt.errors import OptbenchError, UsageError, did_you_mean
from compiler_opt.experiment.config import Experiment, open_config, validated
from compiler_opt.experiment.runner import Places, run_experiment
from compiler_opt.measuring.sampling import Session
from compiler_opt.model.variant import Variant
from compiler_opt.report.frames import samples
from compiler_opt.results.functions import STATIC_COUNTERS
from compiler_opt.support import console
from compiler_opt.support.files import StrPath, scratch_folder, user_path
from compiler_opt.toolchain.advisor_choice import choose_advisor

_NAME = "scored"

Policy = Callable[..., Any] | StrPath


class ExactScorer:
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
        self.kind = KINDS[decides or next(iter(named), EVICTION.key)]
        self._parameters = chosen.parameters
        without: dict[str, Any] = {self.kind.key: None, "build_path": None}
        if self.kind is EVICTION:
            without["advisor"] = "default"
        if named in ([], [self.kind.key]):  # No policy is left to take them.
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
        self.counters, self.jobs = list(self._experiment.counters or ()), experiment.jobs
        stack = contextlib.ExitStack()
        weakref.finalize(self, stack.close)
        folder = user_path(output_dir) if output_dir else stack.enter_context(scratch_folder())
        self._places = Places(base, folder / "builds", {})
        self._session = Session()

        suite = experiment.suite
        suite.check()
        self.plain = prepare_compilers({_NAME: chosen}, base, self._places.builds, suite)[_NAME]
        self.flags = suite.host_flags(self.plain.toolchain, chosen.flags)
        trial = Model("trial", "", call=self.kind.mock, kind=self.kind)
        self._served = choose_advisor(self.plain.toolchain, "release", trial, self.flags)

    @functools.cached_property
    def baseline(self) -> pd.DataFrame:
        """The rows for LLVM's own heuristic, as they were first counted."""
        return self.count(None)

    def count(self, model: Model | None) -> pd.DataFrame:
        return self._run(self._serving(model) if model else self.plain, self._places)

    def count_with_flag(self, flag: str, output: Path) -> None:
        """Writes a result for LLVM's own heuristic. A training build does not get the flag."""
        first, *rest = self.plain.advisors
        advisors = (dataclasses.replace(first, flags=[*first.flags, flag]), *rest)
        places = dataclasses.replace(self._places, outputs={_NAME: output})
        self._run(dataclasses.replace(self.plain, advisors=advisors), places)

    def _run(self, compiler: Compiler, places: Places) -> pd.DataFrame:
        with console.quiet():
            results = run_experiment(self._experiment, places, self._session, {_NAME: compiler})
        # Without its failed cases, a policy that breaks the program would score best.
        for failure in results[_NAME].failures:
            if failure["status"] != "skipped":
                name = failure.get("name") or failure["executable"]
                raise OptbenchError(f"With this policy, {name} failed: {failure['message']}")
        self._session = Session(known_unpaced=True)
        return samples(results[_NAME])

    def model(self, policy: object, parameters: Mapping[str, Any]) -> Model:
        if callable(policy):
            # Nothing shows whether a function has changed, but for its replies.
            name = getattr(policy, "__name__", repr(policy))
            return Model(name, uuid.uuid4().hex, call=policy, kind=self.kind, parameters=parameters)
        if not isinstance(policy, str | os.PathLike):
            raise UsageError(f"A policy is a function, a model's name or None, not {policy!r:.60}.")
        given = validated(Variant, {"parameters": parameters}, "the arguments").parameters
        model = resolve_model(os.fspath(policy), kind=self.kind)
        return dataclasses.replace(model, parameters={**self._parameters, **given})

    def _serving(self, model: Model) -> Compiler:
        others = [each for each in self.plain.advisors if each.kind is not self.kind]
        served = dataclasses.replace(self._served, model=model.for_flags(self.plain.flags))
        return dataclasses.replace(self.plain, advisors=(*others, served))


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
