"""A kept object stands only for a compile whose advisors give every reply that made it."""

import os
import subprocess
import time

import pytest
from build_kit import CLANGS, crowded

from compiler_opt.advisors.command import for_clang
from compiler_opt.advisors.kinds import EVICTION, PRIORITY
from compiler_opt.advisors.models import Model
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, write_launcher

CLANG = CLANGS[0]


def compile_served(folder, kinds, changed, *, cached):
    """The object, and the number of decisions. The function `changed` gets other replies."""

    def answer(question):
        return question.kind.replies(question.features)[-1 if question.function == changed else 0]

    policies = Policies([Model("mock", "", mock=True, kind=kind) for kind in kinds])
    policies.answer = answer
    flags = for_clang([kind.enable_option for kind in kinds])
    launcher = write_launcher(folder / ".optbench", CLANG, flags, instrument=True, served=True)
    cache = {"OPTBENCH_COMPILE_CACHE": str(folder / "cache")} if cached else {}
    with AdvisorServer(policies, folder) as server:
        subprocess.run(
            [*launcher, CLANG.cc, "-O2", "-c", "a.c", "-o", "a.o"],
            cwd=folder,
            env={**os.environ, ADVISOR_VARIABLE: server.address, **cache},
            check=True,
        )
    return (folder / "a.o").read_bytes(), server.decisions


@pytest.mark.parametrize("kinds", [[EVICTION], [EVICTION, PRIORITY]])
def test_a_series_of_edits_gives_the_objects_and_decisions_of_full_compiles(tmp_path, kinds):
    (tmp_path / "a.c").write_text(crowded("First") + crowded("Last"))
    time.sleep(0.011)  # What changed in the clock's current tick is not cached.
    objects, entries = [], []
    for changed in (None, "Last", "Last", "First"):
        made = compile_served(tmp_path, kinds, changed, cached=True)
        assert made == compile_served(tmp_path, kinds, changed, cached=False)
        objects.append(made[0])
        entries.append({each.stat().st_ino for each in tmp_path.glob("cache/objects/*")})
    assert len(set(objects)) == 3
    assert entries[0] != entries[1] == entries[2]  # An entry that is made again is another file.
