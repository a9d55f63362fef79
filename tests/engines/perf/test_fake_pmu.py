"""Hardware counters and their ways to fail, on the PMU that fake_pmu.c makes up."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from perf_kit import compile_c, needs_perf_events

from compiler_opt.engines import perf

pytestmark = needs_perf_events


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pmu")
    shim = compile_c("fake_pmu", folder, "-shared", "-fPIC")
    program = compile_c("touch_pages", folder, "-pthread")

    def measure(counters: str, status: int, **pmu) -> tuple[dict | None, str]:
        output = folder / "result.json"
        output.unlink(missing_ok=True)
        settings = {f"FAKE_PMU_{key.upper()}": str(value) for key, value in pmu.items()}
        flags = [f"--counters={counters}", f"--output={output}", "--repetitions=2"]
        done = subprocess.run(
            [Path(sys.executable).with_name("optbench"), "measure", program, *flags, "--", "1000"],
            env={**os.environ, **settings, "LD_PRELOAD": str(shim)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(output.read_text()) if output.exists() else None, done.stderr

    return measure


def test_events_are_split_to_fit_and_keep_their_names(measure):
    result, said = measure("cycles,branches,r81d0,INSTRUCTIONS,branch-misses,faults", 0, slots=2)
    assert [line for line in said.splitlines() if line.startswith("Engine")] == [
        "Engine perf: cycles, branches, faults",
        "Engine perf: r81d0, INSTRUCTIONS",
        "Engine perf: branch-misses",
    ]
    assert len(result["benchmarks"]) == 2
    for row in result["benchmarks"]:
        assert 3000 < row["INSTRUCTIONS"] < 3300
        assert min(row["cycles"], row["r81d0"], row["branch-misses"]) > 100_000
    counters = result["context"]["optbench"]["counters"]
    assert counters["r81d0"]["event"] == "type=4,config=0x81d0:u"
    assert "substitute" not in counters["INSTRUCTIONS"]


def test_no_permission_and_no_pmu_get_different_advice(measure):
    _, denied = measure("cycles", 2, errno=errno.EACCES)
    _, absent = measure("cycles", 2, errno=errno.ENOENT)
    assert "perf_event_paranoid=2" in denied or "PERFMON" in denied
    assert "no hardware counter" in absent
    assert "no hardware counter" not in denied


@pytest.mark.parametrize(
    ("level", "advice"), [("3", "paranoid=2"), ("2", "PERFMON"), ("", "PERFMON")]
)
def test_the_advice_follows_the_paranoid_level(tmp_path, monkeypatch, level, advice):
    if level:
        (tmp_path / "paranoid").write_text(level)
    monkeypatch.setattr(perf, "_PARANOID", tmp_path / "paranoid")
    monkeypatch.setattr(perf._core, "probe_events", lambda *_: errno.EACCES)
    assert advice in perf.Perf().why_not("cycles")


@pytest.mark.parametrize("fault", ["half", "empty"])
def test_a_busy_pmu_is_refused_at_the_start(measure, fault):
    result, said = measure("cycles", 2, read=fault)
    assert result is None
    assert "PMU is busy" in said


@pytest.mark.parametrize("fault", ["child", "never", "empty"])
def test_a_counter_that_loses_the_pmu_is_never_scaled_or_zero(measure, fault):
    result, _ = measure("cycles", 1, read=fault, late=1)
    assert not result["benchmarks"]
    assert "not on the PMU all the time" in result["failures"][0]["message"]


def test_a_counter_that_stays_at_zero_gives_no_number(measure):
    result, said = measure("cycles", 2, read="zero")
    assert result is None
    assert "stays at 0" in said
    result, _ = measure("cycles", 1, read="zero", late=1)
    assert not result["benchmarks"]
    assert "stayed at 0" in result["failures"][0]["message"]


def test_an_event_of_other_cores_is_not_only_called_busy(monkeypatch):
    monkeypatch.setattr(perf, "is_hybrid", lambda: True)
    monkeypatch.setattr(perf._core, "probe_events", lambda *_: errno.EBUSY)
    assert "another kind of core" in perf.Perf().why_not("cycles")
