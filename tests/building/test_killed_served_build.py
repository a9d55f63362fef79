"""What a served advisor decided before a kill still counts."""

import signal

from experiment_kit import (
    OPTBENCH,
    about,
    command,
    run_here,
    take_compiled,
    write_config,
    write_project,
)

# Kills its parent, which is optbench, once one of the two crowded files has been compiled.
POLICY = """
import os, pathlib
def policy(features):
    folder = pathlib.Path(__file__).parent
    if (folder / "armed").exists() and any(folder.glob("out/builds/*/CMakeFiles/work.dir/*.o")):
        os.kill(os.getppid(), 9)
    return features["mask"].argmax()
"""


def test_decisions_survive_a_kill(tmp_path):
    (tmp_path / "policy.py").write_text(POLICY)
    variants = {"served": {"advisor": "release", "model": "policy.py"}}
    suite = write_project(tmp_path / "src")
    settings = {"counters": ["code_size"], "jobs": 1, "suite": suite, "variants": variants}

    def decisions():
        run_here(tmp_path, **settings)
        return about(tmp_path / "out" / "served.json")["advisor"]["decisions"]

    (tmp_path / "armed").touch()
    config = write_config(tmp_path, **settings)
    command(OPTBENCH, "run", config, "--output_dir=out", cwd=tmp_path, status=-signal.SIGKILL)
    (tmp_path / "armed").unlink()
    take_compiled(tmp_path)
    resumed = decisions()
    assert len(take_compiled(tmp_path)["served-plain"] & {"first.c", "second.c"}) == 1
    for name in ("first.c", "second.c"):
        (tmp_path / "src" / name).touch()
    assert decisions() == resumed
