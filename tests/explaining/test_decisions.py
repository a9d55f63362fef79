"""From a function that changed to the decisions that changed it."""

import json
import math
import platform
import random
from types import SimpleNamespace

import pytest
from build_kit import CLANGS

import compiler_opt
from compiler_opt.advisors.channel import AdvisorQuestion
from compiler_opt.advisors.features import FeatureLayout
from compiler_opt.advisors.kinds import INLINER
from compiler_opt.building.commands import repeating
from compiler_opt.cli.main import main
from compiler_opt.explaining.decision_search import Outcome, Search
from compiler_opt.explaining.trials import Trial
from compiler_opt.report.explanation.decisions import sentences

pytestmark = pytest.mark.newest


needs_exact = pytest.mark.skipif(platform.machine() != "x86_64", reason="tried on x86-64 only")
NO_HURRY = ["--decisions", "--time_budget=3600", "--passes=0"]
POLICY = """
import numpy as np
def policy(features, planted=None):
    weights = np.where(features["use_def_density"] < 0, np.inf, features["use_def_density"])
    allowed = np.flatnonzero(features["mask"])
    if features["liverange_size"].tolist() == planted:
        return allowed[weights[allowed].argmax()]
    return allowed[weights[allowed].argmin()]
def inline(features): return False
"""


def crowded(name, values, busy):
    """Too many values for the registers, of which a loop uses only the first few."""
    lines = [f"__attribute__((noinline)) long {name}(volatile long* data, long n) {{"]
    lines += [f"  long v{i} = data[{i}];" for i in range(values)]
    lines += ['  _Pragma("clang loop unroll(disable)") while (n--) {']
    lines += [f"    v{i} += v{(i + 1) % busy} ^ n;" for i in range(busy)]
    lines += ["  }", *(f"  data[{i}] = v{i};" for i in range(values)), "  return v0;\n}\n"]
    return "\n".join(lines)


MAIN = """
volatile long data[99];
static long sum(long n) { long all = 0; while (n--) all += data[n]; return all; }
static long odd(long n) { return n & 1 ? data[n & 7] : 0; }
long hot(volatile long*, long), cold(volatile long*, long);
int main(void) {
  for (long i = 0; i < 500; i++) data[9] = odd(i + data[8]);
  data[0] = sum(data[1] & 3) + sum(data[2] & 3);
  hot(data, 10000), cold(data, 1);
}
"""


CMAKE = 'kind = "cmake"\ntargets = ["app"]\n'


def experiment(folder, variants, library="STATIC", colds=4, suite=CMAKE):
    (folder / "src").mkdir(exist_ok=True)
    (folder / "src/CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_library(work {library} hot.c)\n"
        "add_executable(app main.c cold.c)\ntarget_link_libraries(app work)\n"
    )
    (folder / "src/hot.c").write_text(crowded("hot", 18, 12))
    others = [crowded(f"cold{n or ''}", 30 + n, 4) for n in range(colds)]
    (folder / "src/cold.c").write_text("".join(others))
    (folder / "src/main.c").write_text(MAIN)
    (folder / "p.py").write_text(POLICY)
    text = 'counters = ["instructions"]\nrepetitions = 1\nrecord_code_size = false\n'
    text += f'[suite]\nsource = "src"\n{suite}'
    (folder / "e.toml").write_text(text + variants)


def search(out, capsys, *flags):
    capsys.readouterr()
    assert main(["explain", str(out), "app", "--format=json", *NO_HURRY, *flags]) == 0
    return json.loads(capsys.readouterr().out)["decisions"]


def fake_search(harmful, disputed, has_other=True):
    """A compile of 1,000 calls, in which each one that is inlined brings a further one."""
    layout = FeatureLayout(
        [{"name": n, "type": "int64_t", "shape": [1]} for n in ("id", "node_count")]
    )

    def replay(choose):
        def other(question):
            return int(question.features["id"][0] in disputed) if has_other else None

        trial, inlined = Trial("f", True, lambda _: 0, other, choose), set()
        for call in range(1000):
            for id in (call, -1 - call):
                data = bytearray(id.to_bytes(8, "little", signed=True))
                data += len(inlined).to_bytes(8, "little")
                if not trial.answer(AdvisorQuestion(INLINER, "", layout.decode(data))):
                    break
                inlined.add(id)
        return Outcome(trial, len(inlined & harmful) / len(harmful))

    found = Search(replay, math.inf)
    found.run(replay(lambda decision: decision.own).trial)
    ids = {int(each.question.features["id"][0]) for each in found.best.trial.changed}
    return SimpleNamespace(ids=ids, replays=len(found.outcomes))


@pytest.mark.parametrize("size", [1, 3])
def test_the_search_finds_the_guilty_among_many_that_differ_and_shift(size):
    chance = random.Random(size)
    disputed = chance.sample(range(1000), 200 if size == 1 else 12)
    found = fake_search(set(disputed[:size]), set(disputed))
    assert found.ids == set(disputed[:size])
    assert found.replays <= (11 if size == 1 else 30)


def test_without_the_other_sides_replies_the_first_alternative_that_helps_is_found():
    assert fake_search({4}, set(), has_other=False).ids == {4}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A run in which 'exp' differs from 'base' in one decision. Gives its folder and that one."""
    folder = tmp_path_factory.mktemp("planted decision")
    if CLANGS[0].major < 22:
        pytest.skip("an older allocator makes up for this decision")
    experiment(folder, "")
    compile_it = [CLANGS[0].cc, "-O3", "-c", folder / "src/hot.c", "-o", folder / "hot.o"]
    record = [f"--model={folder / 'p.py'}", f"--record={folder / 'log'}"]
    assert main(["with", *record, "--", *map(str, compile_it)]) == 0
    log = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    decision = log[2]
    served = 'advisor = "release"\nmodel = "p.py"\n'
    plant = f"parameters.planted = {decision['features']['liverange_size']}"
    experiment(folder, f"[variants.base]\n{served}[variants.exp]\n{served}{plant}\n")
    assert main(["run", str(folder / "e.toml"), f"--output_dir={folder / 'out'}"]) == 0
    return folder, decision


def files_of(folder):
    """But for the list to which every run adds the functions that it executed."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "seen")
    return {path: path.stat().st_mtime_ns for path in files}


@needs_exact
def test_one_planted_decision_among_a_thousand_is_traced(planted, capsys):
    folder, decision = planted
    made = json.loads((folder / "out/exp.json").read_text())["context"]["optbench"]
    assert made["advisor"]["decisions"] >= 1000
    before = files_of(folder / "out")
    traced = search(folder / "out", capsys)
    (found,) = traced["search"]["decisions"]
    assert (traced["function"], traced["search"]["removed"]) == ("hot", 1)
    assert (found["number"], found["features"]) == (3, decision["features"])
    assert found["base"] == decision["reply"] != found["exp"]
    assert found["name"] == traced["first_difference"]["name"]
    assert files_of(folder / "out") == before
    said = sentences(traced, {"base": "base", "exp": "exp"})
    assert "1 decision removed all of" in said[1]
    assert said[2].startswith("* eviction 3 of")


@needs_exact
def test_where_the_policies_part_is_said_unless_one_was_edited_since(planted, capsys):
    folder, decision = planted
    said = " ".join(repr(compiler_opt.explain(folder / "out", "app", function="hot")).split())
    assert "first part at eviction 3 of " in said
    assert f"where 'base' evicts column {decision['reply']} (use_def_density" in said
    try:
        (folder / "p.py").write_text(POLICY + "# Edited.")
        assert main(["explain", str(folder / "out"), "app"]) == 0
        assert "The decisions cannot be replayed" in capsys.readouterr().out
    finally:
        (folder / "p.py").write_text(POLICY)


@needs_exact
def test_the_objects_of_another_launcher_are_not_linked_and_counted(planted, monkeypatch, capsys):
    monkeypatch.setattr(repeating, "remembered_hash", lambda launcher: "a later launcher's")
    assert main(["explain", str(planted[0] / "out"), "app", *NO_HURRY])
    assert "Another optbench made hot.c.o. Run the experiment again" in capsys.readouterr().err


@needs_exact
def test_against_llvms_own_evictions_an_alternative_is_found_in_a_library(planted, capsys):
    folder, decision = planted[0] / "shared", planted[1]
    folder.mkdir()
    served = 'advisor = "release"\nmodel = "p.py"\n'
    plant = f"parameters.planted = {decision['features']['liverange_size']}"
    experiment(folder, f"[variants.base]\n[variants.exp]\n{served}{plant}\n", "SHARED", colds=1)
    assert main(["run", str(folder / "e.toml"), f"--output_dir={folder / 'out'}"]) == 0
    traced = search(folder / "out", capsys)
    (found,) = traced["search"]["decisions"]
    assert (traced["first_difference"], found["guessed"]) == (None, True)
    assert traced["search"]["removed"] >= 0.9


@needs_exact
def test_against_llvms_own_inliner_the_call_is_named(tmp_path, capsys):
    variants = '[variants.base]\n[variants.exp]\ninliner = "p.py:inline"\n'
    experiment(tmp_path, variants, colds=1, suite='kind = "commands"\ncommands = [{}]\n')
    assert main(["run", str(tmp_path / "e.toml"), f"--output_dir={tmp_path / 'out'}"]) == 0
    traced = search(tmp_path / "out", capsys)
    (found,) = traced["search"]["decisions"]
    assert (found["base"], found["exp"], found["of"]) == (1, 0, 3)
    call = found["call"]
    assert (call["caller"], call["callee"], call["line"]) == ("main", "odd", 7)
    assert main(["explain", str(tmp_path / "out"), "app", "--function=mian"]) == 2
    assert "Did you mean 'main'" in capsys.readouterr().err
