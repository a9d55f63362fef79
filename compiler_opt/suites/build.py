"""A finished build: its programs, and how it was made."""

import dataclasses
from typing import Any

from compiler_opt.harnesses.program import Program


@dataclasses.dataclass(frozen=True)
class Build:
    programs: list[Program]
    made_with: dict[str, Any]  # Compiler.describe(), or nothing for a build that is not ours.
    profiles: dict[str, str]  # Hashes, by program name.
    # How often each served advisor was asked, by its field in `made_with`.
    decisions: dict[str, int] = dataclasses.field(default_factory=dict)
