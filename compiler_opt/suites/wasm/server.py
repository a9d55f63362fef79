"""A web server on loopback for the files of one folder, and no others."""

import http.server
import mimetypes
import re
import shutil
import sys
import urllib.parse
from http import HTTPStatus
from pathlib import Path
from typing import Any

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
