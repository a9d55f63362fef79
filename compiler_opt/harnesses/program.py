"""Where suites and harnesses outside this package find Program."""

from compiler_opt.model.program import Program

__all__ = ["Program"]
