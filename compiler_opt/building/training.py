"""The first stage of PGO: run a training build, and merge its profiles."""

import dataclasses
from pathlib import Path

from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import UNCOUNTED, CannotListError, Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.model.program import Program
from compiler_opt.suites.base import Suite
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.cache import remembered_hash
from compiler_opt.support.files import scratch_folder, write_atomically
from compiler_opt.toolchain.clang import Clang

# Every case, the same number of times, whatever is measured later: training for a fixed time
# would give another profile, and so another binary, in every run.
_LIMITS = Limits(iterations=10)


def train(suite: Suite, clang: Clang, directory: Path, jobs: int | None) -> dict[str, Path]:
    """Each program's profile. No variant's flags apply, so variants can share them."""
    profdata = clang.tool("llvm-profdata")
    title = f"for training (clang {clang.major})"
    build = make_build(
        suite, Compiler(clang), "training", directory, title=title, profiles={}, jobs=jobs
    )
    profiles = {}
    with console.progress("Training") as advance:
        for done, program in enumerate(build.programs):
            advance(done, len(build.programs))
            # Named after the executable's contents, because a wrong profile compiles silently.
            name = f"{program.path.name}-{remembered_hash(program.path)[:16]}.profdata"
            profiles[program.name] = profile = directory / build_dirs.MARKER / "profiles" / name
            if not profile.exists():
                write_atomically(profile, _profile(program, profdata))
    return profiles


def _profile(program: Program, profdata: Path) -> bytes:
    harness = harness_of(program)
    with scratch_folder() as folder:

        def writing_to(pattern: str) -> Program:
            environment = {**program.environment, "LLVM_PROFILE_FILE": str(folder / pattern)}
            return dataclasses.replace(program, environment=environment)

        try:
            cases = harness.list_cases(writing_to("listing"), _LIMITS)
        except CannotListError as error:
            raise OptbenchError(f"Cannot train {program.name}: {error}\n{error.output}") from None
        request = Request(writing_to("%p.profraw"), cases, range(len(cases)), UNCOUNTED, _LIMITS)
        failures = [each for each in harness.outcomes(request) if "status" in each]
        # A process that crashes writes no profile, and takes that of its earlier cases with it.
        if any(failure["status"] in ("crashed", "timeout") for failure in failures):
            console.warn(f"A case of {program.name} crashed or hung, so its profile is partial.")
        merged = folder / "merged"
        raw = [*folder.glob("*.profraw")] or [folder / "listing"]
        output = process.capture([profdata, "merge", "-o", merged, *raw])
        if not output.ok:
            cause = failures[0]["message"] if failures else output.text
            raise OptbenchError(f"Training {program.name} gave no profile:\n{cause}")
        return merged.read_bytes()
