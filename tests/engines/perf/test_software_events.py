"""The perf engine on the kernel's own events, which need no PMU."""

import os

import pytest
from perf_kit import compile_c, needs_perf_events

from compiler_opt import measure
from compiler_opt.engines import perf
from compiler_opt.engines.choose import plan_passes
from compiler_opt.engines.perf import Perf
from compiler_opt.errors import OptbenchError, UsageError

pytestmark = [pytest.mark.quick, needs_perf_events]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c("touch_pages", tmp_path_factory.mktemp("perf"), "-pthread")


def test_page_faults_of_threads_and_children_count(program):
    def faults(pages: int) -> float:
        samples = measure(program, arguments=[str(pages)], counters=["page-faults"], repetitions=3)
        assert len(samples) == 3
        return samples["page-faults"].median()

    idle = faults(0)
    assert idle < 300  # None of the tool's own.
    assert faults(1000) - idle == pytest.approx(3000, abs=15)


def test_more_events_than_a_group_holds_are_split_over_runs(program):
    faults = ["page-faults", "faults", "minor-faults", "PERF_COUNT_SW_PAGE_FAULTS", "faults:u"]
    rest = ["task-clock", "cpu-clock", "major-faults", "alignment-faults", "emulation-faults"]
    assert [len(one.counters) for one in plan_passes(rest + faults, "auto", {})] == [8, 2]
    samples = measure(program, arguments=["1000"], counters=rest + faults, repetitions=2)
    assert len(samples) == 2
    assert samples[faults].stack().between(3000, 3300).all()
    assert (samples["task-clock"] > 100_000).all()
    assert (samples["emulation-faults"] == 0).all()


def test_a_counted_program_stays_on_the_big_cores(monkeypatch):
    big = max(os.sched_getaffinity(0))
    monkeypatch.setattr(perf, "performance_cores", lambda: [big])
    arguments = ["-qxP", rf"Cpus_allowed_list:\s{big}", "/proc/self/status"]
    settings = {"counters": ["page-faults"], "repetitions": 1, "pin": False}
    assert len(measure("grep", arguments=arguments, **settings)) == 1


def test_context_switches_are_counted_or_refused_but_never_0(program):
    if Perf().why_not("context-switches"):
        with pytest.raises(UsageError, match=r"perf_event_paranoid=1|PERFMON"):
            measure(program, counters=["context-switches"])
    else:
        samples = measure(program, counters=["context-switches"], repetitions=1)
        assert samples["context-switches"][0] >= 5


@pytest.mark.parametrize(
    ("script", "status"),
    [("sleep 600", "timeout"), ("exit 3", "failed"), ("kill -11 $$", "crashed")],
)
def test_a_command_that_goes_wrong_gives_no_counts(script, status):
    timeout = 0.2 if status == "timeout" else None
    samples = measure("sh", arguments=["-c", script], counters=["page-faults"], timeout=timeout)
    assert samples.empty
    assert [failure["status"] for failure in samples.attrs["failures"]] == [status]


def test_a_failed_exec_is_an_error(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    with pytest.raises(OptbenchError, match=r"Cannot start .*script: No such file"):
        measure(script, counters=["page-faults"])
