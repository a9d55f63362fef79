"""What `optbench embed` does."""

import os
from pathlib import Path

from compiler_opt.embed import spirv
from compiler_opt.embed.depfile import render_depfile
from compiler_opt.embed.header import render_header
from compiler_opt.embed.inputs import scan
from compiler_opt.errors import UsageError
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, write_if_changed


def embed(folder: Path, header: Path, depfile: Path | None = None) -> None:
    """The depfile spells paths as they are given, since build tools match them by their text."""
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
