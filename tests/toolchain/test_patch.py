"""Generating only the functions whose replies change gives the object of a full compile."""

import os
import random
import re
import shutil
import subprocess
import time

import pytest
from building import CLANGS, crowded, run

from compiler_opt.building import skipping
from compiler_opt.toolchain.advisors.command import for_clang
from compiler_opt.toolchain.advisors.kinds import EVICTION, PRIORITY
from compiler_opt.toolchain.advisors.models import Model
from compiler_opt.toolchain.advisors.server import AdvisorServer, Policies
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, write_launcher

CASES = "".join(f"case {i}: v{i} ^= data[{i + 1}]; break;" for i in range(9))
FUNCTIONS = {
    "Local": crowded("Local", "static long calls; v1 += ++calls;", "static"),
    "Constants": crowded("Constants", "v2 += data[2] * 0.37 + 1.5f;"),
    "Table": crowded("Table", f"switch (data[9]) {{ {CASES} }}"),
    "Catches": crowded("Catches", "try { May(v3); } catch (const Fault&) { v4++; }", "inline"),
    "Copies": crowded("Copies", 'char text[40] = "a constant"; v5 += May((long)text);'),
    "Calls": crowded("Calls", "v6 += Local(data, 1) + Catches(data, 2) + Table(data, v7);"),
    "Threads": crowded("Threads", 'v8 += own; asm volatile("1: dec %0; js 1b" : "+r"(v9));'),
}
HEAD = 'struct Fault { virtual ~Fault(); }; long May(long); thread_local long own;\nextern "C" {\n'
SOURCE = f"{HEAD}{''.join(FUNCTIONS.values())}}}\n"
GOTO = "static void* to[] = {&&a, &&b}; goto* to[v1 & 1]; a: v2++; b: v3 += data[3];"


class Project:
    def __init__(self, folder, source, flags="", clang=CLANGS[0], kinds=(EVICTION,)):
        self.folder, self.clang, self.kinds = folder, clang, kinds
        self.flags = [*flags.split(), *for_clang([kind.enable_option for kind in kinds])]
        (folder / "a.cpp").write_text(source)
        time.sleep(0.011)  # What changed in the clock's current tick is not cached.

    def compile(self, changed, *, replay=True):
        """The object, and the number of decisions. `changed` functions get other replies."""

        def answer(question):
            replies = question.kind.replies(question.features)
            return replies[-1 if any(name in question.function for name in changed) else 0]

        policies = Policies([Model("mock", "", mock=True, kind=kind) for kind in self.kinds])
        policies.answer = answer
        launcher = write_launcher(
            self.folder / ".optbench", self.clang, self.flags, instrument=True, model_hash=""
        )
        cache = {"OPTBENCH_REPLAY_FOLDER": str(self.folder / "cache"), "OPTBENCH_REPLAY_JOBS": "3"}
        with AdvisorServer(policies, self.folder) as server:
            subprocess.run(
                [*launcher, self.clang.cxx, "-O2", "-c", "a.cpp", "-o", "a.o"],
                cwd=self.folder,
                env={**os.environ, ADVISOR_VARIABLE: server.address, **(cache if replay else {})},
                check=True,
            )
        return (self.folder / "a.o").read_bytes(), server.decisions

    def check(self, changed):
        made = self.compile(changed)
        assert made == self.compile(changed, replay=False)
        return made[0]

    def patched(self):
        """The functions that have been generated apart, whose labels show it."""
        kept = "".join(each.read_text() for each in self.folder.glob("cache/assembly/*"))
        return set(re.findall(r"\.size\t(?:_ZL\d)?([A-Z][a-z]+)\w*, \.Lfunc_end\d+_", kept))


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("-fstack-protector-all", {}),
        ("-fPIC -fno-semantic-interposition -ffunction-sections -fdata-sections", {}),
        ("-fno-pic -mretpoline", {"kinds": (EVICTION, PRIORITY)}),
        ("", {"clang": CLANGS[-1]}),
    ],
)
def test_any_series_of_edits_gives_a_full_compiles_objects(tmp_path, flags, keywords):
    project = Project(tmp_path, SOURCE, flags, **keywords)
    objects = [project.compile(set())[0], project.check({"Table"})]
    assert project.patched() == {"Table"}
    draw = random.Random(flags)
    for changed in (set(draw.sample(list(FUNCTIONS), 3)), set(FUNCTIONS), set()):
        objects.append(project.check(changed))
    assert project.patched() == set(FUNCTIONS)
    assert len(set(objects)) == 4


def test_a_large_edit_is_shared_among_processes(tmp_path):
    names = ["One", "Two", "Three", "Four"]
    long = "".join(f"data[{i}] = {i};" for i in range(50, 1200))
    bodies = "".join(crowded(name, f"v1 += May({at}); {long}") for at, name in enumerate(names))
    project = Project(tmp_path, f"{HEAD}{bodies}}}")
    assert project.compile(set())[0] != project.check(set(names[1:]))
    assert project.patched() == set(names[1:])


def test_a_function_whose_labels_are_data_is_kept_but_not_generated_apart(tmp_path):
    project = Project(tmp_path, f"{HEAD}{crowded('Jumps', GOTO)}{FUNCTIONS['Table']}}}")
    project.compile(set())
    project.check({"Table"})
    assert project.patched() == {"Table"}
    project.check({"Jumps"})
    assert not project.patched()


@pytest.mark.parametrize(
    ("flags", "inside"),
    [
        ("-gline-tables-only", ""),
        ("-ffunction-sections -fno-unique-section-names", ""),
        ("-fcf-protection", ""),
        ("-mllvm -enable-ipra", ""),
        ("", 'asm volatile(".ifndef seen; .set seen, 1; nop; .endif");'),
        ("", 'asm volatile("label%=: nop" ::);'),
    ],
)
def test_what_depends_on_other_functions_is_generated_with_them(tmp_path, flags, inside):
    bodies = crowded("First", inside) + crowded("Second", inside, values=27)
    project = Project(tmp_path, f"{HEAD}{bodies}}}", flags)
    assert project.compile(set())[0] != project.check({"Second"})
    assert not project.patched()


def test_a_part_that_does_not_compile_by_itself_only_costs_time(tmp_path, capfd):
    defines = crowded("First", 'asm volatile(".macro twice\\nnop\\nnop\\n.endm");')
    uses = crowded("Second", 'asm volatile("twice");')
    project = Project(tmp_path, f"{HEAD}{defines}{uses}}}")
    assert project.compile(set())[0] != project.check({"Second"})
    assert not project.patched()
    assert not capfd.readouterr().err


def test_a_whole_modules_assembly_gives_the_code_of_one_that_skips(tmp_path):
    project = Project(tmp_path, SOURCE)
    skipping.offer(tmp_path, b"")
    project.compile(set())
    seen = (tmp_path / ".optbench/coverage/seen").read_bytes()
    skipping.offer(tmp_path, seen + b"Constants\nTable\nCatches\n")

    def code(changed):
        _, decisions = project.compile(changed)
        listing = run(project.clang.tool("llvm-objdump"), "-dr", "a.o", cwd=tmp_path)
        return listing, decisions

    patched = [code({"Table", "Calls"}), code({"Constants"})]
    assert project.patched() == {"Table", "Constants", "Copies", "Calls"}
    assert "Local" not in patched[0][0]
    for changed, expected in zip([{"Table"}, {"Constants"}], patched, strict=True):
        shutil.rmtree(tmp_path / "cache/objects")
        assert code(changed) == expected


PASTED = r'"# -- Begin function pasted\npasted: ret\n# -- End function"'


@pytest.mark.parametrize(("outside", "inside"), [(f"asm({PASTED});", ""), ("", f"asm({PASTED});")])
def test_clangs_comments_in_the_users_assembly_lose_no_function(tmp_path, outside, inside):
    bodies = crowded("First", inside) + FUNCTIONS["Table"]
    project = Project(tmp_path, f"{outside}{HEAD}{bodies}}}")
    assert project.compile(set())[0] != project.check({"Table"})


def test_a_macro_that_acts_once_in_a_file_still_does(tmp_path):
    once = r'asm(".macro once\n.ifndef seen\n.set seen, 1\nnop\n.endif\n.endm");'
    use = 'asm volatile("once");'
    project = Project(tmp_path, f"{once}{HEAD}{crowded('First', use)}{crowded('Second', use)}}}")
    assert project.compile(set())[0] != project.check({"Second"})
