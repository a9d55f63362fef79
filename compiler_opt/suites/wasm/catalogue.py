"""Completes a build's folder: the native answers, the catalogue, the pages and the runners."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from compiler_opt.results.model import FORMAT_VERSION, Failure, Row, as_builtins
from compiler_opt.results.sharing import public
from compiler_opt.suites.wasm import CATALOGUE, PAGES
from compiler_opt.suites.wasm.engine import TRAITS
from compiler_opt.suites.wasm.harness import NATIVE
from compiler_opt.suites.wasm.runs import run_native
from compiler_opt.support.files import file_hash, write_if_changed
from compiler_opt.support.version import version


def write_site(folder: Path, names: Iterable[str], about: Row, timeout: float) -> None:
    """`about` goes into the context of the results that the pages save."""
    for page in PAGES.iterdir():
        write_if_changed(folder / page.name, page.read_bytes())
    runtime = _sizes("runtime", folder / "runtime.wasm")
    kernels = [
        {
            "name": name,
            "sizes": {**_sizes("program", folder / "programs" / f"{name}.wasm"), **runtime},
            **_answer(folder, name, timeout),
        }
        for name in names
    ]
    context = {
        "format_version": FORMAT_VERSION,
        "version": version(),
        **public(about, [])[0],
        "counters": {
            name: {"engine": "kernel", "region": "loop", **TRAITS[name]} for name in TRAITS
        },
    }
    _write_json(folder / CATALOGUE, {"context": context, "kernels": kernels})


def runner_path(folder: Path, runtime: str) -> Path:
    return folder / "runners" / f"{runtime}.json"


def write_runner(folder: Path, runtime: str, names: Iterable[str], how: Row) -> None:
    """The file that stands for a program. It changes with all that is measured, and no more."""
    if runtime == NATIVE:
        files = [f"native/{name}" for name in names]
    else:
        files = [page.name for page in sorted(PAGES.glob("*.js"))]
        files.append("runtime.wasm")
        files += [f for name in names for f in (f"programs/{name}.wasm", f"expected/{name}.bin")]
    hashes = {name: file_hash(folder / name) for name in files}
    _write_json(runner_path(folder, runtime), {"runtime": runtime, **how, "files": hashes})


def _answer(folder: Path, name: str, timeout: float) -> Row:
    report, outputs = run_native(folder, name, [], timeout)
    write_if_changed(folder / "expected" / f"{name}.bin", outputs)
    if isinstance(report, Failure):
        if report.status == "timeout":
            report = replace(
                report, message=f"{report.message}, which is the suite's answer_timeout"
            )
        return {"failure": as_builtins(report)}
    return {"work": {key: amount for key, amount in report.items() if amount}}


def _sizes(kind: str, path: Path) -> dict[str, int]:
    content = path.read_bytes()
    return {f"{kind}_size": len(content), f"{kind}_size_gzip": len(gzip.compress(content))}


def _write_json(path: Path, content: Row) -> None:
    write_if_changed(path, json.dumps(content, indent=1).encode())
