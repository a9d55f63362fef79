"""Picks cases by name, and by patterns as in --gtest_filter."""

import dataclasses
import fnmatch
import re
from collections.abc import Callable, Sequence

_DISABLED = re.compile(r"(^|[./])DISABLED_")


@dataclasses.dataclass(frozen=True)
class Selection:
    indices: list[int]  # In the order of the selection.
    missing_names: list[str]
    unmatched_patterns: list[str]


def select(cases: Sequence[str], selection: Sequence[str]) -> Selection:
    """An entry that starts with `-` excludes. Patterns leave disabled tests out."""
    indices_of: dict[str, list[int]] = {}  # Cases can share a name.
    for index, case in enumerate(cases):
        indices_of.setdefault(case, []).append(index)
    exclusions = [entry[1:] for entry in selection if entry.startswith("-")]
    wanted = [entry for entry in selection if not entry.startswith("-")]
    if exclusions and not wanted:
        wanted = ["*"]
    excluded_names = set(exclusions)
    excluded_patterns = [_matcher(entry) for entry in exclusions if _is_pattern(entry)]

    def kept(name: str) -> bool:
        return name not in excluded_names and not any(match(name) for match in excluded_patterns)

    indices, missing, unmatched = [], [], []
    for entry in filter(kept, dict.fromkeys(wanted)):
        if entry in indices_of:
            indices += indices_of[entry]
        elif not _is_pattern(entry):
            missing.append(entry)
        elif matches := [c for c in filter(_matcher(entry), cases) if not _DISABLED.search(c)]:
            indices += [index for case in matches if kept(case) for index in indices_of[case]]
        else:
            unmatched.append(entry)
    return Selection(list(dict.fromkeys(indices)), missing, unmatched)


def _is_pattern(entry: str) -> bool:
    return "*" in entry or "?" in entry


def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
