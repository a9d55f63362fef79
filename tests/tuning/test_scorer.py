"""The scorer: a policy's counts are those of a full build with it."""

import runpy

import pytest
from build_kit import ROOT, crowded

import compiler_opt
from compiler_opt.errors import OptbenchError, UsageError

pytestmark = pytest.mark.newest


COUNTERS = ["instructions", "loads", "stores", "spills", "reloads"]
EXAMPLE = ROOT / "benchmark_configs" / "example_policy.py"

SOURCES = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.21)
project(p C)
add_executable(p main.c)
""",
    "main.c": crowded("work", before="static")
    + """
int main(void) {
  static unsigned long data[32];
  for (int i = 0; i < 8; ++i) data[i] = work(data, 100);
}
""",
    "x.toml": f"""
counters = {COUNTERS}
record_code_size = false
suite = {{ kind = "commands", source = ".", commands = [{{ target = "p" }}] }}
variants.policy = {{ advisor = "release", model = "{EXAMPLE}" }}
""",
}


def first_allowed(features):
    return int(features["mask"].argmax())


def counts(frame):
    return list(frame[COUNTERS].iloc[0])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield folder, compiler_opt.scorer(folder / "x.toml", folder / "out")


def test_each_policy_gets_the_counts_of_a_full_build(project, monkeypatch):
    _, score = project
    example = runpy.run_path(str(EXAMPLE))["policy"]
    from_cache = [counts(score(EXAMPLE, size=-9)), counts(score(first_allowed))]
    assert from_cache[0] != from_cache[1]
    monkeypatch.setenv("OPTBENCH_REPLAY", "0")
    assert from_cache == [counts(score(example, size=-9)), counts(score(first_allowed))]


def test_a_policy_with_the_same_replies_gets_the_object_that_is_kept(project):
    folder, score = project

    def objects():
        return {(each.name, each.stat().st_ino) for each in folder.glob("cache/*/objects/*")}

    first, kept = counts(score(first_allowed)), objects()
    assert counts(score(lambda features, at: features["mask"].nonzero()[0][at], at=0)) == first
    assert objects() == kept
    assert counts(score()) != first


def test_faults_are_named_and_leave_the_scorer_usable(project):
    folder, score = project
    with pytest.raises(OptbenchError, match="ZeroDivisionError"):
        score(lambda features: 1 // 0)
    with pytest.raises(UsageError, match="A policy is a function"):
        score(3)
    with pytest.raises(UsageError, match="Did you mean 'policy'"):
        compiler_opt.scorer(folder / "x.toml", variant="polcy")
    assert counts(score(first_allowed))[0] > 0
