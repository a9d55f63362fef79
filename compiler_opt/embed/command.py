"""What `optbench embed` does."""

import os
import re
from pathlib import Path

from compiler_opt.embed import spirv
from compiler_opt.embed.header import render_header
from compiler_opt.embed.inputs import Tree, scan
from compiler_opt.errors import UsageError
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, write_if_changed

# No escape for these gets through all of Make, Ninja and CMake's reader.
_UNSPELLABLE = re.compile(r"""[\0-\x1f\x7f"%&'*:;<=>?\[\\\]^`|]|[) ]$""")


def embed(folder: Path, header: Path, depfile: Path | None = None) -> None:
    """Writes the header of a folder, and a depfile.

    The depfile spells paths as they are given, since build tools match them by their text.
    """
    outputs = [path.absolute() for path in (header, depfile) if path]
    real = set(map(os.path.realpath, outputs))
    if len(real) < len(outputs):
        raise UsageError(f"{header} is named as both the header and the depfile. Name two files.")
    for output in outputs:
        check_writable(output)
    names = {path.name for path in (*outputs, *map(Path, real))}
    tree = scan(folder, lambda path: path.name not in names or os.path.realpath(path) not in real)
    _check_no_input_is_lost(folder, header)
    inputs = tree.read()
    for name, content in inputs.items():
        if spirv.has_suffix(name) and (problem := spirv.problem(content)):
            raise UsageError(f"{folder / name} is not SPIR-V: {problem}. Replace or rename it.")
    if not inputs:
        console.warn(f"{folder} holds no files, so the header has no inputs.")
    write_if_changed(header, render_header(inputs))
    if depfile:
        write_if_changed(depfile, render_depfile(header, tree))


def _check_no_input_is_lost(folder: Path, header: Path) -> None:
    if header.is_file() and header.resolve().is_relative_to(folder.resolve()):
        with header.open("rb") as file:
            start = file.readline(100)
        if start and b"optbench embed" not in start:
            raise UsageError(f"{header} is one of the inputs. Name another file to write.")


def render_depfile(header: Path, tree: Tree) -> bytes:
    """Lists the inputs and their folders, whose time stamps show that a file came or went."""
    paths = [str(path) for path in (*tree.folders, *tree.files)]
    listed = [path for path in paths if not _UNSPELLABLE.search(path)]
    if listed != paths:
        # A missing file makes the step run in every build, so no change goes unseen.
        listed.append(f"{header}.always")
    return os.fsencode(" \\\n  ".join([f"{_escaped(str(header))}:", *map(_escaped, listed)]) + "\n")


def _escaped(path: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$")
