"""The first stage of PGO: run a training build, and merge its profiles."""

import dataclasses
import tempfile
from pathlib import Path

from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.cache.store import remembered_hash
from compiler_opt.cache.trace import Trace
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import UNCOUNTED, CannotListError, Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.shared_set_up import SharedSetUp
from compiler_opt.results.model import Failure
from compiler_opt.suites.base import Suite
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.files import scratch_folder, write_atomically

# Every case, the same number of times, whatever is measured later: training for a fixed time
# would give another profile, and so another binary, in every run.
_LIMITS = Limits(iterations=10)


def trainer(suite: Suite, compiler: Compiler) -> Compiler:
    """A profile fits only the code that it was made for, which any -D or -march may change."""
    return Compiler(compiler.toolchain, tuple(suite.training_flags(compiler.flags)))


def train(
    suite: Suite, compiler: Compiler, directory: Path, jobs: int | None, fresh: bool = False
) -> dict[str, Path]:
    """Each program's profile. Variants with the same trainer() share them."""
    toolchain = compiler.toolchain
    profdata = toolchain.tool("llvm-profdata")
    title = f"for training (clang {toolchain.major})"
    build = make_build(
        suite, compiler, "training", directory, title=title, profiles={}, jobs=jobs, fresh=fresh
    )
    # Named after the executable's contents, because a wrong profile compiles silently.
    folder = directory / build_dirs.MARKER / "profiles"
    profiles = {
        each.name: folder / f"{each.path.name}-{remembered_hash(each.path)[:16]}.profdata"
        for each in build.programs
    }
    lacking = [each for each in build.programs if fresh or not profiles[each.name].exists()]
    with console.progress("Training") as advance:
        for number, program in enumerate(lacking, 1):
            _train(program, profdata, profiles[program.name])
            advance(number, len(lacking))
    return profiles


def _train(program: Program, profdata: Path, output: Path) -> None:
    """Alone, since nothing is known yet of the files that the program writes."""
    with scratch_folder() as scratch:
        trace = Trace(ignored=scratch)

        def run() -> None:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            write_atomically(output, _profile(program, SharedSetUp(trace), profdata, folder))

        trace.record(run)


def _profile(program: Program, shared_set_up: SharedSetUp, profdata: Path, folder: Path) -> bytes:
    harness = harness_of(program)
    environment = {**program.environment, "LLVM_PROFILE_FILE": str(folder / "%p.profraw")}
    writing = dataclasses.replace(program, environment=environment)
    request = Request(writing, [], [], UNCOUNTED, _LIMITS, shared_set_up=shared_set_up)
    try:
        cases = harness.list_for(request)
        for listing in folder.iterdir():
            listing.unlink()
        request = dataclasses.replace(request, cases=cases, chosen=range(len(cases)))
        failures = [each for _, each in harness.collect(request) if isinstance(each, Failure)]
        # A process that crashes writes no profile, and takes that of its earlier cases with it.
        if any(failure.status in ("crashed", "timeout") for failure in failures):
            console.warn(f"A case of {program.name} crashed or hung, so its profile is partial.")
        if not any(folder.iterdir()):
            harness.list_cases(writing, _LIMITS)
    except CannotListError as error:
        raise OptbenchError(f"Cannot train {program.name}: {error}\n{error.output}") from None
    finally:
        shared_set_up.drop()
    merged = folder / "merged"
    output = process.capture([profdata, "merge", "-o", merged, *folder.iterdir()])
    if not output.ok:
        cause = failures[0].message if failures else output.text
        raise OptbenchError(f"Training {program.name} gave no profile:\n{cause}")
    return merged.read_bytes()
