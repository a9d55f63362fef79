"""The words for each kind of remark."""

from compiler_opt.results.remarks import Count, Remark

# At most this many are named.
_NAMED = {"counts_a_part": 5, "work_moved": 5, "outputs_differ": 20, "of_executables": 3}
_NAMED |= {"files_differ": 5, "answers_vary": 5}
_ONE_SAMPLE = "one sample cannot show the noise"
_IN_PAIRS = "for pairs, measure both in one `optbench run`, as variants or with --against=COMMIT"
_SAME_CODE = "both variants produced the same code"
_BLEND = "a change can differ between a shared core and a free one, and this is a blend of both"
WORDS = {
    "about": "{}: {}",
    "as_given": "{}",
    "case_in": "{} in {}",
    # Remarks on one result.
    "unfinished": "the run was interrupted or is still under way",
    "shared_names": "benchmarks that share a name, such as '{}', are numbered in their order",
    "own_time": "its own counter 'time' is left out: that name means real_time",
    "no_time_unit": "its times have no time_unit, and are taken as nanoseconds",
    "lit_units": "lit does not keep a microbenchmark's time unit, so its changes hold, but its "
    "times are shown as if they were seconds",
    "not_finite": "'{}' is NaN or infinite in {} of the samples; left out",
    "of_executables": "{}: {}",
    "own_counter": "as the benchmark reports it",
    # Reasons.
    "one_sample": _ONE_SAMPLE,
    "within_noise": "the interval holds 0",
    "same_code": _SAME_CODE,
    "no_value": "no value in {}",
    "also_failed": "the case also failed",
    "other_output": "the outputs differ",
    "only_a_part": "work in libraries may differ, and was not counted",
    "see_total": "work in libraries changed too; see total_instructions",
    "rests_on_reps": "it rests on `rep`, as in a large memset or memcpy, whose cost no count "
    "shows; judge it by time",
    "not_counted": "the event stayed at 0, so the machine may not count it",
    "too_short": "too short to time",
    "unlike": "unlike {}s ({} against {})",
    "unlike_iterations": "unlike fixed iterations",
    "unlike_definitions": "unlike definitions (corrected after {} was stored)",
    "unlike_weights": "unlike weights",
    "no_pair_of_values": "no case has both values",
    "zeros_differ": "cases with a zero go both ways",
    "zeros_turn_totals": "cases with a zero turn the totals the other way",
    "fails_alone": "it fails a case that passes elsewhere",
    # Warnings.
    "no_cases": "no case has samples on both sides",
    "no_counters": "the two sides have no counter in common",
    "lacks_counter": "'{}' is not compared: {} does not have it",
    "unclear_names": "names that several executables use, such as '{}', are matched only where "
    "the executable is the same",
    "not_alike": "{} in {}, so no verdict; measure both sides alike",
    "redefined": "the counter's definition was corrected after {0} was stored, so no verdict in "
    "{1}; measure {0} again",
    "counts_vary": "exact counts vary between samples in {}; treated as noisy",
    "needs_repetitions": _ONE_SAMPLE + " in {}; measure with --repetitions=10 (Google Benchmark: "
    "--benchmark_repetitions=10)",
    "too_short_in": "no verdict in {}, too short to time: a test needs 100 µs, and a marked "
    "region 1 µs. Repeat the work in it, or go by the counts",
    "unpaired": "the samples were not taken in pairs, so drift between the two runs is not "
    "accounted for; " + _IN_PAIRS,
    "drift_allowed": "the samples were not taken in pairs, so the intervals allow for {:.1%} of "
    "drift in the machine's speed; " + _IN_PAIRS,
    "same_code_twice": _SAME_CODE + " in {}, so any change there is noise",
    "other_machines": "measured on different {} ({} against {})",
    "mixed_regimes": "other work shared the core for {:.0%} of the timing; "
    + _BLEND
    + "; measure on a quiet machine",
    "unlike_regimes": "other work shared the core for {:.0%} of base's timing and {:.0%} of "
    "exp's; " + _BLEND + "; measure both in one `optbench run`",
    "always_zero": "0 in every sample of a side; the CPU or the hypervisor may not count "
    "this event",
    "counts_a_part": "these counts miss work done in libraries such as libc, which may differ "
    "between the variants, so no verdict in {}; {}",
    "not_simulated": "the whole process could not be counted: {}",
    "measure_total": "measure both sides again with total_instructions among the counters",
    "work_moved": "these counts miss work done in libraries such as libc, which changed too, so "
    "only total_instructions can have a verdict in {}",
    "outputs_differ": "the variants' outputs differ in {}, which may be a miscompile. If both "
    "are right, give the command a `verify` that accepts them",
    "answers_vary": "output or a file was not compared in {}: it differs from run to run, or the "
    "variants differ only in what may be times. To check it, give the command a `verify`",
    "files_differ": "the variants write different content to {}",
}


def count_of(number: int, noun: str = "case") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def words(remark: Remark | None) -> str:
    if remark is None:
        return ""
    if remark.kind == "method":
        return _method(*remark.facts)
    return WORDS[remark.kind].format(
        *(_fact(each, _NAMED.get(remark.kind)) for each in remark.facts)
    )


def _fact(fact: object, most: int | None = None) -> object:
    if isinstance(fact, Count):
        return count_of(*fact)
    if isinstance(fact, tuple):
        named = [str(_fact(each)) for each in fact[:most]]
        rest = len(fact) - len(named)
        return ", ".join(named) + (f" and {rest:,} more" if rest else "")
    if isinstance(fact, Remark):
        return words(fact)
    return "none recorded" if fact is None else fact


def _method(engine: str, region: str, event: str, substitute: str) -> str:
    parts = [
        f"{engine} engine" if engine else "engine not recorded",
        region and f"{region} region",
        event and f"event {event}",
        substitute and f"event missing, so '{substitute}' was counted instead",
    ]
    return ", ".join(filter(None, parts))
