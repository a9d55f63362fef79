"""What `optbench serve` serves: one build's pages, or a run's folder with a list of its builds."""

import json
import urllib.parse
from html import escape
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.suites.wasm import CATALOGUE, PAGES
from compiler_opt.suites.wasm.server import Server


def open_site(folder: Path, port: int) -> Server:
    if not 0 <= port < 2**16:
        raise UsageError(f"There is no port {port}. Give one from 0 to 65535.")
    front_page = "" if (folder / CATALOGUE).is_file() else _front_page(folder)
    try:
        return Server(folder, port, front_page=front_page)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {error.strerror}. Give another --port, or 0 for any."
        ) from None


def _front_page(folder: Path) -> str:
    found = sorted(folder.glob(f"builds/*/{CATALOGUE}"))
    linked = {path.parent.resolve() for path in found if path.parent.is_symlink()}
    named = (
        each for each in found if each.parent.is_symlink() or each.parent.resolve() not in linked
    )
    rows = [_row(folder, path) for path in named]
    if not rows:
        raise UsageError(
            f"{folder} {'has no wasm build' if folder.is_dir() else 'is not a folder'}. Name the "
            "output_dir of `optbench run benchmark_configs/wasm.toml`, or a variant's build_path."
        )
    report = '<a href="report.html">Report</a>' if (folder / "report.html").is_file() else ""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>optbench</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><style>{(PAGES / "style.css").read_text("utf-8")}</style>'
        f"<header><b>optbench</b><nav>{report}</nav></header><h1>Choose a variant</h1>"
        f'<div class="card scroll"><table class="words"><tbody>{"".join(rows)}</table></div>'
    )


def _row(folder: Path, catalogue: Path) -> str:
    context = json.loads(catalogue.read_bytes())["context"]
    address = urllib.parse.quote(bytes(catalogue.parent.relative_to(folder)))
    return (
        f"<tr><th>{escape(context['variant'])}<td><code>{escape(' '.join(context['flags']))}</code>"
        f'<td><a href="{address}/index.html">Run one program</a>'
        f'<td><a href="{address}/all.html">Run all programs</a>'
    )
