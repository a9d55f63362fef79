"""What the tests of the Chromium scripts share."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
POLICY = ROOT / "benchmark_configs" / "example_policy.py"


def checkout(parent: Path) -> Path:
    return shutil.copytree(ROOT / "tests" / "fixtures" / "gn_project", parent / "a b" / "src")


def describe(path: Path, *tests: str, executable: str = "base_unittests") -> Path:
    path.write_text(json.dumps({"executable": executable, "tests": tests}))
    return path


def script(name: str, *flags: str, cwd: Path, **env: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [sys.executable, ROOT / "compiler_opt" / "benchmark" / f"{name}.py", *flags],
        cwd=cwd,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def benchmark(source: Path, *flags: str, **env: str) -> subprocess.CompletedProcess[str]:
    """Runs beside the checkout, where it writes output.json."""
    common = ["--chromium_src_path=src", "--nocompile_llvm"]
    return script("benchmark_chromium", *common, *flags, cwd=source.parent, **env)


def counts(result: dict, counter: str) -> dict[str, float]:
    return {row["name"]: row[counter] for row in result["benchmarks"]}
