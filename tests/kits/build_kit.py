"""Builds and measures small programs, the way that a suite would."""

import contextlib
import io
import json
import subprocess
from pathlib import Path

from compiler_opt.api.commands import measure_path
from compiler_opt.cli.main import main
from compiler_opt.toolchain.installed import installed_clangs
from compiler_opt.toolchain.launcher import write_launcher

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
CLANGS = [clang for clang in installed_clangs() if clang.major >= 19]
EXACT = "instructions,loads,stores,branches,spills,reloads"
AARCH64 = "--target=aarch64-linux-gnu"


def build(output, sources, flags=("-O2",), link=(), *, instrument=True, clang=None):
    clang = clang or CLANGS[0]
    output.parent.mkdir(parents=True, exist_ok=True)
    launcher = write_launcher(output.parent, clang, [], instrument=instrument)
    objects = []
    for source in map(PROGRAMS.joinpath, sources):
        objects.append(output.with_name(f"{output.name}-{source.name}.o"))
        compiler = clang.cc if source.suffix == ".c" else clang.cxx
        run(*launcher, compiler, *flags, "-c", source, "-o", objects[-1])
    run(*launcher, clang.cxx, *objects, *link, "-o", output)
    return output


def crowded(name, inside="", before="", values=24):
    """A function with more live values than registers. Its loop also has the code `inside`."""
    loads = "".join(f"unsigned long v{i} = data[{i}];" for i in range(values))
    loop = "".join(f"v{i} += data[{i}] ^ v{i + 1} >> 3;" for i in range(0, values - 1, 3))
    return (
        f"__attribute__((noinline)) {before} long {name}(volatile unsigned long* data, long n) {{"
        f"{loads} while (n--) {{ {loop} {inside} }}"
        f"return {'^'.join(f'v{i}' for i in range(values))}; }}\n"
    )


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def counts(executable, *arguments, counters=EXACT, repetitions=2, engine=None):
    """What every run of a plain command counts."""
    names = counters.split(",")
    result = measure_path(
        executable,
        list(map(str, arguments)),
        None,
        executable.parent,
        counters=names,
        repetitions=repetitions,
        engine=engine,
    )
    assert not result.failures
    first, *others = ({name: row[name] for name in names} for row in result.benchmarks)
    assert others == [first] * (repetitions - 1)
    return first


class Measured:
    """`optbench measure`, in this process to spare the start-up."""

    def __init__(self, executable, *flags):
        output = executable.with_name("result.json")
        output.unlink(missing_ok=True)
        stderr = io.StringIO()
        with contextlib.chdir(executable.parent), contextlib.redirect_stderr(stderr):
            self.status = main(["measure", f"--output={output}", str(executable), *flags])
        self.stderr = stderr.getvalue()
        result = json.loads(output.read_bytes()) if output.exists() else {}
        self.context = result.get("context", {}).get("optbench")
        self.rows = result.get("benchmarks", [])
        self.failures = {row["name"]: row for row in result.get("failures", [])}
        self.statuses = {name: row["status"] for name, row in self.failures.items()}

    def values(self, name, counter):
        return [row[counter] for row in self.rows if row["name"] == name]

    def value(self, name, counter):
        """The one value that all of the case's samples have."""
        values = set(self.values(name, counter))
        assert len(values) == 1, (values, self.failures, self.stderr)
        return values.pop()


# The first ends a hang soon. The others are for a machine so slow that it ends good work too.
TIMEOUTS = (0.5, 5, 50)


def measured_with_a_hang(executable, hang, *flags):
    for timeout in TIMEOUTS:
        measured = Measured(executable, f"--timeout={timeout}", "--repetitions=1", *flags)
        if {name for name, status in measured.statuses.items() if status == "timeout"} == {hang}:
            break
    return measured
