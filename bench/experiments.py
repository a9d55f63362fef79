"""Runs experiments that are given as tables, in silence."""

import contextlib
import io
import json
from pathlib import Path
from typing import Any

from compiler_opt.api.commands import run_config
from compiler_opt.errors import OptbenchError
from compiler_opt.results.model import Result

BASIC = ["-mllvm", "-regalloc=basic"]


def experiment(folder: Path, flags: dict[str, list[str]], **keys: Any) -> dict[str, Result]:
    """`flags` are by variant. The builds in `folder` are used again."""
    variants = {name: {"flags": own} for name, own in flags.items()}
    keys = {"counters": ["time"], "record_code_size": False, "variants": variants, **keys}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "x.toml").write_text("".join(f"{key} = {toml(keys[key])}\n" for key in keys))
    with contextlib.redirect_stderr(io.StringIO()):
        results = run_config(folder / "x.toml", folder)
    if failures := [failure for result in results.values() for failure in result.failures]:
        raise OptbenchError(f"A case failed: {failures[0]}")
    return results


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(each)}' for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, default=str)
