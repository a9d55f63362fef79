import contextlib
import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from build_kit import ROOT
from tiny_tflite import PYTHON_TWIN, write_model

from compiler_opt.advisors import policy_process
from compiler_opt.advisors.models import MOCK, Model, resolve_model
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.advisors.transcripts import Transcript
from compiler_opt.errors import OptbenchError
from compiler_opt.toolchain import probe
from compiler_opt.toolchain.installed import installed_clangs
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, write_launcher

pytestmark = pytest.mark.newest


CLANGS = [clang for clang in installed_clangs() if clang.major >= 19]
every_clang = pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: str(clang.major))
EXAMPLE = ROOT / "benchmark_configs" / "example_policy.py"
MAIN = """
int printf(const char*, ...);
int main(void) {
  unsigned long data[64];
  for (int i = 0; i < 64; i++) data[i] = i * 2654435761ul;
  printf("%lu", optbench_probe(data, 100));
}
"""


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    work = tmp_path / "a b"
    work.mkdir()
    monkeypatch.chdir(work)
    Path("a.c").write_text(probe.SOURCE + MAIN)
    Path("b.c").write_text(probe.SOURCE.replace(probe.FUNCTION, "second"))
    return work


def serving(model, folder):
    return AdvisorServer(Policies([model]), folder)


@contextlib.contextmanager
def connect(server, output):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as stream:
        connection.settimeout(120)
        connection.connect(f"\0{server.address}")
        connection.sendall(f"{Path(output).absolute()}\n".encode())
        yield connection, stream, stream.readline().removesuffix("\0\n").partition("=")[2]


def launch(server, clang, output, *args):
    """Plays the launcher. Returns the server's fault, if any."""
    with connect(server, output) as (connection, stream, base):
        options = ["-mllvm", "-regalloc-enable-advisor=release"]
        options += ["-mllvm", f"-regalloc-evict-interactive-channel-base={base}"]
        if "-flto=thin" in args:
            options = [word for option in options for word in ("-Xlinker", option)]
        argv = [clang.cc, "-O2", "-fno-crash-diagnostics", "-o", output, *args, *options]
        with subprocess.Popen(argv, process_group=0) as compiler:

            def tell_of_exit():
                compiler.wait()
                connection.shutdown(socket.SHUT_WR)

            waiter = threading.Thread(target=tell_of_exit)
            waiter.start()
            fault = stream.read()
            if fault:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(compiler.pid, 9)
            waiter.join()
        assert fault or compiler.returncode == 0
        return fault


def build(model, clang, output, *args):
    with serving(model, Path("channels")) as server:
        launch(server, clang, output, *args)
    assert list(Path("channels").iterdir()) == []
    return server.decisions[str(Path(output).absolute())]["model"]


def python_model(source):
    Path("policy.py").write_text(source)
    return resolve_model("policy.py")


@every_clang
@pytest.mark.quick
def test_served_programs_differ_and_stay_correct(clang):
    subprocess.run([clang.cc, "-O2", "a.c", "-o", "default"], check=True)
    tflite = resolve_model(str(write_model(Path("m.tflite"))))
    models = {"mock": MOCK, "tflite": tflite, "example": resolve_model(str(EXAMPLE))}
    for name, model in models.items():
        assert build(model, clang, name, "a.c") > 10
        assert subprocess.check_output([f"./{name}"]) == subprocess.check_output(["./default"])
    assert len({Path(name).read_bytes() for name in ["default", *models]}) == 4


@pytest.mark.parametrize("signature", [True, False])
def test_litert_decides_as_the_same_rule_in_python(signature):
    tflite = resolve_model(str(write_model(Path("m.tflite"), signature=signature)))
    build(tflite, CLANGS[0], "tflite.o", "-c", "a.c")
    build(python_model(PYTHON_TWIN), CLANGS[0], "python.o", "-c", "a.c")
    assert Path("tflite.o").read_bytes() == Path("python.o").read_bytes()


def test_parallel_compiles_equal_serial_ones():
    model = resolve_model(str(write_model(Path("m.tflite"))))
    counts = {name: build(model, CLANGS[0], f"{name}.o", "-c", f"{name}.c") for name in "ab"}
    jobs = [(name, f"{name}{copy}.o") for name in "ab" for copy in range(3)]
    with serving(model, Path()) as server, ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda job: launch(server, CLANGS[0], job[1], "-c", f"{job[0]}.c"), jobs))
    for name, output in jobs:
        assert Path(output).read_bytes() == Path(f"{name}.o").read_bytes()
        assert server.decisions[str(Path(output).absolute())] == {"model": counts[name]}


@every_clang
def test_calls_with_no_header_and_with_several(clang):
    Path("data.c").write_text("int x = 1;")
    assert build(MOCK, clang, "x.o", "-c", "data.c") == 0
    assert build(MOCK, clang, "x.o", "-c", "-O0", "a.c") == 0
    apart = sum(build(MOCK, clang, "x.o", "-c", source) for source in ("a.c", "b.c"))
    assert build(MOCK, clang, "both", "a.c", "data.c", "b.c") == apart


@every_clang
def test_a_thinlto_link_is_served(clang):
    link = ["-flto=thin", f"--ld-path={clang.tool('ld.lld')}", "-Wl,--thinlto-jobs=1", "-rdynamic"]
    one = build(MOCK, clang, "one", "a.c", *link)
    assert build(MOCK, clang, "two", "a.c", "b.c", *link) > one > 0


def test_the_model_is_loaded_once():
    model = python_model("with open('loads', 'a') as file: file.write('x')\n" + PYTHON_TWIN)
    with serving(model, Path()) as server:
        for name in "ab":
            launch(server, CLANGS[0], f"{name}.o", "-c", f"{name}.c")
    assert Path("loads").read_text() == "x"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero ("),
        ("raise SystemExit(3)", "SystemExit"),
        ("return f['msk']", "The features are: mask, "),
        ("return 33", "out of range"),
        ("return -1", "out of range"),
        ("return f['mask'].argmin()", "is masked"),
        ("bad = f['mask'].argmin(); f['mask'][bad] = 1; return bad", "is masked"),
        ("return 0.0", "not an integer"),
        ("pass", "not an integer"),
    ],
)
def test_a_fault_names_the_function_and_cannot_be_overlooked(body, message):
    server = serving(python_model(f"def policy(f): {body}"), Path())
    with pytest.raises(OptbenchError, match="In function 'second'"), server:
        fault = launch(server, CLANGS[0], "b.o", "-c", "b.c")
    assert "In function 'second'" in fault
    assert message in fault
    assert server.decisions == {}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("__import__('re').match('(a*)*b', 'a' * 99)", "did not return"),
        ("__import__('os')._exit(0)", "ended its process"),
    ],
)
def test_a_hang_or_a_crash_is_blamed_on_the_compile_that_asked(monkeypatch, body, message):
    monkeypatch.setattr(policy_process, "DECISION_SECONDS", 1 if "re" in body else 60)
    server = serving(python_model(f"def policy(f): {body}"), Path())
    blame = rf"b\.o\. In function 'second'.*{message}"
    with pytest.raises(OptbenchError, match=blame), server, connect(server, "idle.o") as idle:
        faults = [launch(server, CLANGS[0], "b.o", "-c", "b.c"), idle[1].read()]
    assert all(re.search(blame, each) for each in faults)


def transcript_of(model):
    Path("b.o.two-steps").mkdir()
    build(model, CLANGS[0], "b.o", "-c", "b.c")
    transcript = Transcript.read(Path("b.o.two-steps/transcript"))
    shutil.rmtree("b.o.two-steps")
    return transcript, Path("b.o").read_bytes()


def test_a_policys_own_process_serves_and_disputes_as_ours_does():
    apart = resolve_model(str(EXAMPLE))
    here = Model("here", "", call=runpy.run_path(str(EXAMPLE))["policy"])
    transcript, made = transcript_of(apart)
    assert transcript.decisions["model"] > 10
    assert (transcript, made) == transcript_of(here)
    mocks, _ = transcript_of(MOCK)
    for model in (apart, here):
        with Policies([model]) as policies:
            assert policies.agree("b.o", transcript)
            assert not policies.agree("b.o", mocks)


def test_many_slow_decisions_are_no_hang(monkeypatch):
    transcript, _ = transcript_of(resolve_model(str(EXAMPLE)))
    pause = 2.5 / transcript.decisions["model"]
    slow = f"import time\ndef slow(f):\n  time.sleep({pause})\n  return policy(f)"
    Path("slow.py").write_text(EXAMPLE.read_text() + slow)
    monkeypatch.setattr(policy_process, "DECISION_SECONDS", 2)
    with Policies([resolve_model("slow.py:slow")]) as policies:
        assert policies.agree("b.o", transcript)


@pytest.mark.parametrize("instrument", [False, True], ids=["plain", "instrumented"])
def test_on_a_fault_the_launcher_kills_clang_and_its_children(instrument, work):
    server = serving(python_model("def policy(f): return 1 / 0"), Path())
    flags = ["-O2", "-fno-integrated-cc1", "-mllvm", "-regalloc-enable-advisor=release"]
    launcher = write_launcher(work, CLANGS[0], flags, instrument=instrument, served=True)
    with pytest.raises(OptbenchError), server:
        # This returns only when no process is left that holds the pipes.
        done = subprocess.run(
            [*launcher, CLANGS[0].cc, "-c", "b.c", "-o", "b.o"],
            env={**os.environ, ADVISOR_VARIABLE: server.address},
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr
    assert not list(work.glob("b.o*"))


def request(*observations):
    """What a compiler with other features than today's would send."""
    header = {
        "features": [
            {"name": "use_def_density", "type": "float", "shape": [1, 3]},
            {"name": "mask", "type": "int64_t", "shape": [1, 3]},
        ],
        "advice": {"name": "index_to_evict", "type": "int64_t", "shape": [1]},
    }
    data = json.dumps(header).encode() + b'\n{"context":"f"}\n'
    for density in observations:
        tensors = np.float32(density).tobytes() + np.int64([10, 10, 10]).tobytes()  # 10 is \n.
        data += b'{"observation":0}\n' + tensors + b"\n"
    return data


def test_shapes_come_from_the_header_and_nan_reads_as_minus_one():
    model = python_model("def policy(f): return f['use_def_density'].tolist().index(-1)")
    with serving(model, Path()) as server, connect(server, "x") as (connection, stream, base):
        Path(f"{base}.out").write_bytes(request([0, 1, np.nan]))
        with Path(f"{base}.in").open("rb", buffering=0) as replies:
            assert replies.read(8) == np.int64(2).tobytes()
        connection.shutdown(socket.SHUT_WR)
        assert stream.read() == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [(request([0, 0, 0], [0, 0, 0]), "thinlto-jobs=1"), (b"garbage\n", "cannot be read")],
    ids=["two threads", "garbage"],
)
def test_a_garbled_channel_is_a_fault(data, message):
    server = serving(MOCK, Path())
    with pytest.raises(OptbenchError, match=message), server, connect(server, "x") as session:
        _, stream, base = session
        Path(f"{base}.out").write_bytes(data)
        stream.read()


def test_a_stopping_server_fails_the_compiles_under_way():
    with contextlib.ExitStack() as stack:
        with serving(MOCK, Path()) as server:
            _, stream, _ = stack.enter_context(connect(server, "x"))
        assert "stopped" in stream.read()


def test_another_user_is_not_served(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with serving(MOCK, Path()) as server, socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(120)
        connection.connect(f"\0{server.address}")
        assert connection.recv(1) == b""
