"""Google Benchmark's rows that are not samples, and its benchmarks that share a name."""

from collections import Counter, defaultdict

from compiler_opt.results.model import Case, Row, Sample

_ONLY_AGGREGATES = "only aggregate rows; run it without --benchmark_report_aggregates_only"
_COMPLEXITY = ("_BigO", "_RMS")  # These belong to no one case.


def sort_rows(rows: list[Sample]) -> tuple[list[Sample], list[Row]]:
    """Splits rows into samples and failures, and drops the aggregates."""
    samples, aggregated = [], []
    failures: dict[tuple[Case, str, str], None] = {}  # Each repetition reports the same again.
    for row in rows:
        if row.error_occurred:
            failures[_benchmark(row), "failed", str(row.error_message or "")] = None
        elif row.skipped:
            failures[_benchmark(row), "skipped", str(row.skip_message or "")] = None
        elif row.run_type != "aggregate":
            samples.append(row)
        elif not row.name.endswith(_COMPLEXITY):
            aggregated.append(_benchmark(row))
    seen = {*map(_benchmark, samples), *(case for case, _, _ in failures)} if aggregated else ()
    failures |= {
        (case, "missing", _ONLY_AGGREGATES): None for case in aggregated if case not in seen
    }
    return samples, [
        {"name": name, **({"executable": home} if home else {}), "status": status, "message": text}
        for (home, name), status, text in failures
    ]


def mark_old_aggregates(rows: list[Sample]) -> None:
    """Marks the aggregate rows of old files.

    Before Google Benchmark 1.5, only names and order showed them: X, X, X_mean, X_median, X_stddev,
    X_own.
    """
    names = [row.name if row.run_type is None else "" for row in rows]
    for start, name in enumerate(names):
        stem, _, kind = name.rpartition("_")
        following, end = names[start + 1 : start + 3], start
        if following[:1] == [f"{stem}_median"]:
            del following[0]
        if kind == "BigO" and following[:1] == [f"{stem}_RMS"]:
            end += 2
        elif kind == "mean" and following[:1] == [f"{stem}_stddev"]:
            end += 1
            while end < len(names) and _is_statistic(names[end : end + 2], stem):
                end += 1
            # Without its repetitions, it could be a benchmark. Those choose their own iterations.
            iterations = {row.iterations for row in rows[start:end]} - {0, None}
            before = names[max(start - 2, 0) : start]
            alone = not {stem, name} & {*before[-1:]} and len(iterations) == 1
            if before != [stem, stem] and not alone:
                continue
        for row in rows[start:end]:
            row.run_type, row.run_name = "aggregate", stem


def number_namesakes(rows: list[Sample]) -> list[str]:
    """Calls the benchmarks that share a name "NAME #1", "NAME #2". Gives those names."""
    repetitions = Counter[tuple[Case, str]]()
    finished = Counter[Case]()
    found: dict[Case, dict[tuple[float, float], list[Sample]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in rows:
        case, aggregate = _benchmark(row), row.run_type == "aggregate"
        # Each version of the format has a sign of its own. The newest comes first.
        if row.family_index is not None:
            place = row.family_index, row.per_family_instance_index or 0
        elif aggregate:
            place = max(found[case], default=(0, 0))
            finished[case] = int(place[0]) + 1
        elif row.repetition_index is not None:
            key = case, str(row.repetition_index)
            place = repetitions[key], 0
            repetitions[key] += 1
        else:
            place = finished[case], 0
        if not (aggregate and row.name.endswith(_COMPLEXITY)):
            found[case][place].append(row)
    shared = {case: places for case, places in found.items() if len(places) > 1}
    for (_, name), places in shared.items():
        for number, place in enumerate(sorted(places), 1):
            for row in places[place]:
                row.name = row.run_name = f"{name} #{number}"
    return [name for _, name in shared]


def _is_statistic(names: list[str], stem: str) -> bool:
    """Whether the first of two neighbouring names is a statistic of `stem`.

    A benchmark of such a name would be repeated.
    """
    name, *following = names
    own = name.startswith(f"{stem}_") and not name.endswith(("_mean", *_COMPLEXITY))
    return own and following != [name]


def _benchmark(row: Sample) -> Case:
    if row.run_type != "aggregate":
        return row.executable or "", row.name
    return row.executable or "", row.run_name or row.name.rpartition("_")[0] or row.name
