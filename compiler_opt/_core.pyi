from collections.abc import Callable
from pathlib import Path

def run_tool(
    guard: Path,
    argv: list[bytes],
    directory: Path,
    environment: list[bytes],
    on_line: Callable[[bytes], None],
) -> bool: ...
