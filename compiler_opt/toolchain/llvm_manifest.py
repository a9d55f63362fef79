"""What we remember about an LLVM build of ours, inside its folder."""

import dataclasses
import json
from pathlib import Path
from typing import Self

from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import write_atomically
from compiler_opt.toolchain.advisors.models import Model
from compiler_opt.toolchain.clang import Clang


@dataclasses.dataclass
class Manifest:
    """A field is cleared before its step starts and set after it ends, so a kill loses nothing."""

    options: list[str] | None = None
    cache_sha256: str | None = None  # Tells that someone else ran CMake here.
    model: str | None = None
    model_sha256: str | None = None
    mock: bool = False
    clang_sha256: str | None = None  # Tells that someone else rebuilt clang.

    @classmethod
    def load(cls, build: Path) -> Self:
        try:
            return cls(**json.loads(_path(build).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def save(self, build: Path) -> None:
        write_atomically(_path(build), json.dumps(dataclasses.asdict(self), indent=2) + "\n")


def embedded_model(clang: Clang) -> Model | None:
    """The name and hash of the model that we built into this very binary."""
    manifest = Manifest.load(clang.cc.parent.parent)
    if manifest.clang_sha256 == clang.sha256 and manifest.model and manifest.model_sha256:
        return Model(manifest.model, manifest.model_sha256, manifest.mock)
    return None


def _path(build: Path) -> Path:
    return build / MARKER / "llvm.json"
