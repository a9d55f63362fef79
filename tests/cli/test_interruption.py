"""No process outlives the tool, however it ends."""

import contextlib
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from experiment_kit import OPTBENCH, about, run_here, write_config, write_project, write_wrapper

pytestmark = pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])

# Its child leaves the process group, as a daemon does.
FOREVER = """
#include <stdio.h>
#include <unistd.h>
int main(void) {
  if (fork() == 0 && setsid()) fclose(fopen("%s", "w"));
  for (;;) pause();
}
"""
# The trial compile must pass, so it stalls only once the build has its folder.
STALLING_POLICY = """
import pathlib, time
here = pathlib.Path(__file__).parent
def policy(features):
    if (here / "out/builds/one-plain").exists():
        (here / "started").touch()
        time.sleep(3600)
    return features["mask"].argmax()
"""


def marked(mark: str) -> list[int]:
    """The guard has the environment in its arguments."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(mark.encode() in (folder / f).read_bytes() for f in ("environ", "cmdline")):
                found.append(int(folder.name))
    return found


def wait_for(condition) -> bool:
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def interrupt(folder: Path, how: int, **table) -> None:
    config = write_config(folder, counters=["time"], **table)
    mark = uuid.uuid4().hex
    tool = subprocess.Popen(
        [OPTBENCH, "run", config, "--output_dir=out"],
        cwd=folder,
        env={**os.environ, "TEST_MARK": mark, "TMPDIR": str(folder)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(lambda: (folder / "started").exists() or tool.poll() is not None)
        assert tool.poll() is None, tool.stderr.read()
        assert len(marked(mark)) >= 4
        os.killpg(tool.pid, how)
        _, said = tool.communicate(timeout=120)
        if how == signal.SIGINT:
            assert (tool.returncode, said.splitlines()[-1]) == (130, "Interrupted.")
            assert not marked(mark)
        assert wait_for(lambda: not marked(mark))
    finally:
        for pid in marked(mark):
            os.kill(pid, signal.SIGKILL)


def test_during_a_build_which_can_then_be_finished(tmp_path, how):
    stall = f'case "$*" in *second.c*) [ -e {tmp_path}/started ] ||'
    stall += f" {{ touch {tmp_path}/started; sleep 3600; }};; esac"
    table = {
        "suite": write_project(tmp_path / "src"),
        "variants": {"one": {"compiler": write_wrapper(tmp_path / "bin", stall)}},
    }
    interrupt(tmp_path, how, **table)
    assert run_here(tmp_path, counters=["time"], **table)["one"].benchmarks


def test_during_a_measurement(tmp_path, how):
    suite = write_project(tmp_path / "src")
    (tmp_path / "src" / "main.c").write_text(FOREVER % (tmp_path / "started"))
    interrupt(tmp_path, how, suite=suite, variants={"one": {}})
    assert not about(tmp_path / "out" / "one.json")["complete"]


def test_while_clang_waits_for_the_advisor(tmp_path, how):
    (tmp_path / "stall.py").write_text(STALLING_POLICY)
    variants = {"one": {"advisor": "release", "model": "stall.py"}}
    interrupt(tmp_path, how, suite=write_project(tmp_path / "src"), variants=variants)
