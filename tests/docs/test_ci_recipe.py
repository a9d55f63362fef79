"""The manual's job for GitHub Actions, run as a runner would."""

import os
import re
import shutil
import subprocess

import pytest
import yaml
from experiment_kit import OPTBENCH, command, needs_exact
from git_kit import LISTS, MAIN, WORK, commit, git
from manual import ROOT, blocks

(RECIPE,) = blocks("yaml")
(JOB,) = yaml.safe_load(RECIPE.text)["jobs"].values()
INSTALL, *SCRIPTS = (step["run"] for step in JOB["steps"] if "run" in step)


def test_it_installs_what_the_manual_says():
    def packages(text):
        return re.search(r"apt-get install (?:-y )?(.*)", text.replace("\\\n", ""))[1].split()

    assert packages(INSTALL) == packages((ROOT / "docs/install.md").read_text())


@pytest.mark.newest
@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_it():
    command("actionlint", "-", input=RECIPE.text)


@needs_exact
def test_a_comment_passes_and_two_percent_fail(tmp_path):
    top, summary = tmp_path / "project", tmp_path / "summary.md"
    commit(top, {"CMakeLists.txt": LISTS, "main.c": MAIN, "work.c": WORK})
    variables = {
        **os.environ,
        **JOB["env"],
        "COUNTERS": JOB["env"]["COUNTERS"].replace(",time", ""),  # A test cannot rely on time.
        "LIMITS": re.sub(r",time=\d+", "", JOB["env"]["LIMITS"]),
        "PATH": f"{OPTBENCH.parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(summary),
    }

    def job(work):
        git(top, "checkout", "-qB", "pull-request", "main")
        commit(top, {"work.c": work})
        git(top, "checkout", "-q", "--detach", "main")
        git(top, "merge", "--no-ff", "--no-edit", "pull-request")
        summary.write_text("")
        shell = ["bash", "-e", "-c"]
        steps = [subprocess.run([*shell, each], cwd=top, env=variables) for each in SCRIPTS]
        return [step.returncode for step in steps], summary.read_text()

    statuses, text = job(f"// A comment.\n{WORK}")
    assert statuses == [0, 0]
    assert "passed" in text[:200]
    statuses, text = job(WORK.replace("100000", "102000"))
    assert statuses == [1, 1]
    assert "failed" in text[:200]
    assert "2.0" in text
    assert (tmp_path / "optbench/report.html").exists()
