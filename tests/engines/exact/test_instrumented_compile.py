"""An instrumented compile: three runs of a clang that is loaded once, and how they fail."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from build_kit import CLANGS, PROGRAMS

from compiler_opt.toolchain.launcher import write_launcher

SOURCE = PROGRAMS / "hand_counted.c"


def compile_with(compiler, folder, *words, source=SOURCE, **environment):
    clang = next((each for each in CLANGS if each.cc == compiler), CLANGS[0])
    launcher = write_launcher(folder, clang, [], instrument=True)
    output = folder / "out.o"
    output.unlink(missing_ok=True)
    done = subprocess.run(
        [*launcher, compiler, "-O2", *words, "-c", source, "-o", output],
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
        timeout=60,
    )
    return done, output.read_bytes() if output.exists() else None


def child_of(pid):
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"PPid:\t{pid}\n".encode() in status.read_bytes():
                return int(status.parent.name)
    raise AssertionError(f"{pid} has no child")


def starts(done, library):
    return sum("calling init" in line and library in line for line in done.stderr.splitlines())


@pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: clang.major)
def test_one_load_gives_the_object_that_four_give_through_a_wrapper(tmp_path, clang):
    wrapper = tmp_path / "clang"
    wrapper.write_text(f'#!/bin/sh\nexec "{clang.cc}" "$@"\n')
    wrapper.chmod(0o755)
    forked, ours = compile_with(clang.cc, tmp_path, "-g", LD_DEBUG="libs")
    wrapped, theirs = compile_with(wrapper, tmp_path, "-g", LD_DEBUG="libs")
    assert (starts(forked, "libLLVM"), starts(wrapped, "libLLVM")) == (1, 4)
    assert b".optbench_blocks" in ours
    assert ours == theirs
    assert forked.stdout == ""


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("unwinding.c", "-g -fno-pic"),
        ("typed_assembly.c", "-fcf-protection"),
        ("live_flags.c", ""),
        ("spills.c", "-masm=intel"),
        ("library.cpp", "-fPIC -march=x86-64-v4 -ffunction-sections"),
        ("spills.c", "-O0 -mcmodel=large"),
    ],
)
@pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: clang.major)
def test_assembling_an_instruction_only_once_gives_the_same_object(tmp_path, clang, source, flags):
    def made(*more):
        return compile_with(clang.cc, tmp_path, *flags.split(), *more, source=PROGRAMS / source)[1]

    once = made()
    assert b".optbench_blocks" in once
    assert once == made("-Wa,--no-warn")  # With any such option, each is assembled every time.


def test_clang_can_start_children_and_keeps_the_users_preload(tmp_path):
    done, made = compile_with(
        CLANGS[0].cc, tmp_path, "-fno-integrated-cc1", LD_DEBUG="libs", LD_PRELOAD="libanl.so.1"
    )
    assert made == compile_with(CLANGS[0].cc, tmp_path)[1]
    assert starts(done, "libanl") > starts(done, "libLLVM") > 1  # The launcher has it too.


def test_words_arrive_whole_even_if_empty_or_more_than_the_socket_holds(tmp_path):
    source = tmp_path / "a b.c"
    source.write_text("const char text[] = LAST;\n")
    many = [f"-DM{n}={'x' * 50_000}" for n in range(10)]
    done, made = compile_with(
        CLANGS[0].cc, tmp_path, *many, "-I", "", '-DLAST="é\\n"', source=source
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "é\n\0".encode() in made


@pytest.mark.parametrize(
    ("text", "said"),
    [("int f(void) { return x; }", "undeclared"), ("#pragma clang __debug crash", "Stack dump")],
)
def test_an_error_or_a_crash_of_clang_fails_the_compile(tmp_path, text, said):
    source = tmp_path / "bad.c"
    source.write_text(text + "\n")
    flags = ["-fno-crash-diagnostics"]
    done, made = compile_with(
        CLANGS[0].cc, tmp_path, *flags, source=source, LLVM_DISABLE_SYMBOLIZATION="1"
    )
    assert (done.returncode, made) == (1, None)
    assert said in done.stderr


@pytest.mark.parametrize("whom", ["compile", "server"])
def test_a_killed_clang_is_named(tmp_path, whom):
    source = tmp_path / "waits.c"
    os.mkfifo(source)
    launcher = write_launcher(tmp_path, CLANGS[0], [], instrument=True)
    argv = [*launcher, CLANGS[0].cc, "-c", source, "-o", tmp_path / "out.o"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as running:
        with source.open("w"):  # Opens when the compile does.
            server = child_of(running.pid)
            os.kill(server if whom == "server" else child_of(server), signal.SIGKILL)
            assert running.wait(60) == 1
        assert f"{CLANGS[0].cc} was killed" in running.stderr.read()


@pytest.mark.parametrize("target", ["armv7-linux-gnueabihf", "i686-linux-gnu", "riscv64-linux-gnu"])
def test_code_for_another_cpu_is_refused_in_one_line(tmp_path, target):
    source = tmp_path / "a.c"
    source.write_text("int f(int x) { return x + 1; }\n")
    done, made = compile_with(CLANGS[0].cc, tmp_path, f"--target={target}", source=source)
    assert (done.returncode, made) == (1, None)
    assert done.stderr.endswith("a.c: it is neither x86-64 nor AArch64 code\n")
    assert done.stderr.count("\n") == 1


def test_assembling_adds_no_warning_to_the_compile(tmp_path):
    """As text, clang's own line tables draw "inconsistent use of MD5 checksums"."""
    source = tmp_path / "a.cpp"
    source.write_text('int f() { return 1; }\n#line 1 "other.cpp"\nint g() { return 2; }\n')
    done, _ = compile_with(CLANGS[0].cxx, tmp_path, "-g", "-Wa,--fatal-warnings", source=source)
    assert (done.returncode, done.stderr) == (0, "")
