"""Runs an experiment: check everything, build what the counters need, measure."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.building.compilers import Compiler, FindToolchain, prepare_compilers
from compiler_opt.building.layouts import keep_unlike_orders
from compiler_opt.engines.base import Pass
from compiler_opt.engines.choose import announce, plan_passes
from compiler_opt.engines.costs import BuildCosts
from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import Experiment
from compiler_opt.experiment.variant_builds import Builder, checkouts_of
from compiler_opt.measuring.engine_limits import unusable_for_compiler, unusable_for_suite
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import Session, sample
from compiler_opt.measuring.whole_process import may_simulate, whole_pass
from compiler_opt.results.model import Result
from compiler_opt.suites.base import Role
from compiler_opt.suites.build import Build
from compiler_opt.suites.checkouts import Checkout
from compiler_opt.support import build_dirs, console
from compiler_opt.support.files import check_writable, scratch_folder
from compiler_opt.toolchain.installed import find_toolchain


@dataclasses.dataclass(frozen=True)
class Places:
    base: Path  # Relative paths of compilers and models start here.
    builds: Path  # For the builds that no one named a path for.
    outputs: Mapping[str, Path]  # By variant.
    clean: bool = False


def run_experiment(
    experiment: Experiment,
    places: Places,
    session: Session | None = None,
    compilers: Mapping[str, Compiler] | None = None,
) -> dict[str, Result]:
    """Builds and measures every variant. `compilers` replace those that the variants name."""
    fresh = bool(session and session.fresh)
    find = functools.cache(find_toolchain)  # Most variants share a compiler.
    passes = _plan(experiment, places.base, compilers or {}, find)
    experiment.suite.check()
    for name in (name for name, each in experiment.variants.items() if each.suite_keys):
        experiment.suite_of(name).check()
    named = [each.build_path for each in experiment.variants.values() if each.build_path]
    whole = whole_pass(passes, experiment)
    directories = _directories(experiment, [*passes, *filter(None, [whole])], places)
    # A suite may put builds outside the run's folder and the named ones.
    outside = [
        folder
        for folder in directories.values()
        if not any(map(folder.is_relative_to, [places.builds, *named]))
    ]
    for folder in [*named, *outside]:
        build_dirs.check_build_dir(folder)
    for output in places.outputs.values():
        check_writable(output)
    announce(passes)

    with contextlib.ExitStack() as stack:
        for folder in dict.fromkeys([places.builds, *named, *outside]):
            stack.enter_context(build_dirs.reserved(folder))
        checkouts = checkouts_of(experiment, stack.enter_context(scratch_folder()))
        compilers = compilers or prepare_compilers(
            experiment.variants, places.base, places.builds, experiment.suite, find
        )
        if places.clean:
            for folder in [*named, *outside]:
                build_dirs.empty_build_dir(folder)
        built = _build_all(experiment, compilers, checkouts, passes, directories, places, fresh)
        results = sample(built, passes, experiment, session)
        return dict(zip(compilers, results, strict=True))


def label(experiment: Experiment, variant: str, checkout: Checkout | None = None) -> dict[str, Any]:
    suite = experiment.suite_of(variant).model_dump(mode="json")
    revision = {"revision": checkout.revision} if checkout and checkout.revision else {}
    return {"variant": variant, "variants": list(experiment.variants), "suite": suite, **revision}


def _plan(
    experiment: Experiment, base: Path, ready: Mapping[str, Compiler], find: FindToolchain
) -> list[Pass]:
    unusable = unusable_for_suite(experiment.suite)
    for name, variant in experiment.variants.items():
        toolchain = ready[name].toolchain if ready else None
        toolchain = toolchain or (None if variant.llvm else find(variant.compiler, base))
        unusable = unusable_for_compiler(name, toolchain, variant.flags) | unusable
    counters = experiment.counters or experiment.suite.default_counters
    passes = plan_passes(counters, experiment.engine, unusable)
    named = any(counter.source == "code_size" for one in passes for counter in one.counters)
    if named or not experiment.record_code_size or BuildCosts.name in unusable:
        return passes
    (size,) = plan_passes(["code_size"], "auto", {})
    (counter,) = size.counters
    counter = dataclasses.replace(counter, traits={**counter.traits, "automatic": True})
    return [*passes, dataclasses.replace(size, counters=[counter])]


def _directories(
    experiment: Experiment, passes: Sequence[Pass], places: Places
) -> dict[tuple[str, Role], Path]:
    """Where each variant's measured builds go."""
    suite = experiment.suite
    directories: dict[tuple[str, Role], Path] = {}
    roles = sorted({counting.role for counting in passes}, key=lambda role: role != "plain")
    for name, variant in experiment.variants.items():
        for role in roles:
            if variant.build_path:
                folder = suite.directory_of(role, variant.build_path)
            else:
                folder = suite.default_directory(role, build_dirs.alias(name), places.builds)
            if folder in directories.values():
                raise UsageError(f"Two builds would share {folder}. Name another build_path.")
            suite.check_directory(folder)
            directories[name, role] = folder
    lengths = {(role, len(bytes(path.resolve()))) for (_, role), path in directories.items()}
    if len(lengths) > len(dict(lengths)):
        console.warn(
            "The variants' build directories have paths of unlike lengths, which a program can see "
            "and which can move its counts. Give each a build_path of the same length, or none."
        )
    return directories


def _build_all(
    experiment: Experiment,
    compilers: Mapping[str, Compiler],
    checkouts: Mapping[str, Checkout],
    passes: Sequence[Pass],
    directories: Mapping[tuple[str, Role], Path],
    places: Places,
    fresh: bool,
) -> list[BuiltVariant]:
    suite = experiment.suite
    relinks = experiment.layouts != 1 and any(one.noisy and not one.self_paced for one in passes)
    builder = Builder(experiment, compilers, checkouts, places.builds, fresh=fresh)
    builds: dict[str, dict[Role, Build]] = {name: {} for name in compilers}

    def build(name: str, role: Role) -> None:
        directory = directories[name, role]
        if not experiment.variants[name].build_path:
            build_dirs.link(suite.default_directory(role, name, places.builds), directory)
        builds[name][role] = builder.build(
            name, role, directory, relinks=relinks and role == "plain"
        )

    def variants() -> list[BuiltVariant]:
        return [
            BuiltVariant(
                label(experiment, name, checkouts.get(name)),
                own,
                places.outputs.get(name),
                {role: directories[name, role] for role in own},
            )
            for name, own in builds.items()
        ]

    # A build that only a simulation would use waits until it is known whether there can be one.
    spare = [key for key in directories if key[1] not in {counting.role for counting in passes}]
    for key in (key for key in directories if key not in spare):
        build(*key)
    for key in spare if spare and may_simulate(variants()) else ():
        build(*key)
    built = variants()
    if relinks:
        flags = [each.flags for each in compilers.values()]
        keep_unlike_orders([each.builds["plain"].programs for each in built], flags)
    return built
