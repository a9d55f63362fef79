"""Google Benchmark 1.7 to 1.9. The region is the timed loop."""

import difflib

from compiler_opt import _core, process
from compiler_opt.harnesses.base import CannotListError, Harness, Limits, Request
from compiler_opt.harnesses.program import Program

_NOTHING = "^$"


class GoogleBenchmark(Harness):
    name = "google-benchmark"
    region = "loop"

    def recognises(self, program: Program) -> bool:
        return program.contains(b"[--benchmark_list_tests=")

    def why_not_countable(self, program: Program) -> str | None:
        if not program.takes_runtime:
            return f"{program.name} is linked with -static; link it without"
        if not any(facts.loop_hooks for facts in program.facts):
            return (
                f"the timed loop of {program.name} cannot be found; that needs x86-64, and an "
                "executable that is not stripped and did not inline Google Benchmark by LTO"
            )
        return None

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        return without_chatter(_list(program, ".", limits), _list(program, _NOTHING, limits))

    def run(self, request: Request) -> None:
        timed = request.counting.timed
        # A bare number is the one spelling that all versions take. With 0 the library runs each
        # benchmark once, and the runtime sets that run's iterations.
        arguments = [
            f"--benchmark_min_time={request.limits.min_time if timed else 0}",
            "--benchmark_list_tests=false",
        ]
        _core.run_google_benchmark(
            request.job(arguments),
            request.cases,
            request.chosen,
            0 if timed else request.limits.iterations,
            request.samples,
            request.on_case,
        )


def _list(program: Program, pattern: str, limits: Limits) -> str:
    flags = ["--benchmark_list_tests=true", f"--benchmark_filter={pattern}"]

    def attempt(drop_stderr: bool) -> process.Output:
        return process.capture(
            [program.path, *program.arguments, *flags],
            cwd=program.directory,
            env=program.environment,
            timeout=limits.timeout,
            drop_stderr=drop_stderr,
        )

    output = attempt(drop_stderr=True)
    # A main() may well treat "no benchmarks" as an error.
    if output.ok or pattern == _NOTHING:
        return output.text
    if output.failure != "timeout":
        output = process.Output(attempt(drop_stderr=False).text, output.failure)
    raise CannotListError(output)


def without_chatter(listing: str, chatter: str) -> list[str]:
    """The names in a listing, given what the program prints when it lists nothing.

    The names stand together, after some of the chatter's lines and before the rest. Those lines
    may differ from run to run, so the cut goes where they fit best.
    """
    lines, noise = listing.split("\n"), chatter.split("\n")
    count = len(lines) - len(noise)
    if count <= 0:
        return []
    cut, best, score = 0, 0.0, 0.0
    for index, line in enumerate(noise[:-1]):
        score += _likeness(line, lines[index]) - _likeness(line, lines[index + count])
        if score > best:
            best, cut = score, index + 1
    names = lines[cut : cut + count]
    # Chatter that lacks a final line break runs into the first name.
    names[0] = names[0].removeprefix(noise[cut].removesuffix(lines[cut + count]))
    return names


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one[:200], other[:200]).quick_ratio()
