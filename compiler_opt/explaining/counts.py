"""One variant's counts for one case, checked against its result."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.engines.exact import COUNTERS
from compiler_opt.errors import UsageError
from compiler_opt.explaining.results import Variant, open_variant
from compiler_opt.results.model import Case, Row
from compiler_opt.results.profiles_reader import Block, Function, Module, Profile
from compiler_opt.support.console import printable

_RUN_AGAIN = "Run the experiment again with `optbench run`."

Weights = Mapping[str, float]  # A counter, as a weighted sum of the blocks' own counters.


@dataclasses.dataclass(frozen=True)
class Counts:
    variant: Variant
    case: Case
    iterations: int
    counters: dict[str, Weights]  # The result's exact counters, as typed.
    program: Module | None  # The executable itself, if any of its blocks ran.
    compiler: Path | None  # That built the modules.
    blocks: dict[Function, dict[Block, int]]  # With their executions.
    functions: dict[Function, Counter[str]]  # Over all iterations.
    sample: Row  # The row of the result that these counts add up to.
    repeats: bool  # Whether all rows do.

    @property
    def corrected(self) -> bool:
        return self.variant.about.executable(self.case[0]).counts_corrected


def read_counts(variant: Variant, case: Case) -> Counts:
    executable, _ = case
    if case not in variant.rows:
        raise UsageError(_not_measured(variant, case))
    names = [
        *(variant.about.counters or ()),
        *(variant.about.executable(executable).counters or ()),
    ]
    methods = {name: variant.about.method(name, executable) for name in names}
    counters: dict[str, Weights] = {
        name: how.weights or {how.substitute or name.lower(): 1}
        for name, how in methods.items()
        if how.blind_to_prebuilt
    }
    if not counters:
        raise UsageError(
            f"{variant.path} has no counts of the exact engine, which alone counts by function. "
            + _way_to_exact_counts(variant.context)
        )
    owner = _owner(variant, executable)
    profile = _profile(owner, case)
    sha256 = owner.about.executable(executable).instrumented_sha256
    program = next((module for module in profile.modules if module.sha256 == sha256), None)

    blocks: dict[Function, dict[Block, int]] = {}
    for block, executions in profile.executions.items():
        blocks.setdefault(block.function, {})[block] = executions
    functions = {function: weigh(its_blocks) for function, its_blocks in blocks.items()}
    totals = Counter[str]()
    for counts in functions.values():
        totals.update(counts)
    if totals:
        counters = {name: own for name, own in counters.items() if totals.keys() & own}

    rows = [row for row in variant.rows[case] if any(name in row for name in counters)]
    expected = {name: weighted(totals, own) / profile.iterations for name, own in counters.items()}
    matching = [row for row in rows if _agrees(row, expected)] if counters else variant.rows[case]
    rebuilt = program is None and any(
        str(each.path).endswith(f"/{executable}") for each in profile.modules
    )
    if rebuilt or not matching:
        raise UsageError(
            f"The block counts in {owner.profiles.path} are of another "
            f"{'build' if rebuilt else 'run'} than {variant.path}. {_RUN_AGAIN}"
        )
    compiler = (owner.context.get("compiler") or {}).get("path")
    return Counts(
        variant,
        case,
        profile.iterations,
        counters,
        program,
        Path(compiler) if compiler else None,
        blocks,
        functions,
        matching[0],
        repeats=len(matching) >= len(rows),
    )


def weigh(blocks: dict[Block, int]) -> Counter[str]:
    counts = Counter[str]()
    for block, executions in blocks.items():
        for counter, weight in block.weights.items():
            counts[counter] += weight * executions
    return counts


def weighted(counts: Counter[str], weights: Weights) -> float:
    return sum(counts[name] * weight for name, weight in weights.items())


def _agrees(row: Row, expected: dict[str, float]) -> bool:
    return all(
        math.isclose(row.get(name, math.nan), value, rel_tol=1e-14)
        for name, value in expected.items()
    )


def _owner(variant: Variant, executable: str) -> Variant:
    """The variant that ran: one with the same code as another is not measured again."""
    ours = variant.about.executable(executable)
    if not ours.same_code_as:
        return variant
    path = variant.path.with_name(f"{ours.same_code_as}.json")
    owner = open_variant(path) if path.is_file() else None
    if owner is None or owner.about.executable(executable).code_sha256 != ours.code_sha256:
        raise UsageError(
            f"'{variant.name}' shares the counts of {path}, which is "
            f"{'of another build' if owner else 'missing'}. {_RUN_AGAIN}"
        )
    return owner


def _way_to_exact_counts(context: Row) -> str:
    """Never the run that was just made."""
    settings, compiler = context.get("settings") or {}, context.get("compiler") or {}
    asked = {name.lower() for name in settings.get("counters") or COUNTERS}
    if (context.get("suite") or {}).get("kind") == "wasm":
        return "It cannot count the wasm suite."
    if not compiler:
        return "It cannot count a prebuilt executable. Let `optbench run` build it with clang."
    if "clang" not in (version := str(compiler.get("version"))).lower():
        return (
            f"It counts only what clang builds, and this is {version}. Use clang in all variants."
        )
    if settings.get("engine") in ("auto", "exact") and asked & {*COUNTERS}:
        return "That run could not use it, and said why. It needs clang in all variants."
    return 'Run again with engine = "auto" and a counter such as "instructions".'


def _profile(owner: Variant, case: Case) -> Profile:
    if profile := owner.profiles.read(*case):
        return profile
    if owner.profiles.path.exists():
        raise UsageError(f"{owner.profiles.path} has no block counts of this case. {_RUN_AGAIN}")
    raise UsageError(
        f"{owner.path} has no block counts beside it ({owner.profiles.path.name}): an earlier "
        f"optbench wrote it, or it was copied alone. {_RUN_AGAIN}"
    )


def _not_measured(variant: Variant, case: Case) -> str:
    why = "" if variant.context.get("complete", True) else " Its run has not finished."
    if failure := variant.failures.get(case) or variant.failures.get((case[0], "")):
        why = f" Its status is '{failure.get('status')}': {failure.get('message')}"
    return printable(f"The variant '{variant.name}' has no sample of '{case[1]}'.{why}")
