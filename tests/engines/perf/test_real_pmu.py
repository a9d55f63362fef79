"""The checks of `./dev pmu`, on this machine's own hardware counters."""

import pytest

from bench.pmu import checks, programs
from compiler_opt.engines.perf import Perf

_LACKING = Perf().why_not("instructions")
pytestmark = pytest.mark.skipif(_LACKING is not None, reason=f"instructions: {_LACKING}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    programs.build(folder := tmp_path_factory.mktemp("pmu"))
    return folder


@pytest.mark.parametrize("check", checks.ON_ANY_PMU, ids=lambda check: check.__name__)
def test_perf_agrees_with_exact(folder, check):
    found = list(check(folder))
    assert [seen for seen, right in found if not right] == []
    if not found:
        pytest.skip("this CPU lacks the events")
