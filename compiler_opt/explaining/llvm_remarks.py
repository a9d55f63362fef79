"""Reads the YAML that clang's -fsave-optimization-record writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class LlvmRemark(NamedTuple):
    kind: str  # The document's tag, such as Passed, Missed or AnalysisAliasing.
    pass_name: str
    function: str
    file: str  # It is empty, and the line and column are 0, without debug information.
    line: int
    column: int
    arguments: list[tuple[str, str]]  # Their values, joined, are the message.


def parse_remarks(text: str, mentioning: str = "") -> Iterator[LlvmRemark]:
    """Parses only the remarks whose text holds `mentioning`, since a file has many thousands."""
    import yaml

    parts = re.split(r"^--- !(\w+)", text, flags=re.MULTILINE)
    for kind, document in zip(parts[1::2], parts[2::2], strict=True):
        if mentioning in document:
            # This loader leaves every value as text, so a function called `no` stays one.
            fields = yaml.load(document, yaml.CBaseLoader)
            place = fields.get("DebugLoc", {"File": "", "Line": 0, "Column": 0})
            yield LlvmRemark(
                kind,
                fields["Pass"],
                fields["Function"],
                place["File"],
                int(place["Line"]),
                int(place["Column"]),
                [next(iter(each.items())) for each in fields.get("Args", ())],
            )
