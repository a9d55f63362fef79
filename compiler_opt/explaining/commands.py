"""Prints an explanation."""

import json
import shutil
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from compiler_opt.explaining.table import styled, table

_WIDEST = 160  # Beyond this the eye loses the line between the columns.


def print_explanation(data: dict[str, Any], format: str, lines: int) -> None:
    if format == "json":
        print(json.dumps(data, indent=1, allow_nan=False))
        return
    width = min(shutil.get_terminal_size((120, 0)).columns, _WIDEST)
    text = table(data, width, lines)
    if sys.stdout.isatty():
        terminal = Console(soft_wrap=True)
        with terminal.capture() as coloured:
            for line in styled(data, width, lines):
                terminal.print(Text.assemble(*line))
        text = coloured.get()
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
