"""A build that is served a .tflite model, server included, against the default build.

BENCH_MODEL names a model to serve in place of the generated one.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from bench.c_program import write_project
from bench.eviction_model import write_model
from bench.figures import Figure, cpu_seconds, in_pairs
from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import prepare_compilers
from compiler_opt.model.variant import Variant
from compiler_opt.suites.build import Build
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.support import process

_ROUNDS = 11
# The server's cost grows with the decisions. sqlite3.c asks for about 640 a second of compiling.
_LEAST_DENSITY = 400


def run(folder: Path) -> Iterator[Figure]:
    suite = CMakeSuite(source=write_project(folder / "source"), targets=["program"])
    model = os.environ.get("BENCH_MODEL") or str(write_model(folder / "model.tflite"))
    variants = {"default": Variant(), "served": Variant(advisor="release", model=model)}
    compilers = prepare_compilers(variants, Path(), folder)

    def build(name: str) -> Build:
        return make_build(
            suite, compilers[name], "plain", folder / name, title=name, profiles={}, jobs=1
        )

    def rebuild(name: str) -> float:
        process.capture(["ninja", "-t", "clean"], cwd=folder / name)
        return cpu_seconds(lambda: build(name))

    build("default")  # The first builds also configure.
    decisions = build("served").decisions["advisor"]
    default, ratio = in_pairs(_ROUNDS, lambda: rebuild("default"), lambda: rebuild("served"))
    yield Figure("default build, CPU time", default, "s")
    yield Figure("decisions a second of it", decisions / default, "", at_least=_LEAST_DENSITY)
    yield Figure("extra CPU time a decision", (ratio - 1) * default / decisions * 1e6, "µs")
    yield Figure("served / default", ratio, "x", at_most=1.25)
