"""From a change in time to the objects and functions that carry it."""

import json
import platform

import pytest
from build_kit import CLANGS, run

from compiler_opt.cli.main import main
from compiler_opt.explaining import time_search
from compiler_opt.explaining.halving import Effect, carriers

# Its choice is a conditional move in 'base', and a branch in 'exp'.
LOOP = """
__attribute__((noinline)) unsigned long %s(unsigned long n, unsigned long x) {
  unsigned long sum = 1, y = 7;
  while (n--) {
    x ^= x << 13, x ^= x >> 7, x ^= x << 17;
    sum += x & 1024 ? y : n;
    y += sum >> 60;
  }
  return sum;
}
"""
MAIN = """
unsigned long rare(), guess(), seldom(), never();
volatile unsigned long seen;
int main(void) { seen = rare(9ul, 1ul) + guess(9ul, 1ul) + seldom(9ul, 1ul) + never(0ul, 1ul); }
"""
NAMES = {"never", "rare", "guess", "seldom"}
CONFIG = """
counters = ["time"]
repetitions = 2
record_code_size = false
suite = { kind = "cmake", source = "src", targets = ["app"] }
variants.base.flags = ["-w", "-mllvm", "-x86-cmov-converter=false"]
variants.exp.flags = ["-w", "-mllvm", "-x86-cmov-converter-force-all"]
"""


def found(effects):
    def measure(items):
        change = effects(set(items))
        return Effect(change, change - 0.005, change + 0.005)

    whole = measure(range(16))
    return [list(items) for items, _ in carriers(range(16), whole, whole.change, measure)]


def test_halving_follows_each_carrier_and_keeps_together_what_acts_together():
    assert found(lambda some: -0.1 * (11 in some) + 0.01 * (2 in some)) == [[11]]
    assert found(lambda some: 0.1 * len(some & {3, 12})) == [[3], [12]]
    assert found(lambda some: 0.1 * (some >= {4, 7})) == [[4, 5, 6, 7]]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its flags are x86's")
def test_mixes_hold_the_code_that_is_asked_for_down_to_a_function(tmp_path, monkeypatch, capsys):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.c").write_text(LOOP % "never")
    (tmp_path / "src/b.c").write_text("".join(LOOP % name for name in ("rare", "guess", "seldom")))
    (tmp_path / "src/main.c").write_text(MAIN)
    (tmp_path / "src/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_library(work b.c)\n"
        "add_executable(app main.c a.c)\ntarget_link_libraries(app work)\n"
    )
    (tmp_path / "e.toml").write_text(CONFIG)
    assert main(["run", str(tmp_path / "e.toml"), f"--output_dir={tmp_path / 'out'}"]) == 0
    real, branching = time_search._MixTimer.effect, []

    def effect(timer, mix):
        """Judges by the code, since the clock would depend on the machine."""
        if not branching:
            timer.expected = 5  # Any interval will do.
            timed = real(timer, mix)
            assert timed.ci_low <= timed.change <= timed.ci_high
        layout = mix.relink(1, 0)
        (executable,) = layout.files.values()
        run(executable)
        listing = run(CLANGS[0].tool("llvm-objdump"), "-d", executable)
        code = {name: listing.partition(f"<{name}>:")[2].partition("\n\n")[0] for name in NAMES}
        branching.append({name for name in NAMES if "cmov" not in code[name]})
        return Effect(0.5, 0.4, 0.6) if "guess" in branching[-1] else Effect(0, -0.1, 0.1)

    monkeypatch.setattr(time_search._MixTimer, "effect", effect)
    capsys.readouterr()
    flags = ["--time", "--time_budget=3600", "--format=json"]
    assert main(["explain", str(tmp_path / "out"), "app", *flags]) == 0
    (carrier,) = json.loads(capsys.readouterr().out)["carriers"]
    assert (carrier["files"], carrier["functions"]) == ([str(tmp_path / "src/b.c")], ["guess"])
    assert branching[:4] == [NAMES, set(), {"never"}, NAMES - {"never"}]
    assert branching[-1] == {"guess"}

    monkeypatch.setattr(time_search._MixTimer, "effect", lambda *_: Effect(0.5, 0.4, 0.6))
    assert main(["explain", str(tmp_path / "out"), "app", "--time"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "look at the link's flags" in said and "never" not in said
