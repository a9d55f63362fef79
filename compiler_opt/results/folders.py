"""Which result files a command's paths stand for, and what to call each."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.results.model import Row
from compiler_opt.results.read import read_context


def variants_in(folder: Path) -> tuple[dict[str, Path], str | None]:
    """The results of a folder's latest run in the config's order, and the baseline if known."""
    ours: dict[str, Row] = {}
    unreadable = ""
    for path in sorted(folder.glob("*.json")):
        try:
            if (context := read_context(path)).get("optbench"):
                ours[path.stem] = context
        except UsageError as error:  # It may be any other JSON file.
            unreadable = f" {error}"
    if not ours:
        raise UsageError(
            f"{folder} has no result of optbench. Name the --output_dir of an "
            f"`optbench run`.{unreadable}"
        )
    names = sorted(ours, key=lambda name: name != "base")
    baseline = "base" if "base" in ours else None
    with contextlib.suppress(ValueError):  # Results of `optbench measure` list none.
        # Files of variants that have left the config stay in the folder.
        runs = [own for name, own in ours.items() if name in own["optbench"].get("variants", ())]
        latest = max(runs, key=lambda own: _recency(own, folder))
        names = latest["optbench"]["variants"]
        baseline = names[0]
    return {name: folder / f"{name}.json" for name in names}, baseline


def _recency(context: Row, folder: Path) -> tuple[float, int]:
    """Orders runs by their date, and within one second by when the file was written."""
    path = folder / f"{context['optbench'].get('variant')}.json"
    written = path.stat().st_mtime_ns if path.exists() else 0
    return datetime.fromisoformat(str(context.get("date"))).timestamp(), written


def result_files(paths: Sequence[Path]) -> list[Path]:
    """Replaces each run's folder among the paths by its variants' result files."""
    return [
        file
        for path in paths
        for file in (variants_in(path)[0].values() if path.is_dir() else [path])
    ]


def history_folder(result: Path) -> Path:
    return result.parent / "history" / result.stem


def history_files(result: Path) -> dict[int, Path]:
    """The results that `run` has kept of the same variant, by number, with the oldest first."""
    paths = history_folder(result).glob("*.json")
    return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))


def distinct_names(files: Sequence[Path]) -> list[str]:
    """Names each file by as much of the end of its path as tells it from the others."""
    if len(set(files)) < len(files):
        twice = next(file for file in files if files.count(file) > 1)
        raise UsageError(f"{twice} is named twice. Name each result once.")
    paths = [(*file.parent.parts, file.name.removesuffix(".json")) for file in files]
    for length in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(path[-length:]) for path in paths])) == len(files):
            return names
    return list(map(str, files))
