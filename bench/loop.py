"""How long it takes to score an edited eviction policy, against a full rebuild and count."""

import contextlib
import operator
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import pandas as pd

import compiler_opt
from bench import debian
from bench.experiments import toml
from bench.fast_scores import FastScores
from bench.figures import Figure, cpu_seconds
from compiler_opt.errors import OptbenchError

_COUNTERS = ["instructions", "loads", "stores", "spills", "reloads"]
_POLICY = Path(__file__).parents[1] / "benchmark_configs" / "example_policy.py"
_EDITS = ({"broken_hints": 0.05}, {"broken_hints": 0.05, "hint": 0.1})


class Score(NamedTuple):
    wall: float
    cpu: float
    counts: list[float]


def run(folder: Path) -> Iterator[Figure]:
    source = write_programs(folder / "source")
    gains, fast_gains = [], []
    for name, command in commands(source).items():
        loop = Loop(folder / name, source, command)
        first, unchanged = loop.run({}), loop.run({})
        scored = loop.scores()
        edited = [loop.run(weights) for weights in _EDITS]
        full = loop.run(_EDITS[-1], from_nothing=True)
        most = round(max(first.wall / 20, 1.5), 2)
        yield Figure(f"{name}: first run", first.wall, "s")
        yield Figure(f"{name}: unchanged", unchanged.wall, "s", at_most=most)
        yield Figure(f"{name}: unchanged, CPU time", unchanged.cpu, "s")
        yield Figure(f"{name}: full rebuild and count", full.wall, "s")
        for way, scores in (("run", edited), ("scorer", scored)):
            gains.append(full.wall / statistics.mean(each.wall for each in scores))
            cpu = statistics.mean(each.cpu for each in scores)
            other = sum(map(operator.ne, scores[-1].counts, full.counts))
            yield Figure(f"{name}: {way} is faster", gains[-1], "x")
            yield Figure(f"{name}: {way} is faster, in CPU time", full.cpu / cpu, "x")
            yield Figure(f"{name}: {way}, counts that differ", other, "", at_most=0)
        fast_gains.append((yield from fast_figures(name, loop, full)))
    name, lua = "Lua, PGO and ThinLTO", commands(source)["Lua"]
    loop = Loop(folder / "optimised", source, lua, optimised=True)
    fast_gains.append((yield from fast_figures(name, loop, loop.run({}, from_nothing=True))))
    by_run, by_scorer = (statistics.geometric_mean(gains[start::2]) for start in (0, 1))
    yield Figure("run is faster, geomean", by_run, "x")
    yield Figure("scorer is faster, geomean", by_scorer, "x")
    by_fast = statistics.geometric_mean(fast_gains)
    yield Figure("fast scorer is faster, geomean of CPU time", by_fast, "x", at_least=40)


def fast_figures(name: str, loop: "Loop", full: Score) -> Generator[Figure, None, float]:
    """Returns how much faster than `full` a score is."""
    with loop.settings("cache2"):
        scores = FastScores(name, loop.config, runpy.run_path(str(_POLICY))["policy"])
        yield Figure(f"{name}: fast is faster, in CPU time", full.cpu / scores.cpu, "x")
        yield from scores.figures(_COUNTERS)
        yield scores.map_gain()
    return full.cpu / scores.cpu


def write_programs(source: Path) -> Path:
    shutil.copytree(Path(__file__).with_name("loop_programs"), source)
    debian.unpack({"lua": "lua5.4", "sqlite": "sqlite3"}, source)
    (source / "all.lua").write_text("".join(debian.SCRIPTS.values()))
    make = ["make", "-f", "sqlite/main.mk", "TOP=sqlite", "BCC=cc", "sqlite3.c", "shell.c"]
    subprocess.run(make, cwd=source, check=True, capture_output=True)
    return source


def commands(source: Path) -> dict[str, dict[str, Any]]:
    return {
        "Lua": debian.lua("all"),
        "sqlite3": {"target": "sqlite3", "stdin": source / "queries.sql"},
        "C++": {"target": "templates"},
    }


class Loop:
    """A user's folder, with a baseline and a policy."""

    def __init__(
        self, folder: Path, source: Path, command: dict[str, Any], *, optimised: bool = False
    ) -> None:
        """`optimised` adds PGO and ThinLTO."""
        folder.mkdir()
        self._folder, self.config = folder, folder / "x.toml"
        suite = {"kind": "commands", "source": source, "commands": [command]}
        base = {"flags": ["-flto=thin"]} if optimised else {}
        keys = {
            "counters": _COUNTERS,
            "record_code_size": False,
            "suite": suite | {"pgo": True} if optimised else suite,
            "variants": {
                "base": base,
                "policy": {**base, "advisor": "release", "model": "policy.py"},
            },
        }
        self.config.write_text("".join(f"{key} = {toml(keys[key])}\n" for key in keys))
        del keys["variants"]["base"]
        keys["simulation_budget"] = 0  # A scorer runs no Callgrind, so its peer must not either.
        self._alone = folder / "alone.toml"
        self._alone.write_text("".join(f"{key} = {toml(keys[key])}\n" for key in keys))

    def run(self, weights: dict[str, float], *, from_nothing: bool = False) -> Score:
        """`from_nothing` builds and counts the policy's variant alone, with no cache."""
        edit = f"import functools\npolicy = functools.partial(policy, **{weights})\n"
        (self._folder / "policy.py").write_text(_POLICY.read_text() + edit)
        argv = [Path(sys.executable).with_name("optbench"), "run"]
        argv += [self._alone, "--fresh"] if from_nothing else [self.config]

        def command() -> None:
            done = subprocess.run(argv, cwd=self._folder, capture_output=True, text=True)
            if done.returncode:
                raise OptbenchError(done.stderr)

        with self.settings("cache1"):
            seconds = _timed(command)
        result = compiler_opt.load(self._folder / "optbench-out" / "policy.json")
        return Score(*seconds, _first(result))

    def scores(self) -> list[Score]:
        """With a copy of the cache, so that neither way finds the other's objects."""
        shutil.copytree(self._folder / "cache1", self._folder / "cache2")
        policy = runpy.run_path(str(_POLICY))["policy"]
        frames: list[pd.DataFrame] = []
        with self.settings("cache2"):
            score = compiler_opt.scorer(self.config, self._folder / "optbench-tun")

            def call(weights: dict[str, float]) -> Score:
                seconds = _timed(lambda: frames.append(score(policy, **weights)))
                return Score(*seconds, _first(frames[-1]))

            call({})
            return list(map(call, _EDITS))

    def settings(self, cache: str) -> contextlib.AbstractContextManager[object]:
        """Lua hashes addresses, so its environment and its path must keep their lengths."""
        changes = {"XDG_CACHE_HOME": str(self._folder / cache)}
        return mock.patch.dict(os.environ, changes)


def _timed(action: Callable[[], None]) -> tuple[float, float]:
    started = time.monotonic()
    cpu = cpu_seconds(action)
    return time.monotonic() - started, cpu


def _first(samples: pd.DataFrame) -> list[float]:
    return list(samples[_COUNTERS].iloc[0])
