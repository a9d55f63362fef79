"""Makes the variants' builds, each after the training or the profile that it needs."""

from collections.abc import Mapping
from pathlib import Path

from compiler_opt.building import profiles
from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.building.profiles import Profile
from compiler_opt.building.training import train, trainer
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.experiment.config import Experiment
from compiler_opt.suites.base import Role
from compiler_opt.suites.build import Build
from compiler_opt.suites.checkouts import Checkout, of_folder, of_revision
from compiler_opt.suites.profiled import ProfiledSuite
from compiler_opt.support import console
from compiler_opt.support.files import data_hash

_PROFILE_FLAGS = tuple(
    f"-fprofile-{kind}" for kind in ("use", "generate", "instr-use", "instr-generate", "sample-use")
)


def checkouts_of(experiment: Experiment, scratch: Path) -> dict[str, Checkout]:
    """If one variant has sources of its own, all get a copy, so that their paths are alike."""
    if not any(each.source or each.revision for each in experiment.variants.values()):
        return {}
    made: dict[tuple[Path, str | None], Checkout] = {}
    checkouts = {}
    for name, variant in experiment.variants.items():
        source, revision = variant.source or experiment.suite.copiable_source, variant.revision
        if not source or not source.is_dir():
            raise UsageError(f"The source of '{name}', {source}, is not a folder.")
        if (source, revision) not in made:
            own = of_revision(source, revision, scratch) if revision else of_folder(source)
            made[source, revision] = own
            console.note(f"{name} is {_described(own)}.")
        checkouts[name] = made[source, revision]
    if len({len(bytes(each.project)) for each in made.values()}) > 1:
        console.warn(
            "The variants' sources lie at unlike places in their repositories, which a program can "
            "see and which can move its counts."
        )
    return checkouts


def _described(checkout: Checkout) -> str:
    name, commit = checkout.revision.get("name"), checkout.revision.get("commit")
    if not commit:
        return str(checkout.top)
    if name:
        return f"the commit {commit[:12]}" + f" ({name})" * (not commit.startswith(name))
    edits = " with uncommitted changes" * bool(checkout.revision.get("modified"))
    return f"the working tree at {commit[:12]}{edits}"


class Builder:
    def __init__(
        self,
        experiment: Experiment,
        compilers: Mapping[str, Compiler],
        checkouts: Mapping[str, Checkout],
        builds: Path,
        *,
        fresh: bool,
    ) -> None:
        """Refuses a profile that cannot be used before anything is built."""
        self._experiment, self._compilers = experiment, compilers
        self._checkouts, self._builds, self._fresh = checkouts, builds, fresh
        self._given: dict[str, Profile] = {}  # By variant.
        # These two go by _code_of().
        self._trained: dict[str, tuple[dict[str, Path], Profile | None]] = {}
        self._checked: set[str] = set()
        for name, compiler in compilers.items():
            suite = experiment.suite_of(name)
            path = suite.profile if isinstance(suite, ProfiledSuite) else None
            if path or suite.trains:
                _check_for_pgo(name, compiler)
            if path:
                self._given[name] = profiles.given(compiler.toolchain, path, builds)

    def build(self, name: str, role: Role, directory: Path, *, relinks: bool) -> Build:
        try:
            return self._build(name, role, directory, relinks)
        except OptbenchError as error:
            if name not in self._checkouts:
                raise
            copy = f"'{name}' is built from a copy of {_described(self._checkouts[name])}"
            raise type(error)(
                f"{error}\n{copy}, without .git or what git ignores. If the build needs such a "
                "file, commit it or name it by its absolute path. If it asks git for a version, "
                "give it one in `cmake_options` or `build`."
            ) from None

    def _build(self, name: str, role: Role, directory: Path, relinks: bool) -> Build:
        suite, compiler = self._experiment.suite_of(name), self._compilers[name]
        code = self._code_of(name)
        if suite.trains and code not in self._trained:
            self._trained[code] = self._train(name, code)
        by_program, profile = self._trained.get(code, ({}, self._given.get(name)))
        build = make_build(
            suite,
            compiler,
            role,
            directory,
            title=f"{name} ({role})",
            profiles=by_program,
            profile=profile,
            checkout=self._checkouts.get(name),
            jobs=self._experiment.jobs,
            relinks=relinks,
            fresh=self._fresh,
        )
        if name in self._given and code not in self._checked:
            profiles.check_fit(compiler.toolchain, self._given[name], directory, f"'{name}'")
            self._checked.add(code)
        return build

    def _code_of(self, name: str) -> str:
        """Is the same for the variants that one profile describes."""
        suite = self._experiment.suite_of(name)
        training = trainer(suite, self._compilers[name])
        variant = self._experiment.variants[name]
        own = variant.suite_keys | variant.model_dump(
            include={"source", "revision"}, exclude_none=True
        )
        return data_hash([training.toolchain.cc, training.flags, *filter(None, [own])])[:8]

    def _train(self, name: str, code: str) -> tuple[dict[str, Path], Profile | None]:
        """Gives a profile for each program, or else one for all."""
        suite, named = self._experiment.suite_of(name), self._experiment.variants[name].build_path
        compiler = trainer(suite, self._compilers[name])
        folder = (
            suite.directory_of("training", named) if named else self._builds / f"training-{code}"
        )
        checkout = self._checkouts.get(name)
        parts = train(suite, compiler, folder, checkout, self._experiment.jobs, self._fresh)
        if suite.adds_profile_flags:
            return parts, None
        return {}, profiles.merged(compiler.toolchain, parts.values(), folder, self._builds)


def _check_for_pgo(name: str, compiler: Compiler) -> None:
    if compiler.toolchain.is_gcc:
        raise UsageError(
            f"`pgo` and `profile` need clang, and '{name}' has GCC. Use clang, or turn PGO off "
            "with pgo = false in that variant, whose flags may then have -fprofile-use."
        )
    compiler.toolchain.tool("llvm-profdata")
    if flag := next((each for each in compiler.flags if each.startswith(_PROFILE_FLAGS)), None):
        raise UsageError(
            f"'{name}' has {flag}, and also gets a profile from `pgo` or `profile`. Remove the "
            "flag, or give that variant pgo = false."
        )
