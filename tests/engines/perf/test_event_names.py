"""From names to encodings, for this CPU and for others."""

import json
import os
import platform
import shutil
import subprocess
import sys

import pytest
from perf_kit import needs_perf_events

from compiler_opt import _core
from compiler_opt.engines.base import Counter
from compiler_opt.engines.cpu import Cpu, is_hybrid, lacks_arm_event, performance_cores, this_cpu
from compiler_opt.engines.events import find_event, parse_perf_attributes
from compiler_opt.engines.perf import Perf

HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4
X86 = "processor\t: 0\nvendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: A CPU\n\n"
ARM = "processor\t: 0\nBogoMIPS\t: 50.00\nCPU implementer\t: {}\nCPU part\t: 0xd0c\n\n"
ENCODE = """
import json, sys
from compiler_opt import _core
print(json.dumps([event and event.config for event in map(_core.encode_event, sys.argv[1:])]))
"""
RULE = "-" * 60 + "\n"


def perf_output(*attributes: str) -> str:
    """A block for each "key value, key value", as `perf stat -vv` prints them."""
    blocks = ("".join(f"  {line}\n" for line in each.split(", ")) for each in attributes)
    return "".join(f"{RULE}perf_event_attr:\n{block}{RULE}" for block in blocks)


def has_perf() -> bool:
    """Ubuntu's perf is a script that may find no perf for the running kernel."""
    return bool(shutil.which("perf")) and not subprocess.call(["perf", "--version"])


@pytest.mark.parametrize(
    ("name", "kind", "config"),
    [
        ("instructions", HARDWARE, 1),
        ("INSTRUCTIONS", HARDWARE, 1),
        ("cycles", HARDWARE, 0),
        ("branches", HARDWARE, 4),
        ("branch-misses", HARDWARE, 5),
        ("L1-dcache-load-misses", CACHE, 0x10000),
        ("perf::PERF_COUNT_SW_PAGE_FAULTS", SOFTWARE, 2),
        ("task-clock", SOFTWARE, 1),
        ("r81d0", RAW, 0x81D0),
        ("R81D0", RAW, 0x81D0),
        ("0x81D0", RAW, 0x81D0),
    ],
)
def test_names_count_user_mode(name, kind, config):
    event = find_event(name)
    assert (event.type, event.config, event.user, event.kernel) == (kind, config, True, False)


@pytest.mark.parametrize("name", ["cs", "cpu-migrations", "cgroup-switches", "faults:k"])
def test_events_that_happen_in_the_kernel_count_there(name):
    assert find_event(name).kernel


@pytest.mark.parametrize(
    "name",
    [
        *("nonsense", "faults,cs", "{faults}", "sched:*", "--help", "user_time", "dummy", ""),
        *("cycles:h", "faults:u=0", "cycles:G"),  # No code of the program runs in these modes.
    ],
)
def test_what_is_not_one_countable_event_is_unknown(name):
    assert find_event(name) is None


@needs_perf_events
@pytest.mark.skipif(not has_perf(), reason="perf is not installed")
def test_perf_knows_what_libpfm4_does_not():
    event = find_event("software/config=5/")
    assert (event.type, event.config, event.user, event.kernel) == (SOFTWARE, 5, True, False)


@pytest.mark.parametrize("order", [1, -1], ids=["older perf", "newer perf"])
@pytest.mark.parametrize(
    ("big", "small", "encoding"),
    [
        (
            "type 4 (cpu_core), config 0x1cd (mem_trans_retired), { bp_addr,\tconfig1 }   0x20",
            "type 10 (cpu_atom), config 0x5d0",
            (RAW, 0x1CD, 0x20),
        ),
        ("config 0x400000005", "config 0xa00000005", (HARDWARE, 0x400000005, 0)),
    ],
    ids=["own", "generic"],
)
def test_perfs_own_probes_and_the_small_cores_are_passed_over(order, big, small, encoding):
    probe = "type 1 (PERF_TYPE_SOFTWARE), config 0x9 (PERF_COUNT_SW_DUMMY)"
    opened = [f"{each}, enable_on_exec 1" for each in (big, small)[::order]]
    event = parse_perf_attributes(perf_output(probe, *opened), "some.event")
    assert (event.type, event.config, event.config1) == encoding
    assert not event.kernel


@pytest.mark.parametrize(
    ("name", "attributes", "modes"),
    [
        ("cpu/event=0xc0/", "type 4", (True, False)),
        ("cpu/event=0xc0/k", "type 4, exclude_user 1", (False, True)),
        ("ex_ret_instr:uk", "type 4", (True, True)),
        ("msr/tsc/", "type 9", (True, True)),
    ],
)
def test_modes_follow_perfs_modifiers(name, attributes, modes):
    event = parse_perf_attributes(perf_output(f"{attributes}, enable_on_exec 1"), name)
    assert (event.user, event.kernel) == modes


def test_a_topdown_event_is_not_taken_for_the_slots_that_lead_it(monkeypatch):
    said = perf_output("type 4 (cpu), config 0x400, enable_on_exec 1", "type 4, config 0x8000")
    assert parse_perf_attributes(said, "topdown-retiring").config == 0x8000
    monkeypatch.setattr(this_cpu(), "is_intel", True)
    monkeypatch.setattr(_core, "probe_events", lambda group, _: group[0].config != 0x400)
    assert Perf().why_not("r8000") is None
    (group,) = Perf().passes([Counter(name, name) for name in ("r81d0", "r8000", "r8100")])
    assert [event.config for event in group.events.values()] == [0x400, 0x81D0, 0x8000, 0x8100]


def test_perfs_complaint_is_no_event():
    assert parse_perf_attributes("event syntax error: 'x'\n  \\___ parser error\n", "x") is None


@pytest.mark.parametrize(
    ("machine", "cpuinfo", "names"),
    [
        ("x86_64", X86.format("GenuineIntel", 6, 63), "hsw::MEM_UOPS_RETIRED:ALL_{LOADS,STORES}"),
        ("x86_64", X86.format("GenuineIntel", 6, 85), "skx::MEM_INST_RETIRED:ALL_{LOADS,STORES}"),
        ("x86_64", X86.format("GenuineIntel", 6, 143), "spr::MEM_INST_RETIRED:ALL_{LOADS,STORES}"),
        (
            "x86_64",
            X86.format("AuthenticAMD", 23, 49),
            "amd64_fam17h_zen2::LS_DISPATCH:LD_ST_DISPATCH:{LD_DISPATCH,STORE_DISPATCH}",
        ),
        (
            "x86_64",
            X86.format("AuthenticAMD", 25, 1),
            "amd64_fam19h_zen3::LS_DISPATCH:LD_ST_DISPATCH:{LD_DISPATCH,STORE_DISPATCH}",
        ),
        ("aarch64", ARM.format("0x41"), "arm_n1::{LD_SPEC,ST_SPEC}"),
    ],
    ids=["Haswell", "Skylake", "Sapphire Rapids", "Zen 2", "Zen 3", "Neoverse"],
)
def test_portable_names_agree_with_libpfm4(machine, cpuinfo, names):
    events = Cpu(cpuinfo * 2).portable_events()
    ours = [find_event(events[name]).config for name in ("loads", "stores")]
    if machine != platform.machine():  # libpfm4 has only its own architecture's tables.
        assert ours in ([[0x70, 0x71]] if "arm" in names else [[0x81D0, 0x82D0], [0x529, 0x629]])
        return
    stem, _, endings = names.removesuffix("}").partition("{")
    theirs = subprocess.check_output(
        [sys.executable, "-c", ENCODE, *(stem + ending for ending in endings.split(","))],
        env={**os.environ, "LIBPFM_ENCODE_INACTIVE": "1"},
    )
    # The higher bits are modes, which the kernel sets by itself.
    assert ours == [config & 0xFFFF for config in json.loads(theirs)]


@pytest.mark.parametrize(
    "cpuinfo",
    [X86.format("GenuineIntel", 6, 26), X86.format("AuthenticAMD", 21, 2), ARM.format("0x61"), ""],
    ids=["Nehalem", "Piledriver", "Apple", "unknown"],
)
def test_other_cpus_get_no_guessed_code(cpuinfo):
    assert set(Cpu(cpuinfo).portable_events()) == {"instructions", "branches", "cycles"}


def test_a_hybrid_cpu_counts_on_its_big_cores(tmp_path):
    assert performance_cores(tmp_path) == []
    (tmp_path / "cpu_core").mkdir()
    (tmp_path / "cpu_core" / "cpus").write_text("0-3,8,10-11\n")
    assert performance_cores(tmp_path) == [0, 1, 2, 3, 8, 10, 11]
    assert not is_hybrid(tmp_path)
    (tmp_path / "cpu_atom").mkdir()
    (tmp_path / "cpu_atom" / "cpus").write_text("4-7,9\n")
    assert is_hybrid(tmp_path)
    assert performance_cores(tmp_path) == [0, 1, 2, 3, 8, 10, 11]


def test_a_common_arm_event_that_the_driver_does_not_list_is_lacking(tmp_path):
    assert not lacks_arm_event(RAW, 0x06, tmp_path)
    (events := tmp_path / "armv8_pmuv3" / "events").mkdir(parents=True)
    (events.parent / "type").write_text("8\n")
    (events / "inst_retired").write_text("event=0x0008\n")
    asked = [(RAW, 0x06), (8, 0x06), (RAW, 0x08), (RAW, 0x70), (SOFTWARE, 0x06)]
    assert [each for each in asked if lacks_arm_event(*each, tmp_path)] == asked[:2]
