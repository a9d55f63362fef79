"""How fast and how accurate the fast scorer is. bench/loop.py gives it the programs."""

import os
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

import compiler_opt
from bench.figures import Figure, cpu_seconds
from compiler_opt.errors import OptbenchError

_POLICIES = 16
_MAP_ROUNDS = 2


class FastScores:
    def __init__(self, name: str, config: Path, policy: Callable[..., Any]) -> None:
        self._name, self._policy = name, policy
        started = time.monotonic()
        self._score = compiler_opt.scorer(config, config.with_name("optbench-tun"), fast=True)
        self._set_up = time.monotonic() - started
        if self._score.why_not_fast:
            raise OptbenchError(f"{name}: {self._score.why_not_fast}")
        servers = (each for each in psutil.Process().children() if "scorer" in each.cmdline()[0])
        self._server = max(servers, key=psutil.Process.create_time)
        chance = random.Random(1)
        self._population = [
            {key: chance.gauss(0, 0.2) for key in ("broken_hints", "hint", "size")}
            for _ in range(_POLICIES)
        ]
        self.estimates: list[pd.DataFrame] = []
        self._in_llvm = -self._server_seconds()
        self.cpu = cpu_seconds(lambda: self.estimates.extend(self._each(self._score)))
        self._in_llvm = (self._in_llvm + self._server_seconds()) / _POLICIES
        self.cpu = self.cpu / _POLICIES + self._in_llvm  # Of one score.

    def figures(self, counters: list[str]) -> Iterator[Figure]:
        name = f"{self._name}: fast"
        yield Figure(f"{name}, set-up", self._set_up, "s")
        yield Figure(f"{name}, CPU time of a score", self.cpu, "s")
        yield Figure(f"{name}, share outside LLVM", 100 * (1 - self._in_llvm / self.cpu), "%")
        yield Figure(f"{name}, server", self._server.memory_info().rss / 1e6, "MB", at_most=500)
        estimated = pd.concat(self.estimates)[counters]
        real = pd.concat(self._each(self._score.exact))[counters]
        yield Figure(f"{name}, policies with unlike counts", len(real.drop_duplicates()), "")
        # The largest error in the difference between any two policies.
        errors = estimated - real
        for counter, error in ((errors.max() - errors.min()) / real.min()).items():
            yield Figure(f"{name}, error in {counter}", 100 * error, "%", at_most=0.1)

    def map_gain(self) -> Figure:
        one, two = [], []
        for _ in range(_MAP_ROUNDS):
            one.append(self._map_seconds(1))
            two.append(self._map_seconds(2))
        return Figure(f"{self._name}: map on two cores", min(one) / min(two), "x", at_least=1.7)

    def _each(self, score: Callable[..., pd.DataFrame]) -> list[pd.DataFrame]:
        return [score(self._policy, **weights) for weights in self._population]

    def _server_seconds(self) -> float:
        time.sleep(0.1)  # Its last fork counts once it has been reaped.
        return float(sum(self._server.cpu_times()[:4]))

    def _map_seconds(self, cores: int) -> float:
        allowed = sorted(os.sched_getaffinity(0))
        try:
            for process in (0, self._server.pid):
                os.sched_setaffinity(process, allowed[:cores])
            started = time.monotonic()
            self._score.map(self._policy, self._population)
            return time.monotonic() - started
        finally:
            for process in (0, self._server.pid):
                os.sched_setaffinity(process, allowed)
