"""Edits and builds a CMake project with the executable `app`."""

import os

from compiler_opt.building.builds import finished_build, make_build
from compiler_opt.suites.cmake.suite import CMakeSuite


def put(path, text):
    """As a restored backup would: with an old time, and often the same size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def build(source, compiler, role="plain"):
    suite = CMakeSuite(source=source, targets=["app"])
    folder = source.with_name("build")
    made = make_build(suite, compiler, role, folder, title="it", profiles={}, jobs=2)
    return made, lambda: finished_build(suite, folder, compiler)
