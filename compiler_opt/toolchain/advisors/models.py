"""Turns what a user calls a model into files on disk and a hash of their content."""

import dataclasses
import os
import re
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError, did_you_mean
from compiler_opt.support import console
from compiler_opt.support.files import data_hash, file_hash, user_path
from compiler_opt.toolchain.advisors import archives

RELEASE_URL = (
    "https://github.com/google/ml-compiler-opt/releases/download/regalloc-evict-v1.1/model.zip"
)
MOCK_WARNING = (
    "THE MODEL IS A MOCK: it evicts the first candidate that it may. Its results test the set-up "
    "and say nothing about a trained model. Name a model, or 'download', to measure one."
)

_SEARCH_DEPTH = 3


@dataclasses.dataclass(frozen=True)
class Model:
    """A folder may hold both forms: `tflite` is then served, and `saved_model` embedded."""

    name: str
    sha256: str
    mock: bool = False
    tflite: Path | None = None
    saved_model: Path | None = None
    script: Path | None = None
    function: str | None = None

    def check_unchanged(self) -> None:
        """The hash in a result must be that of the model which made the decisions."""
        try:
            same = self.mock or _content_hash(self) == self.sha256
        except OSError:
            same = False
        if not same:
            raise OptbenchError(f"The model {self.name} changed during the run. Run again.")


MOCK = Model("autogenerate", data_hash("the first unmasked candidate"), mock=True)


def resolve_model(spec: str, base: Path = Path()) -> Model:
    """Finds, and if need be downloads and unpacks, the model. Paths are relative to `base`."""
    if spec in ("", "autogenerate"):
        console.warn(MOCK_WARNING)
        return MOCK
    try:
        model = _locate(RELEASE_URL if spec == "download" else spec, base)
        return dataclasses.replace(model, sha256=_content_hash(model))
    except OSError as error:
        raise UsageError(f"Cannot read the model {spec}: {error}.") from None


def saved_model_files(folder: Path) -> list[Path]:
    """The files that make up a SavedModel, and not what else lies in its folder."""
    parts = [*folder.glob("variables/**/*"), *folder.glob("assets/**/*")]
    return [folder / "saved_model.pb", *sorted(filter(Path.is_file, parts))]


def _locate(spec: str, base: Path) -> Model:
    if re.match(r"https?://", spec, re.IGNORECASE):
        return _from_file(archives.download(spec), spec)
    python = re.fullmatch(r"(.+\.py)(?::(\w+))?", spec)
    path = user_path(python[1] if python else spec, base)
    if python and path.is_file():
        function = python[2] or "policy"
        return Model(f"{path}:{function}", "", script=path, function=function)
    if path.is_dir():
        return _from_folder(path, str(path))
    if path.is_file():
        if path.name == "saved_model.pb":
            return Model(str(path), "", saved_model=path.parent)
        return _from_file(path, str(path))
    nearby = os.listdir(path.parent) if path.parent.is_dir() else []  # noqa: PTH208
    raise UsageError(
        f"There is no model at {path}."
        f"{did_you_mean(path.name, ['download', 'autogenerate', *nearby])} A model is a folder, "
        "a .tflite file, an archive, an http(s) URL, FILE.py[:FUNCTION], 'download' or "
        "'autogenerate'."
    )


def _from_file(file: Path, name: str) -> Model:
    if archives.is_tflite(file):
        return Model(name, "", tflite=file)
    return _from_folder(archives.unpack(file, name), name)


def _from_folder(root: Path, name: str) -> Model:
    """Archives wrap the model in a folder or two, so take the one nearest the top."""
    for depth in range(_SEARCH_DEPTH + 1):
        saved = [file.parent for file in root.glob("*/" * depth + "saved_model.pb")]
        # macOS packs a hidden ._NAME for each file.
        lite = list(root.glob("*/" * depth + "[!.]*.tflite"))
        if not saved and not lite:
            continue
        if len(lite) > 1 or len({*saved, *(file.parent for file in lite)}) > 1:
            found = ", ".join(sorted(str(path.relative_to(root)) for path in [*saved, *lite]))
            raise UsageError(f"{name} holds several models. Name one of these in {root}: {found}")
        return Model(name, "", tflite=next(iter(lite), None), saved_model=next(iter(saved), None))
    raise UsageError(
        f"{name} holds neither model.tflite nor saved_model.pb. Name the model's own folder."
    )


def _content_hash(model: Model) -> str:
    """The same wherever the model lies, packed or not."""
    parts = {}
    if model.script:
        parts[f"function {model.function}"] = file_hash(model.script)
    if model.tflite:
        parts["model.tflite"] = file_hash(model.tflite)
    if model.saved_model:
        for file in saved_model_files(model.saved_model):
            parts[str(file.relative_to(model.saved_model))] = file_hash(file)
    return data_hash(parts)
