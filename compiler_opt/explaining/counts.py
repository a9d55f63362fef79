"""One variant's counts for one case, checked against its result."""

import dataclasses
import math
from collections import Counter
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.explaining.results import Case, Variant, open_variant
from compiler_opt.report.text import printable
from compiler_opt.results.model import Row
from compiler_opt.results.profiles_reader import Block, Function, Module, Profile

_RUN_AGAIN = "Run the experiment again with `optbench run`."


@dataclasses.dataclass(frozen=True)
class Counts:
    variant: Variant
    case: Case
    iterations: int
    counters: dict[str, str]  # The result's exact counters as typed, and the weight of each.
    program: Module | None  # The executable itself, if any of its blocks ran.
    compiler: Path | None  # That built the modules.
    blocks: dict[Function, dict[Block, int]]  # With their executions.
    functions: dict[Function, Counter[str]]  # Over all iterations.
    sample: Row  # The row of the result that these counts add up to.
    repeats: bool  # Whether all rows do.


def read_counts(variant: Variant, case: Case) -> Counts:
    executable, _ = case
    if case not in variant.rows:
        raise UsageError(_not_measured(variant, case))
    described = variant.counters(executable)
    counters = {
        name: how.get("substitute", name.lower())
        for name, how in described.items()
        if how.get("engine") == "exact"
    }
    if not counters:
        raise UsageError(
            f"{variant.path} has no counts of the exact engine, which alone counts by function. "
            'Run again with engine = "auto" and a counter such as "instructions". A prebuilt '
            "executable has none."
        )
    owner = _owner(variant, executable)
    profile = _profile(owner, case)
    sha256 = owner.executable(executable).get("instrumented_sha256")
    program = next((module for module in profile.modules if module.sha256 == sha256), None)

    blocks: dict[Function, dict[Block, int]] = {}
    for block, executions in profile.executions.items():
        blocks.setdefault(block.function, {})[block] = executions
    functions = {function: weigh(its_blocks) for function, its_blocks in blocks.items()}
    totals = Counter[str]()
    for counts in functions.values():
        totals.update(counts)
    if totals:
        counters = {name: weight for name, weight in counters.items() if weight in totals}

    rows = [row for row in variant.rows[case] if any(name in row for name in counters)]
    expected = {name: totals[weight] / profile.iterations for name, weight in counters.items()}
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


def _agrees(row: Row, expected: dict[str, float]) -> bool:
    return all(
        math.isclose(row.get(name, math.nan), value, rel_tol=1e-14)
        for name, value in expected.items()
    )


def _owner(variant: Variant, executable: str) -> Variant:
    """The variant that ran: one with the same code as another is not measured again."""
    ours = variant.executable(executable)
    if "same_code_as" not in ours:
        return variant
    path = variant.path.with_name(f"{ours['same_code_as']}.json")
    owner = open_variant(path) if path.is_file() else None
    if owner is None or owner.executable(executable).get("code_sha256") != ours.get("code_sha256"):
        raise UsageError(
            f"'{variant.name}' shares the counts of {path}, which is "
            f"{'of another build' if owner else 'missing'}. {_RUN_AGAIN}"
        )
    return owner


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
