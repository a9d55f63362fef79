"""Runs wasm experiments and their server as a user would."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from build_kit import PROGRAMS

OPTBENCH = Path(sys.executable).with_name("optbench")
KERNELS = PROGRAMS / "kernels"
WASM = ("node", "chromium")


def optbench(*arguments, **options):
    done = subprocess.run([OPTBENCH, *arguments], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def small_kernel(path, body, prepare=""):
    """One whose run is `body`, and whose output is `answer`."""
    path.write_text(
        '#include <stdio.h>\n#include <stdlib.h>\n#include "optbench_kernel.h"\n'
        "#ifdef __wasm__\n#define WASM 1\n#else\n#define WASM 0\n#endif\n"
        "static int answer;\nvolatile int runs;\n"
        f"void optbench_prepare(void) {{ optbench_output(&answer, sizeof answer); {prepare} }}\n"
        f"void optbench_run(void) {{ {body} }}\n"
    )
    return path.name


class Run:
    def __init__(self, folder, config):
        (folder / "config.toml").write_text(config)
        self.out = folder / "out"
        # Longer than the path of a socket may be. Chromium's command line names it.
        self.temporary = folder / ("temporary" * 12)
        self.temporary.mkdir()
        environment = {**os.environ, "TMPDIR": str(self.temporary)}
        arguments = ["run", folder / "config.toml", f"--output_dir={self.out}"]
        self.done = optbench(*arguments, env=environment)

    def result(self, variant):
        assert (self.out / f"{variant}.json").exists(), self.done.stderr
        return json.loads((self.out / f"{variant}.json").read_bytes())

    def build(self, variant):
        return self.out / "builds" / f"{variant}-plain"

    def rows(self, variant, executable, name):
        rows = self.result(variant)["benchmarks"]
        return [row for row in rows if (row["executable"], row["name"]) == (executable, name)]

    def failures(self, variant):
        return {(row["executable"], row["name"]): row for row in self.result(variant)["failures"]}


@contextlib.contextmanager
def served(folder):
    command = [OPTBENCH, "serve", folder, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
