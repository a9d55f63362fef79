"""The first stage of PGO: run a training build, and merge its profiles."""

import dataclasses
import os
import tempfile
from pathlib import Path

import msgspec

from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.cache.manifest import (
    UNSEEN,
    Manifest,
    Observer,
    describe_change,
    facts_of,
    surroundings,
)
from compiler_opt.cache.paths import PathMap
from compiler_opt.cache.store import remembered_hash
from compiler_opt.cache.trace import Trace
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import UNCOUNTED, CannotListError, Limits, Request
from compiler_opt.harnesses.command_steps import CommandStep, ScriptedProgram
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.shared_set_up import SharedSetUp
from compiler_opt.results.model import Failure
from compiler_opt.suites.base import Suite
from compiler_opt.suites.checkouts import Checkout
from compiler_opt.suites.commands import for_training
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.files import data_hash, scratch_folder, write_atomically

# Every case, the same number of times, whatever is measured later: training for a fixed time
# would give another profile, and so another binary, in every run.
# Tests share a process, as a fork would end without writing its profile.
_LIMITS = Limits(iterations=10, isolation="none")
_VARIABLE = "LLVM_PROFILE_FILE"


def trainer(suite: Suite, compiler: Compiler) -> Compiler:
    """A profile fits only the code that it was made for, which any -D or -march may change."""
    return Compiler(compiler.toolchain, tuple(suite.training_flags(compiler.flags)))


def train(
    suite: Suite,
    compiler: Compiler,
    directory: Path,
    checkout: Checkout | None,
    jobs: int | None,
    fresh: bool,
) -> dict[str, Path]:
    """Each program's profile. Variants with the same trainer() share them."""
    toolchain = compiler.toolchain
    profdata = toolchain.tool("llvm-profdata")
    title = f"for training (clang {toolchain.major})"
    trained = for_training(suite)
    build = make_build(
        trained,
        compiler,
        "training",
        directory,
        title=title,
        profiles={},
        checkout=checkout,
        jobs=jobs,
        fresh=fresh,
    )
    ours = directory / build_dirs.MARKER
    profiles, lacking = {}, []
    for program in build.programs:
        name = f"{program.path.name}-{data_hash(program.name)[:8]}"
        profile = profiles[program.name] = ours / "profiles" / f"{name}.profdata"
        facts, now = ours / "trained-on" / name, _observer(program, directory)
        if fresh or not profile.exists() or not _still_holds(facts, now):
            lacking.append((program, profile, facts, now))
    # A failed case is reported when it is measured, but a command for training never is.
    must_pass = trained is not suite
    with console.progress("Training") as advance:
        for number, (program, profile, facts, now) in enumerate(lacking, 1):
            facts.unlink(missing_ok=True)
            trace = _train(program, profdata, profile, must_pass)
            write_atomically(facts, msgspec.msgpack.encode(_manifest(trace, now)))
            advance(number, len(lacking))
    return profiles


def _observer(program: Program, directory: Path) -> Observer:
    """A wrong profile compiles silently, so one is kept only while its run would be the same."""
    fields = (getattr(program, each.name) for each in dataclasses.fields(program))
    settings = {
        "its command": data_hash([repr(each) for each in fields if not callable(each)]),
        "its code": data_hash(list(map(remembered_hash, program.modules))),
    }
    return Observer(PathMap([directory]), surroundings() | settings)


def _still_holds(file: Path, now: Observer) -> bool:
    try:
        manifest = msgspec.msgpack.decode(file.read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return False
    if changed := list(manifest.changed(now)):
        console.detail(f"Training again, as {describe_change(changed, now)}.")
    return not changed


def _manifest(trace: Trace, now: Observer) -> Manifest:
    if not trace.started or not trace.complete:
        return Manifest({UNSEEN})
    read = (
        now.fact(path, use) for path, use in trace.inputs.items() if not trace.has_altered(path)
    )
    return Manifest({*read, *facts_of(now.settings)})


def _train(program: Program, profdata: Path, output: Path, must_pass: bool) -> Trace:
    """Alone, since nothing is known yet of the files that the program writes."""
    with scratch_folder() as scratch:
        trace = Trace(ignored=scratch)

        def run() -> None:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            content, failures = _profile(program, trace, profdata, folder)
            if failures and must_pass:
                said = f"{failures[0].message}\n{failures[0].output or ''}".strip()
                raise OptbenchError(f"A training command of {program.name} failed: {said}")
            write_atomically(output, content)

        trace.record(run)
        trace.inputs.pop(str(scratch), None)  # The runtime makes sure that its folders exist.
    return trace


def _with_unprofiled_tools(program: Program) -> Program:
    """A command that prepares or verifies may run the build's programs, and would leave a file."""
    if not isinstance(program, ScriptedProgram):
        return program

    def quiet(steps: tuple[CommandStep, ...]) -> tuple[CommandStep, ...]:
        return tuple(
            dataclasses.replace(step, environment=(*step.environment, (_VARIABLE, os.devnull)))
            for step in steps
        )

    cases = (
        dataclasses.replace(case, prepare=quiet(case.prepare), verify=quiet(case.verify))
        for case in program.cases
    )
    return dataclasses.replace(program, cases=tuple(cases))


def _profile(
    program: Program, trace: Trace, profdata: Path, folder: Path
) -> tuple[bytes, list[Failure]]:
    harness, shared_set_up = harness_of(program), SharedSetUp(trace)
    environment = {**program.environment, _VARIABLE: str(folder / "%p.profraw")}
    writing = dataclasses.replace(_with_unprofiled_tools(program), environment=environment)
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
        trace.update()  # Dropping closes its notes.
        shared_set_up.drop()
    merged = folder / "merged"
    output = process.capture([profdata, "merge", "-o", merged, *folder.iterdir()])
    if not output.ok:
        cause = failures[0].message if failures else output.text
        raise OptbenchError(f"Training {program.name} gave no profile:\n{cause}")
    return merged.read_bytes(), failures
