"""Counts what one policy after another makes of a suite, for a program that tunes it."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from compiler_opt.advisors.models import Model
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console
from compiler_opt.support.files import StrPath
from compiler_opt.tuning.exact import ExactScorer, Policy
from compiler_opt.tuning.fast.calibration import calibrated
from compiler_opt.tuning.fast.estimator import Estimator


def scorer(
    config: StrPath | None = None,
    output_dir: StrPath | None = None,
    *,
    variant: str | None = None,
    decides: str | None = None,
    fast: bool = False,
    **options: Any,
) -> "Scorer":
    """A reward function: score(policy, **parameters) gives the counts of each case.

    The policy takes the place of the `model`, `inliner` or `priority`, as `decides` says, of a
    variant: by default the first that has one. Without `output_dir` the builds are temporary.
    With `fast` the counts are estimated, and nothing is built or run for a score.
    """
    return Scorer(ExactScorer(config, output_dir, variant, decides, options), fast)


class Scorer:
    def __init__(self, exact: ExactScorer, fast: bool) -> None:
        self._exact, self._wants_fast = exact, fast
        self._estimator: Estimator | None = None
        self.why_not_fast: str | None = None
        if fast:
            _ = exact.baseline  # A suite that does not work is no reason to fall back.
            try:
                self._estimator = calibrated(exact)
            except OptbenchError as error:
                self.why_not_fast = str(error)
                console.warn(f"The exact scorer answers in place of the fast one. {error}")

    def __call__(self, policy: Policy | None = None, /, **parameters: Any) -> pd.DataFrame:
        """A row for each case, as from `load`.

        The policy is a function, which gets the features and `parameters`, or what a variant's
        `model` may be, or None for LLVM's own heuristic.
        """
        if self._estimator is None:
            return self.exact(policy, **parameters)
        if model := self._model(policy, parameters):
            return self._estimator(model)
        return self._exact.baseline.assign(estimated=False)

    def exact(self, policy: Policy | None = None, /, **parameters: Any) -> pd.DataFrame:
        """The same from a real build and run, even if this scorer is fast."""
        return self._count(self._model(policy, parameters))

    def map(
        self,
        policy: Policy,
        population: Iterable[Mapping[str, Any]],
        *,
        scheduler: str | None = None,
    ) -> list[pd.DataFrame | None]:
        """Scores the policy with each set of parameters. One that fails gets None and a warning.

        A fast scorer uses all cores, or the workers of the Dask cluster at `scheduler`.
        """
        if policy is None:
            raise UsageError("`map` needs a policy. For LLVM's own heuristic, call the scorer.")
        models = []
        for parameters in population:
            if not isinstance(parameters, Mapping):
                raise UsageError(f"`map` takes a list of dicts, and got {parameters!r:.60} in it.")
            models.append(self._exact.model(policy, parameters))
        if self._estimator:
            scores = self._estimator.map(models, scheduler, self._exact.jobs)
        else:
            if scheduler is not None:
                console.warn("Only the fast scorer uses a cluster. This machine does the work.")
            scores = list(map(self._try_count, models))
        for number, score in enumerate(scores):
            if isinstance(score, OptbenchError):
                console.warn(f"The parameters at index {number} have no score. {score}")
        return [None if isinstance(score, OptbenchError) else score for score in scores]

    def _model(self, policy: Policy | None, parameters: Mapping[str, Any]) -> Model | None:
        if policy is None and parameters:
            raise UsageError(f"There is no policy to take {', '.join(parameters)}.")
        return None if policy is None else self._exact.model(policy, parameters)

    def _count(self, model: Model | None) -> pd.DataFrame:
        rows = self._exact.count(model)
        return rows.assign(estimated=False) if self._wants_fast else rows

    def _try_count(self, model: Model) -> pd.DataFrame | OptbenchError:
        try:
            return self._count(model)
        except OptbenchError as error:
            return error
