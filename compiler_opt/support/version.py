"""The installed version."""

import functools


@functools.cache
def version() -> str:
    import importlib.metadata  # It takes as long as all else in a command's start.

    return importlib.metadata.version("optbench")
