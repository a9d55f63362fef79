"""One variant's counts for one case, checked against its result."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from compiler_opt.engines.exact import COUNTERS
from compiler_opt.errors import UsageError
from compiler_opt.explaining.stored_variants import StoredVariant, open_variant
from compiler_opt.results.fields import EXTERNAL_CALLS
from compiler_opt.results.model import Case, Row
from compiler_opt.results.profiles_format import Block, Function, Profile
from compiler_opt.support.console import printable

RUN_AGAIN = "Run the experiment again with `optbench run`."
_EXTERNAL = {EXTERNAL_CALLS: {EXTERNAL_CALLS: 1}}

Weights = Mapping[str, float]  # A counter, as a weighted sum of the blocks' own counters.


class Counts:
    def __init__(self, variant: StoredVariant, case: Case) -> None:
        self.variant, self.case = variant, case
        executable, _ = case
        if case not in variant.rows:
            raise UsageError(_not_measured(variant, case))
        self.corrected = variant.about.executable(executable).counts_corrected
        self.counters = exact_counters(variant, executable)
        if not self.counters and was_simulated(variant, case):
            raise UsageError(
                "Without the exact engine's counts, explaining needs both variants' call graphs, "
                f"as in {variant.profiles.path}. If they are missing, measure again. --decisions "
                "and reduce cannot use them."
            )
        if not self.counters:
            raise UsageError(
                f"{variant.path} has no counts by function of this case. Only the engines exact "
                f"and valgrind give them. {_way_to_exact_counts(variant.context)}"
            )
        owner = owner_of(variant, executable)
        self.compiler: str | None = (owner.context.get("compiler") or {}).get("path")
        self.iterations, modules, executions = _profile(owner, case)
        sha256 = owner.about.executable(executable).instrumented_sha256
        # The executable itself, if any of its blocks ran.
        self.program = next((module for module in modules if module.sha256 == sha256), None)

        # These hold sums over all iterations.
        self.blocks: dict[Function, dict[Block, int]] = defaultdict(dict)
        self.functions: dict[Function, Counter[str]] = defaultdict(Counter)
        self.calls: dict[Function, Counter[str]] = defaultdict(Counter)  # External ones, by callee.
        for block, times in executions.items():
            if block.callee is not None:
                self.calls[block.function][block.callee] += times
            if block.weights["instructions"]:  # Else it only counts a conditional tail call.
                self.blocks[block.function][block] = times
            counts = self.functions[block.function]
            for counter, weight in block.weights.items():
                counts[counter] += weight * times
        for function, counts in self.functions.items():
            counts.update({name: n * self.iterations for name, n in function.static.items()})
        if totals := self.total(self.functions):
            self.counters = {name: w for name, w in self.counters.items() if totals.keys() & w}

        rows = [row for row in variant.rows[case] if row.keys() & self.counters]
        matching = [
            row
            for row in rows or variant.rows[case]
            if self._adds_up_to(row, totals, self.counters)
        ]
        rebuilt = not self.program and any(str(m.path).endswith(f"/{executable}") for m in modules)
        if rebuilt or not matching:
            raise UsageError(
                f"The block counts in {owner.profiles.path} are of another "
                f"{'build' if rebuilt else 'run'} than {variant.path}. {RUN_AGAIN}"
            )
        self.sample = matching[0]  # The row of the result that these counts add up to.
        self.repeats = len(matching) >= len(rows)
        # Blocks that an earlier optbench stored do not say which of them call out.
        self.ranks_external_calls = self._adds_up_to(self.sample, totals, _EXTERNAL)

    def total(self, functions: Iterable[Function]) -> Counter[str]:
        counts = Counter[str]()
        for function in functions:
            counts.update(self.functions[function])
        return counts

    def _adds_up_to(self, row: Row, totals: Counter[str], counters: Mapping[str, Weights]) -> bool:
        expected = {name: weighted(totals, own) for name, own in counters.items()}
        return all(
            math.isclose(row.get(name, math.nan), total / self.iterations, rel_tol=1e-14)
            for name, total in expected.items()
        )


def weighted(counts: Counter[str], weights: Weights) -> float:
    return sum(counts[name] * weight for name, weight in weights.items())


def exact_counters(variant: StoredVariant, executable: str) -> dict[str, Weights]:
    """Gives the weights of the run's exact counters, by their names as the user typed them."""
    about, counters = variant.about, dict[str, Weights]()
    for name in [*(about.counters or ()), *(about.executable(executable).counters or ())]:
        if (how := about.method(name, executable)).blind_to_prebuilt:
            counters[name] = how.weights or {how.substitute or name.lower(): 1}
    return counters


def was_simulated(variant: StoredVariant, case: Case) -> bool:
    about = variant.about
    names = [*(about.counters or ()), *(about.executable(case[0]).counters or ())]
    simulated = {name for name in names if about.method(name, case[0]).engine == "valgrind"}
    return any(row.keys() & simulated for row in variant.rows.get(case, ()))


def owner_of(variant: StoredVariant, executable: str) -> StoredVariant:
    """The variant that ran: one with the same code as another is not measured again."""
    ours = variant.about.executable(executable)
    if not ours.same_code_as:
        return variant
    path = variant.path.with_name(f"{ours.same_code_as}.json")
    owner = open_variant(path) if path.is_file() else None
    if owner is None or owner.about.executable(executable).code_sha256 != ours.code_sha256:
        raise UsageError(
            f"'{variant.name}' shares the counts of {path}, which is "
            f"{'of another build' if owner else 'missing'}. {RUN_AGAIN}"
        )
    return owner


def _way_to_exact_counts(context: Row) -> str:
    """Advises how to get exact counts, without suggesting the run that was just made."""
    settings, compiler = context.get("settings") or {}, context.get("compiler") or {}
    asked = {name.lower() for name in settings.get("counters") or COUNTERS}
    if (context.get("suite") or {}).get("kind") == "wasm":
        return "They cannot count the wasm suite."
    if not compiler:
        return "Measure prebuilt executables with --counters=total_instructions."
    if settings.get("engine") in ("auto", "exact") and asked & {*COUNTERS}:
        return (
            "That run could not use exact, and said why. With GCC, an earlier optbench never could."
        )
    return 'Run again with engine = "auto" and a counter such as "instructions".'


def _profile(owner: StoredVariant, case: Case) -> Profile:
    if profile := owner.profiles.read(*case):
        return profile
    if owner.profiles.path.exists():
        raise UsageError(f"{owner.profiles.path} has no block counts of this case. {RUN_AGAIN}")
    raise UsageError(
        f"{owner.path} has no block counts beside it ({owner.profiles.path.name}): an earlier "
        f"optbench wrote it, or it was copied alone. {RUN_AGAIN}"
    )


def _not_measured(variant: StoredVariant, case: Case) -> str:
    why = "" if variant.context.get("complete", True) else " Its run has not finished."
    if failure := variant.failures.get(case) or variant.failures.get((case[0], "")):
        why = f" Its status is '{failure.get('status')}': {failure.get('message')}"
    return printable(f"The variant '{variant.name}' has no sample of '{case[1]}'.{why}")
