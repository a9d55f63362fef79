"""python -m optbench_commands suites.wasm.browser JOB: samples kernels in Chromium.

It prints STARTED, then a line of JSON a kernel. It runs under the guard, which ends the browser.
"""

import json
import os
import queue
import secrets
import subprocess
import sys
import threading
from http import HTTPStatus
from pathlib import Path
from typing import Any

from compiler_opt.suites.wasm.server import ADDRESS, Handler, Server

STARTED = "started"

_SILENT_SECONDS = 60
_FLAGS = (
    "--headless",
    # Root cannot have the sandbox, nor can most containers. The same kernels also run natively.
    "--no-sandbox",
    "--no-first-run",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-breakpad",
    "--password-store=basic",
    "--disable-renderer-backgrounding",
    "--disable-background-timer-throttling",
    # Each saves a process, whose start would compete with the first kernels.
    "--no-zygote",
    "--enable-features=NetworkServiceInProcess2",
    "--disable-features=SpareRendererForSitePerProcess,PreloadTopChromeWebUI,InitialWebUI,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,OptimizationHints",
    "--disable-component-extensions-with-background-pages",
    # It reaches our server and nothing else.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {ADDRESS}",
)


def drive(job: dict[str, Any]) -> str | None:
    """Has a browser sample the job's kernels. Gives a message if the browser failed."""
    posts = queue.SimpleQueue[bytes | None]()
    mailbox = f"/{secrets.token_hex(16)}"

    class Receiver(Handler):
        def do_POST(self) -> None:
            if self.path != mailbox:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            posts.put(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(json.dumps(job).encode(), "application/json")

    server = Server(Path(job["folder"]), 0, Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    scratch = job["scratch"]
    browser = subprocess.Popen(
        [
            job["command"],
            *_FLAGS,
            f"--user-data-dir={scratch}/profile",
            f"--js-flags={' '.join(job['v8_flags'])}",
            f"{server.url}drive.html#{mailbox}",
        ],
        cwd=scratch,
        # It is killed, so it tidies nothing. TMPDIR is relative as a socket's path must be short.
        env={**os.environ, "TMPDIR": ".", "XDG_CONFIG_HOME": scratch, "XDG_CACHE_HOME": scratch},
        stdout=Path(scratch, "log").open("wb"),  # noqa: SIM115 (kept until we exit)
        stderr=subprocess.STDOUT,
    )

    def await_exit() -> None:
        browser.wait()
        posts.put(None)

    threading.Thread(target=await_exit, daemon=True).start()
    left, started = len(job["kernels"]), False
    while left:
        try:
            post = posts.get(timeout=_SILENT_SECONDS)
        except queue.Empty:
            return f"the browser was silent for {_SILENT_SECONDS} s"
        if post is None:
            return f"the browser ended with status {browser.returncode}"
        if post or not started:
            print(json.dumps(json.loads(post)) if post else STARTED, flush=True)
        left, started = left - bool(post), True
    return None


if __name__ == "__main__":
    sys.exit(drive(json.loads(Path(sys.argv[1]).read_bytes())))
