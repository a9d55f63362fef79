"""A web server on loopback for the files of one folder, and no others."""

import http.server
import json
import mimetypes
import re
import shutil
import sys
import urllib.parse
from html import escape
from http import HTTPStatus
from pathlib import Path
from typing import Any

from compiler_opt.errors import UsageError
from compiler_opt.suites.wasm import CATALOGUE, PAGES

ADDRESS = "127.0.0.1"

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_TYPES = {".js": "text/javascript", ".wasm": "application/wasm", ".map": "text/plain"}
_HEADERS = {
    # A page that is isolated from other sites gets a clock twenty times finer.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Neither a stale module nor its cached machine code may be measured.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Handler(http.server.BaseHTTPRequestHandler):
    server: "Server"

    def do_GET(self) -> None:
        address = self.path.partition("?")[0]
        if not self.is_for_us():
            self.send_error(HTTPStatus.FORBIDDEN, "Ask for localhost or 127.0.0.1")
        elif address == "/" and self.server.front_page:
            self.reply(self.server.front_page.encode(), "text/html; charset=utf-8")
        else:
            self._send_file(address + "index.html" * address.endswith("/"))

    def is_for_us(self) -> bool:
        """Another site can point a name of its own at loopback. A tunnel may change the port."""
        return bool(_OWN_HOST.fullmatch(self.headers.get("Host", "")))

    def reply(self, body: bytes, kind: str) -> None:
        self._begin(len(body), kind)
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send_file(self, address: str) -> None:
        parts = urllib.parse.unquote(address).split("/")
        try:
            path = self.server.folder.joinpath(*parts).resolve()
            inside = path.relative_to(self.server.folder)
            hidden = any(part.startswith(".") for part in (*parts, *inside.parts))
            file = path.open("rb") if path.is_file() and not hidden else None
        except (OSError, ValueError, RuntimeError):  # The last is for a loop of links.
            file = None
        if file is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        with file:
            kind = _TYPES.get(path.suffix) or mimetypes.guess_type(path)[0]
            self._begin(path.stat().st_size, kind or "application/octet-stream")
            shutil.copyfileobj(file, self.wfile)

    def _begin(self, size: int, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": size}.items():
            self.send_header(name, str(value))
        self.end_headers()


class Server(http.server.ThreadingHTTPServer):
    def __init__(
        self, folder: Path, port: int, handler: type[Handler] = Handler, front_page: str = ""
    ) -> None:
        self.folder = folder.resolve()
        self.front_page = front_page
        super().__init__((ADDRESS, port), handler)

    @property
    def url(self) -> str:
        return f"http://{ADDRESS}:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A tab was closed.
            super().handle_error(request, client_address)


def open_site(folder: Path, port: int) -> Server:
    """Serves one build's pages, or a run's folder with a list of its builds."""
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
