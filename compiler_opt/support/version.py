"""The installed version."""


def version() -> str:
    import importlib.metadata  # It takes as long as all else in a command's start.

    return importlib.metadata.version("optbench")
