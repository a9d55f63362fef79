"""`optbench compare` and report.html on large results."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure

_CASES = 40_000
_EXACT = ("instructions", "loads", "stores", "spills")
_PARSE = "import json, sys; [len(json.load(open(path))) for path in sys.argv[1:]]"


def run(scratch: Path) -> Iterator[Figure]:
    for samples in (1, 10):
        files = write_results(scratch, _CASES, samples)
        title = f"{_CASES:,} x 5 x {samples}"
        costs = {form: _compare(files, form) for form in ("table", "csv", "json", "markdown")}
        seconds, gigabytes = map(max, zip(*costs.values(), strict=True))
        yield Figure(f"{title}: slowest text format", seconds, "s", at_most=5)
        yield Figure(f"{title}: peak memory", gigabytes, "GB", at_most=1)
        peer, _ = _cost(["-c", _PARSE, *map(str, files)])
        yield Figure(f"{title}: table / json.load alone", costs["table"][0] / peer, "x")
    yield Figure(f"{title}: writing report.html", _compare(files, "html")[0], "s")
    yield Figure(f"{title}: report.html", (scratch / "html").stat().st_size / 1e6, "MB")
    page = (scratch / "html").rename(scratch / "report.html")
    yield Figure(f"{title}: opening report.html", _opening_seconds(page), "s", at_most=3)

    larger = _compare(write_results(scratch, 10 * _CASES, samples), "table")
    for what, large, small in zip(("time", "memory"), larger, costs["table"], strict=True):
        yield Figure(f"ten times the cases: {what}", large / small, "x", at_most=12)


def write_results(folder: Path, cases: int, samples: int) -> list[Path]:
    """Every row has all five counters, as when `repetitions` is set."""
    counters = {name: {"engine": "exact", "region": "loop"} for name in _EXACT}
    counters["time"] = {"engine": "time", "region": "loop"}
    paths = [folder / "base.json", folder / "exp.json"]
    for variant, path in enumerate(paths):
        ours = {"format_version": 1, "variant": path.stem, "counters": counters}
        sizes, noise = random.Random(0), random.Random(1 + variant)
        with path.open("w") as file:
            file.write(f'{{"context": {json.dumps({"optbench": ours})}, "benchmarks": [')
            for case in range(cases):
                size = sizes.lognormvariate(10, 2) * noise.gauss(1, 0.02 * variant)
                row = {
                    "name": f"Suite{case // 20}Test.HandlesInputOfKind/{case % 20}",
                    "executable": f"part{case % 8}_unittests",
                    "run": "5f3a9c1d07be",
                    "iterations": 1,
                    "time_unit": "ns",
                    **{name: size // 3**rank for rank, name in enumerate(_EXACT)},
                }
                start = json.dumps(row)[:-1]
                for pair in range(samples):
                    time = repr(size * noise.gauss(1, 0.01))
                    file.write(",\n" if case or pair else "\n")
                    file.write(
                        f'{start}, "pair": {pair}, "real_time": {time}, "cpu_time": {time}}}'
                    )
            file.write("]}\n")
    return paths


def _compare(files: list[Path], form: str) -> tuple[float, float]:
    command = "import sys; from compiler_opt.cli.main import main; sys.exit(main())"
    flags = [f"--format={form}", f"--output={files[0].with_name(form)}"]
    return _cost(["-c", command, "compare", *map(str, files), *flags])


def _cost(arguments: list[str]) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of one Python process."""
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE) as process:
        assert process.stderr
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(errors.decode(errors="replace"))
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def _opening_seconds(page: Path) -> float:
    """From the start of navigation until the page has loaded and its cases are painted."""
    from tests.browser import chromium, visit

    painted = "new Promise(done => requestAnimationFrame(() => done(performance.now())))"
    with chromium() as browser, visit(browser, page.as_uri()) as tab:
        tab.wait_for_selector("tr.case")
        return float(tab.evaluate(painted)) / 1000
