"""A suite, a harness and an engine from outside the package, written against release 0.1.0."""

import json
from pathlib import Path

from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.harnesses.base import Harness
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import Suite


class Poems(Suite):
    """A build is a script that prints the suite's words, and the variant's flags after each."""

    kind: str = "poems"
    words: list[str]

    def check(self):
        assert self.words

    def build(self, job):
        lines = [f"# verse {word}{''.join(job.flags)}" for word in self.words]
        (job.directory / "poem").write_text("\n".join(["#!/bin/sh", *lines]))
        job.run("Finishing", ["chmod", "+x", "poem"])

    def programs(self, directory):
        return [Program("poem", directory / "poem", directory)]

    def is_current(self, directory):
        return False


class Verses(Harness):
    name = "verses"

    def recognises(self, program):
        return program.path.name == "poem"

    def region(self, program):
        return "test"

    def list_cases(self, program, limits):
        return [verse.partition("-")[0] for verse in _verses(program.path)]

    def run(self, request):
        for index in request.chosen:
            counts = {"letters": len(_verses(request.program.path)[index])}
            with request.samples.open("a") as log:
                log.write(json.dumps({"case": index, "iterations": 1, "counts": counts}) + "\n")
            request.on_case()


class Letters(Engine):
    name = "reading"
    own_counters = ("letters",)

    def why_not(self, counter):
        return None

    def passes(self, counters):
        traits = {"unit": "letters", "higher_is_better": True, "noisy": False}
        described = [Counter(each.name, each.source, traits=traits) for each in counters]
        return [Pass(self.name, described, default_repetitions=2, deterministic=True)]


def _verses(path: Path):
    return [line.removeprefix("# verse ") for line in path.read_text().splitlines()[1:]]
