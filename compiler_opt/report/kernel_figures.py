"""Kernel figures for the terminal and for the report."""

from collections.abc import Mapping

from compiler_opt.results.model import Result


def text(results: Mapping[str, Result]) -> str | None:
    return None


def section(results: Mapping[str, Result]) -> str | None:
    return None
