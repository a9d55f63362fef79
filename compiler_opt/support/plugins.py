"""Suites, harnesses and engines that installed packages declare as entry points."""

import functools
from typing import Any

from compiler_opt.errors import UsageError


@functools.cache
def plugins(group: str) -> dict[str, Any]:
    """The classes in the group optbench.GROUP, by name."""
    import importlib.metadata

    classes = {}
    for point in importlib.metadata.entry_points(group=f"optbench.{group}"):
        try:
            classes[point.name] = point.load()
        except Exception as error:
            raise UsageError(
                f"Cannot load {point.value}, one of the optbench.{group} entry points: {error!r}. "
                "Mend or uninstall its package."
            ) from None
    return classes


@functools.cache
def plugged_in(group: str) -> tuple[Any, ...]:
    """Gives one instance of each class in the group optbench.GROUP."""
    return tuple(each() for each in plugins(group).values())
