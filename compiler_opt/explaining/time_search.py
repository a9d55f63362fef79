"""`optbench explain --time`: times mixes of two variants' code. docs/results.md has the fields."""

import contextlib
import io
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.building.layouts import with_layouts
from compiler_opt.building.mixed_programs import DifferingObject, ProgramMixer
from compiler_opt.engines.choose import plan_passes
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.experiment.config import Experiment
from compiler_opt.explaining.functions import demangled
from compiler_opt.explaining.halving import Effect, carriers
from compiler_opt.explaining.replay import experiment_of
from compiler_opt.explaining.stored_variants import StoredVariant, find_cases, open_variant
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.results.model import Case, Result
from compiler_opt.results.read import read_result
from compiler_opt.suites.build import Build
from compiler_opt.support import build_dirs, console
from compiler_opt.support.files import file_hash, scratch_folder
from compiler_opt.toolchain.installed import find_toolchain

_FINEST = 0.25  # In percent.
_PRECISION = 1 / 5  # A mix is timed to this share of the whole change.
_SHARE = 1 / 4  # One mix may take this share of the time that is left.


def explain_time(
    paths: tuple[Path, Path], executable: str | None, name: str, seconds: float
) -> dict[str, Any]:
    variants = list(map(open_variant, paths))
    cases = find_cases(variants[0], variants[1], executable, name)
    experiment = experiment_of(variants[1], measure_same_code=True)
    (base_build, base), (exp_build, exp) = map(_plain_build, variants, (case[0] for case in cases))
    timed = _effect(read_result(paths[0]), read_result(paths[1]), cases[1])
    toolchains = [find_toolchain(variant.context["compiler"]["path"]) for variant in variants]
    with contextlib.ExitStack() as stack:
        for build in (base_build, exp_build):  # Layouts are linked into them.
            stack.enter_context(build_dirs.locked(build, shared=False))
        mixer = ProgramMixer(
            (base_build, exp_build), exp, toolchains[1], stack.enter_context(scratch_folder())
        )
        if not mixer.parts:
            raise UsageError(
                "No object differs that could be mixed. That needs a timed run of variants whose "
                "code differs."
            )
        timer = _MixTimer(
            with_layouts([base], base_build, toolchains[0])[0], name, experiment, seconds
        )
        timer.expected = timed.change
        whole = timer.effect(mixer.mixed(mixer.parts))
        timer.expected = whole.change
        # Every mix has the variant's link, so what that carries would be laid on innocent code.
        rest = timer.effect(mixer.mixed([])) if whole.is_certain else None
        in_code = rest is not None and not rest.carries(whole.change)
        found = _carriers(mixer, timer, whole) if in_code else []
    return {
        "executable": cases[1][0],
        "name": name,
        "base": {"variant": variants[0].name},
        "exp": {"variant": variants[1].name},
        **whole._asdict(),
        "objects": len(mixer.parts),
        "timings": timer.timings,
        "elsewhere": rest._asdict() if rest and not in_code else None,
        "carriers": found,
    }


def _carriers(mixer: ProgramMixer, timer: "_MixTimer", whole: Effect) -> list[dict[str, Any]]:
    def of_objects(parts: Sequence[DifferingObject]) -> Effect:
        return timer.effect(mixer.mixed(parts))

    def within(
        parts: Sequence[DifferingObject], effect: Effect
    ) -> list[tuple[Sequence[str], Effect]]:
        if len(parts) == 1 and (names := mixer.separable(parts[0])):
            return carriers(
                names, effect, whole.change, lambda some: timer.effect(mixer.mixed(parts, some))
            )
        return [([name for part in parts for name in part.functions], effect)]

    return [
        {
            "files": [part.source for part in parts],
            "functions": list(map(demangled, functions)),
            **own._asdict(),
        }
        for parts, effect in carriers(mixer.parts, whole, whole.change, of_objects)
        for functions, own in within(parts, effect)
    ]


def _plain_build(variant: StoredVariant, executable: str) -> tuple[Path, Program]:
    """Finds the very build and program that were timed."""
    suite = experiment_of(variant).suite
    alias = build_dirs.alias(variant.context["variant"])
    build = suite.default_directory("plain", alias, variant.path.parent / "builds")
    wanted = variant.context["executables"].get(executable, {}).get("sha256")
    for program in suite.programs(build) if build.is_dir() else ():
        if program.name == executable and file_hash(program.path) == wanted:
            return build, program
    raise UsageError(
        f"The build that '{variant.name}' timed is not in {build}. Run the experiment again, with "
        "time among its counters and no build_path."
    )


def _effect(base: Result, exp: Result, case: Case) -> Effect:
    changes = compare_results(base, exp).changes
    for row in changes.get("time", ()):
        if row.case == case:
            return Effect(row.change, row.ci_low, row.ci_high)
    raise UsageError("The case was not timed. Run the experiment again, with the counter time.")


class _MixTimer:
    def __init__(self, base: Program, case: str, experiment: Experiment, seconds: float) -> None:
        self._base, self._case, self._experiment = base, case, experiment
        self._deadline = time.monotonic() + seconds
        self.expected = 0.0  # The whole change.
        self.timings = 0

    def effect(self, mix: Program) -> Effect:
        self.timings += 1
        sides = [
            BuiltVariant({"variant": name}, {"plain": Build([program], {}, {})}, None)
            for name, program in (("base", self._base), ("mix", mix))
        ]
        # What a run says of itself would be said for each mix, and name the wrong flags.
        with (
            console.progress(f"Timing mix {self.timings}"),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            base, exp = sample(sides, plan_passes(["time"], "auto", {}), self._settings())
        for failure in [*base.failures, *exp.failures]:
            raise OptbenchError(f"A mix of the variants' code failed: {failure.get('message')}")
        # The one layout that is left when linking fails is no mix, but the variant itself.
        if exp.context["optbench"]["executables"][mix.name].get("layouts", 1) < 2:
            raise OptbenchError(
                "A mix was not timed in two layouts: it did not link or run, or --time_budget is "
                "too short."
            )
        return _effect(base, exp, (mix.name, self._case))

    def _settings(self) -> Experiment:
        listed = re.escape(re.sub(r" #\d+$", "", self._case))
        changes = {
            "filter": f"^{listed}( #\\d+)?$",
            "precision": min(max(abs(self.expected) * 100 * _PRECISION, _FINEST), 100),
            "time_budget": max((self._deadline - time.monotonic()) * _SHARE, 1),
        }
        return self._experiment.model_copy(update=changes)
