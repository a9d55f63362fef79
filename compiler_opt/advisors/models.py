"""Turns what a user calls a model into files on disk and a hash of their content."""

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.advisors import archives
from compiler_opt.advisors.kinds import EVICTION, KINDS, Kind, option_value
from compiler_opt.errors import OptbenchError, UsageError, did_you_mean
from compiler_opt.support import console
from compiler_opt.support.files import data_hash, file_hash, user_path

_SEARCH_DEPTH = 3
_GRAPHS = ("saved_model.pb", "saved_model.pbtxt")  # TensorFlow reads the first that is there.
# ml-compiler-opt writes both. The second draws its replies at random, and is only for training.
_TRAINED, _EXPLORING = "saved_policy", "saved_collect_policy"


@dataclasses.dataclass(frozen=True)
class Model:
    """Names a model or policy.

    A folder may hold both forms: `tflite` is then served, and `saved_model` embedded.
    """

    name: str
    sha256: str
    mock: bool = False
    tflite: Path | None = None
    saved_model: Path | None = None
    script: Path | None = None
    function: str | None = None
    call: Callable[..., Any] | None = None  # A policy in this process, from `scorer`.
    kind: Kind = EVICTION
    selector: str | None = None  # From the flags: which of the policies that it combines decides.
    # These are the variant's. A Python policy gets those that it takes.
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)

    @property
    def is_python(self) -> bool:
        """Then no hash covers all that its replies depend on."""
        return bool(self.script or self.call)

    def for_flags(self, flags: Sequence[str]) -> "Model":
        """LLVM gives the selector to an embedded model only, so a served one gets it from us."""
        option = self.kind.selector_option
        return dataclasses.replace(self, selector=option and option_value(flags, option))

    def check_unchanged(self) -> None:
        """The hash in a result must be that of the model which made the decisions."""
        try:
            same = self.mock or self.call or _content_hash(self) == self.sha256
        except OSError:
            same = False
        if not same:
            raise OptbenchError(f"The model {self.name} changed during the run. Run again.")


def mock(kind: Kind) -> Model:
    rule = "the first unmasked candidate" if kind is EVICTION else kind.mock_does
    return Model("autogenerate", data_hash(rule), mock=True, kind=kind)


MOCK = mock(EVICTION)


def warn_of_mock(kind: Kind) -> None:
    console.warn(
        f"THE MODEL IS A MOCK: it {kind.mock_does}. Its results test the set-up and say nothing "
        "about a trained model. Name a model, or 'download', to measure one."
    )


def resolve_model(spec: str, base: Path = Path(), kind: Kind = EVICTION) -> Model:
    """Finds, and if need be downloads and unpacks, the model. Paths are relative to `base`."""
    if spec in ("", "autogenerate"):
        warn_of_mock(kind)
        return mock(kind)
    place = kind.release_url if spec == "download" else spec
    if not place:
        raise UsageError(f"No {kind.title} model has been released. Name one of your own.")
    try:
        model = _locate(place, base)
        return dataclasses.replace(model, sha256=_content_hash(model), kind=kind)
    except OSError as error:
        raise UsageError(f"Cannot read the model {spec}: {error}.") from None


def resolve_models(
    specs: Mapping[str, str], base: Path, parameters: Mapping[str, Any], flags: Sequence[str] = ()
) -> dict[str, Model]:
    """Resolves several models. The specs and the models are keyed by their kinds' keys."""
    return {
        key: dataclasses.replace(
            resolve_model(spec, base, KINDS[key]).for_flags(flags), parameters=parameters
        )
        for key, spec in specs.items()
    }


def saved_model_files(folder: Path) -> list[Path]:
    """The files that make up a SavedModel, and not what else lies in its folder."""
    graph = next(filter(Path.exists, map(folder.joinpath, _GRAPHS)), folder / _GRAPHS[0])
    parts = [*folder.glob("variables/**/*"), *folder.glob("assets/**/*")]
    return [graph, *sorted(filter(Path.is_file, parts))]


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
        if path.name in _GRAPHS:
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
        saved = {file.parent for graph in _GRAPHS for file in root.glob("*/" * depth + graph)}
        # macOS packs a hidden ._NAME for each file.
        lite = list(root.glob("*/" * depth + "[!.]*.tflite"))
        folders = {*saved, *(file.parent for file in lite)}
        if not folders:
            continue
        trained = min(folders).parent / _TRAINED
        if folders == {trained, trained.with_name(_EXPLORING)}:
            return _from_folder(trained, name)
        if len(lite) > 1 or len(folders) > 1:
            found = ", ".join(sorted(str(path.relative_to(root)) for path in [*saved, *lite]))
            raise UsageError(f"{name} holds several models. Name one of these in {root}: {found}")
        return Model(name, "", tflite=next(iter(lite), None), saved_model=next(iter(saved), None))
    raise UsageError(
        f"{name} holds neither model.tflite nor saved_model.pb. Name the model's own folder."
    )


def _content_hash(model: Model) -> str:
    """Hashes a model's content, which is the same wherever it lies, packed or not."""
    parts = {}
    if model.script:
        parts[f"function {model.function}"] = file_hash(model.script)
    if model.tflite:
        parts["model.tflite"] = file_hash(model.tflite)
    if model.saved_model:
        for file in saved_model_files(model.saved_model):
            parts[str(file.relative_to(model.saved_model))] = file_hash(file)
    return data_hash(parts)
