"""The configs that come with optbench. An install has them too, so they need no checkout."""

from pathlib import Path

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.support.files import StrPath, user_path

READY_FOLDER = Path(__file__).parents[2] / "benchmark_configs"


def ready_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(READY_FOLDER.glob("*.toml"))}


def find_config(name: StrPath) -> Path:
    """The user's own file, or else a ready one: as wasm, or as benchmark_configs/wasm.toml.

    Not as wasm.toml, which is more likely the user's own copy, asked for in the wrong folder.
    """
    path, ready = user_path(name), ready_configs()
    if path.exists() and not path.is_dir():
        return path
    for stem, file in ready.items():
        if str(Path(name)).lower() in (stem, f"{READY_FOLDER.name}/{file.name}"):
            return file
    problem = f"{path} is a folder, not a config" if path.is_dir() else f"There is no config {path}"
    raise UsageError(
        f"{problem}.{did_you_mean(path.stem, ready)} Name a TOML file, or one of the ready "
        f"configs: {', '.join(ready)}. To change one, copy it from {READY_FOLDER}."
    )
