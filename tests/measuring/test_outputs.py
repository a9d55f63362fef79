"""What a program prints and writes is compared between its builds, and between the variants."""

import os
import sys
from pathlib import Path

import pytest
from build_kit import build

from compiler_opt import _core
from compiler_opt.analysis.answers import compare_answers
from compiler_opt.analysis.comparison import compare_results
from compiler_opt.cache.trace import Trace
from compiler_opt.cli.main import main
from compiler_opt.engines.choose import plan_passes
from compiler_opt.harnesses.base import Limits
from compiler_opt.harnesses.command_steps import Case, CommandStep, ScriptedProgram, first_complaint
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.output_checks import common_answer
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.settings import Measurement
from compiler_opt.report.wording import words
from compiler_opt.results.model import Executable, WrittenFile
from compiler_opt.suites.build import Build

SOURCE = r"""
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int count, char** words) {
  char folder[4096];
  if (!strcmp(words[1], "place")) printf("%s in %s\n", words[0], getcwd(folder, sizeof folder));
  if (!strcmp(words[1], "address")) printf("%p %d\n", (void*)main, ANSWER);
  if (!strcmp(words[1], "pid")) printf("%d %d\n", getpid(), ANSWER);
  if (!strcmp(words[1], "answer")) printf("%d\n", ANSWER);
  const char* built = ANSWER == 1 ? "of Jan  9 2026 23:59:59" : "of Jan 10 2026 00:00:01";
  if (!strcmp(words[1], "banner")) puts(built);
  return !strcmp(words[1], "status") && ANSWER == 1;
}
"""


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    """The two builds are given other answers, as a fault in the instrumentation might."""
    folder = tmp_path_factory.mktemp("outputs")
    (folder / "p.c").write_text(SOURCE)
    paths = {
        name: build(
            folder / name / "p", [folder / "p.c"], [f"-DANSWER={1 + counted}"], instrument=counted
        )
        for counted, name in ((False, "plain"), (True, "instrumented"))
    }

    def measure(mode):
        builds = {
            key: Build([Program("p", path, path.parent, (mode,))], {}, {})
            for key, path in paths.items()
        }
        passes = plan_passes(["instructions"], "auto", {})
        (result,) = sample([BuiltVariant({}, builds, None)], passes, Measurement())
        return result, result.context["optbench"]["executables"]["p"].get("outputs")

    return measure


@pytest.mark.parametrize(
    ("mode", "how"), [("answer", "prints something else"), ("status", "fails (exit status 1)")]
)
def test_a_difference_between_the_builds_is_a_failure(measure, mode, how):
    result, outputs = measure(mode)
    (failure,) = result.failures
    assert (failure["status"], result.benchmarks, outputs) == ("wrong_output", [], None)
    assert f"the plain build {how}" in failure["message"]


@pytest.mark.parametrize("mode", ["address", "pid"])
def test_a_program_that_differs_from_itself_is_not_judged(measure, mode):
    result, outputs = measure(mode)
    assert (result.failures, len(result.benchmarks), outputs) == ([], 2, {"p": None})


def test_the_builds_own_folder_is_not_output(measure):
    (result, outputs), (_, of_nothing) = measure("place"), measure("nothing")
    assert not result.failures
    assert outputs["p"] != of_nothing["p"]


def test_the_time_of_the_build_is_not_output(measure):
    (result, outputs), (_, of_nothing) = measure("banner"), measure("nothing")
    assert not result.failures
    assert outputs["p"] != of_nothing["p"]


def test_programs_that_were_measured_apart_are_held_to_one_answer(tmp_path):
    (tmp_path / "p.c").write_text(SOURCE)
    results = [str(tmp_path / f"{number}.json") for number in range(3)]
    for number, answer in enumerate((1, 1, 2)):
        program = build(tmp_path / str(number) / "p", [tmp_path / "p.c"], [f"-DANSWER={answer}"])
        flags = [str(program), "--counters=instructions", f"--output={results[number]}"]
        assert main(["measure", *flags, "--", "answer"]) == 0
    assert [main(["compare", results[0], own, "--fail_above=1"]) for own in results[1:]] == [0, 1]


WRITER = r"""#!/bin/sh
echo %s > "$PWD/new" && echo "$PWD" >> new && mv new answer
echo %s at "$(date)" > log; echo $$ > pid; echo %s > "new.$$"; echo ran >> "$1"
"""


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    """Each variant runs one command twice: as `bare`, and with a `verify`."""
    folder = tmp_path_factory.mktemp("writers")
    variants = []
    for number, answer in enumerate(("right", "right", "wrong")):
        path = folder / str(number) / "p"
        path.parent.mkdir()
        path.write_text(WRITER % (answer, answer, answer))
        path.chmod(0o755)
        run = (CommandStep((str(path), str(folder / "shared"))),)
        prepare = (CommandStep(("cp", str(path), "copy")),)
        cases = (
            Case("bare", run, prepare),
            Case("verified", run, verify=(CommandStep(("true",)),)),
        )
        builds = {"plain": Build([ScriptedProgram("p", path, path.parent, cases=cases)], {}, {})}
        variants.append(BuiltVariant({"variant": f"v{number}"}, builds, None))
    return variants


@pytest.mark.parametrize("traced", [True, False])
def test_the_files_that_variants_write_are_held_to_one_answer(writers, monkeypatch, traced):
    if not traced:
        monkeypatch.setattr(Trace, "current", lambda: None)
    base, *others = sample(writers, plan_passes(["time"], "auto", {}), Measurement(repetitions=1))
    alike, unlike = (compare_results(base, each) for each in others)
    assert (alike.other_output, unlike.other_output) == ([], [("p", "bare")])
    said = "the variants write different content to answer, file 1 of changing name, log"
    assert said in map(words, unlike.warnings)


TIMED = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
int main(int count, char** words) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  usleep(SLEEP);
  clock_gettime(CLOCK_MONOTONIC, &end);
  double seconds = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9;
  FILE* out = words[1][0] == 'f' ? fopen("report", "w") : stdout;
  int pid = words[1][0] == 'p' ? getpid() : 0;
  fprintf(out, "%d in %.*f s %d", ANSWER, atoi(words[2]), seconds, pid);
}
"""


def test_an_answer_is_compared_whatever_time_is_printed_beside_it(tmp_path):
    (tmp_path / "p.c").write_text(TIMED)
    # To one digit, a variant's time is the same in each of its runs, unless the machine is busy.
    names, variants = ["exact 9", "rounded 1", "file 9", "file 1", "pid 9"], []
    for number, (answer, sleep) in enumerate([(1, 0), (1, 60_000), (2, 0)]):
        flags = [f"-DANSWER={answer}", f"-DSLEEP={sleep}"]
        path = build(tmp_path / str(number) / "p", [tmp_path / "p.c"], flags, instrument=False)
        cases = tuple(Case(each, (CommandStep((str(path), *each.split())),)) for each in names)
        builds = {"plain": Build([ScriptedProgram("p", path, path.parent, cases=cases)], {}, {})}
        variants.append(BuiltVariant({"variant": f"v{number}"}, builds, None))
    settings = Measurement(repetitions=2, warmup=0)
    base, *others = sample(variants, plan_passes(["time"], "auto", {}), settings)
    slower, wrong = (compare_results(base, each) for each in others)
    assert (slower.other_output, [name for _, name in wrong.other_output]) == ([], names[:4])
    said = [text for text in map(words, slower.warnings) if "not compared" in text]
    assert ["pid 9" in text and "exact 9" not in text for text in said] == [True]


@pytest.mark.parametrize(
    ("form", "beside"), [("%d in", "pid"), ("shortest time %d, found in", "nothing")]
)
def test_output_that_cannot_be_compared_passes_the_gate_only_if_allowed(
    tmp_path, capsys, form, beside
):
    (tmp_path / "p.c").write_text(TIMED.replace("%d in", form))
    results = [str(tmp_path / f"{answer}.json") for answer in (1, 2)]
    for answer, result in enumerate(results):
        flags = [f"-DANSWER={answer}", "-DSLEEP=0"]
        path = build(tmp_path / str(answer) / "p", [tmp_path / "p.c"], flags, instrument=False)
        flags = [str(path), "--counters=time", "--repetitions=2", f"--output={result}"]
        assert main(["measure", *flags, "--", beside, "9"]) == 0
    gate = ["compare", *results, "--fail_above=1e9"]
    assert main(gate) == 1
    assert "a wrong answer would go unseen" in " ".join(capsys.readouterr().err.split())
    assert main([*gate, "--allow_unchecked_output"]) == 0


@pytest.mark.quick
@pytest.mark.parametrize(
    ("template", "first", "second"),
    [
        ("sum {} in {} s", "9.5", "10.25"),
        ("{}: {}", "950ms", "1.2 seconds"),
        ("{} at {} MB/s", "  12.5", "1250.0"),
        ("result={} elapsed_us={}", "12", "1.5e+03"),
        ("Answer {}\nTime taken (ms): {}", "7", "81"),
        ("{} took {} us", "3,100", "950"),
        ("{} time {} sum 5", "7   ", "1234"),
        ("{} on {}", "Fri Jan  1 08:06:02 2027", "Sat Feb 13 19:00:59 2027"),
        ("{} [{}]", "2027-01-01T08:06:02", "2027-02-13T19:00:59"),
    ],
)
def test_times_are_left_out_of_an_answer_and_nothing_else(template, first, second):
    def kept(answer, time):
        return _core.digest_without_times(template.format(answer, time).encode()).split(":")[0]

    assert kept(42, first) == kept(42, second) != kept(43, first)
    plain = b"x86-64 3fa5 0x1s2 1.5e-3 12:30 5 sums, 7 times 9\ntime\n8"
    assert not any(map(_core.digest_without_times, (plain, b"\0 3s", b"3s " * 1001)))


@pytest.mark.quick
@pytest.mark.parametrize("start", ["Fri Jan  1 08:06:0{} 2027", "2027-01-01 08:06:0{}"])
def test_the_day_of_a_run_is_no_part_of_its_answer(start):
    runs = (f"{start.format(second)}: the way takes 42 s".encode() for second in (1, 2))
    date, answer = common_answer([*map(_core.digest_without_times, runs)]).split(":")[1].split(",")
    assert (date, len(answer)) == ("", 8)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("base", "exp", "differ", "unchecked"),
    [
        ("~a:1", "~a", False, False),
        ("~a:1", "~a:2", False, True),
        ("~a:,1,3", "~a:2,1", False, False),
        ("~a:,1", "~a:,2", False, True),
        ("~a:1", "~b:2", True, False),
        ("~a", "b", False, True),
        ("a", None, False, True),
    ],
)
def test_answers_that_differ_only_in_steady_times_are_not_called_equal(
    base, exp, differ, unchecked
):
    for entry in (
        lambda digest: Executable(outputs={"c": digest}),
        lambda digest: Executable(written={"c": [WrittenFile("f", digest)]}),
    ):
        answers = compare_answers(entry(base), "c", entry(exp), "c")
        assert (answers.differ, answers.unchecked) == (differ, unchecked)


def test_a_program_that_reads_no_clock_is_held_to_the_times_that_it_prints(tmp_path):
    (tmp_path / "p.c").write_text('#include <stdio.h>\nint main(void) { printf("%d s", N); }')
    variants = []
    for n in "12":
        path = build(tmp_path / n / "p", [tmp_path / "p.c"], [f"-DN={n}"], instrument=False)
        builds = {"plain": Build([Program("p", path, path.parent)], {}, {})}
        variants.append(BuiltVariant({"variant": n}, builds, None))
    results = sample(variants, plan_passes(["time"], "auto", {}), Measurement(repetitions=1))
    assert compare_results(*results).other_output == [("p", "p")]


def test_endless_output_that_is_checked_is_cut_short(tmp_path):
    output = tmp_path / "out"
    flood = "import os, time; os.ftruncate(1, 2 << 30); time.sleep(500)"
    step = CommandStep((sys.executable, "-c", flood), stdout=output)
    assert first_complaint([step], Path(os.sep), Limits())
    assert output.stat().st_size == 1 << 20
