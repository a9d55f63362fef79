"""Turns an event's name into what perf_event_open needs."""

import functools
import re
import shutil

from compiler_opt import _core
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.support import process

HARDWARE, SOFTWARE, TRACEPOINT, CACHE, RAW = range(5)
_ONLY_IN_KERNEL = (3, 4, 11)  # Switches and migrations would always read 0 in user mode.
_COUNT_NOTHING = (9, 10)  # dummy and bpf-output. perf opens a dummy for its own user_time.
SLOTS = "r400"
_TOPDOWN = range(0x8000, 0x8800, 0x100)  # Intel's, which are shares of SLOTS.
_RAW_CODE = re.compile(r"(?:0x|r)([0-9a-f]+)(:[uk]+)?", re.IGNORECASE)


@functools.cache
def find_event(name: str) -> _core.Event | None:
    """Takes a portable, libpfm4 or `perf list` name, or a raw code such as r81d0 or 0x81d0."""
    if raw := _RAW_CODE.fullmatch(name):
        name = f"r{raw[1]}{raw[2] or ''}".lower()
    name = this_cpu().portable_events().get(name, name)
    event = _core.encode_event(name)
    # libpfm4 reads perf's :H, the host, as its own :h, the hypervisor alone.
    if event is None or not (event.user or event.kernel):
        event = _ask_perf(name)
    if event is None or not (event.user or event.kernel):
        return None
    if event.type == SOFTWARE and event.config in _COUNT_NOTHING:
        return None
    if event.type == TRACEPOINT or (event.type == SOFTWARE and event.config in _ONLY_IN_KERNEL):
        event.kernel = True
    event.never_zero = event.user and (event.type, event.config) in _portable_codes()
    return event


def needs_slots(event: _core.Event) -> bool:
    """Whether the kernel opens it only in a group that SLOTS leads."""
    return this_cpu().is_intel and event.type == RAW and event.config in _TOPDOWN


def _portable_codes() -> set[tuple[int, int]]:
    events = map(_core.encode_event, this_cpu().portable_events().values())
    return {(event.type, event.config) for event in events if event}


def _ask_perf(name: str) -> _core.Event | None:
    """perf knows newer CPUs than libpfm4 does, and the events in sysfs: msr/tsc/, cpu/event=1/."""
    perf = shutil.which("perf")
    if not perf or name.startswith("-") or re.search(r"[*?{]|,", re.sub("/.*/", "", name)):
        return None
    output = process.capture([perf, "stat", "-vv", "-e", name, "true"], timeout=30)
    return parse_perf_attributes(output.text, name)


def parse_perf_attributes(text: str, name: str) -> _core.Event | None:
    """Reads what `perf stat -vv` prints. On a hybrid CPU it has an event for each kind of core."""
    blocks = re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", text, re.MULTILINE)
    # Newer versions first open events of their own, to find out what the kernel can do.
    opened = [_fields(block) for block in blocks if "enable_on_exec" in block]
    # They also make `slots` lead a topdown event, which then starts with its leader.
    members = [each for each in map(_fields, blocks) if each.get("config") in _TOPDOWN]
    opened = members if members and "topdown" in name.lower() else opened
    fields = next(filter(_is_for_big_cores, opened), opened[0] if opened else None)
    if fields is None or "exclude_host" in fields:  # It would count inside our own guests only.
        return None
    event = _core.Event()
    for key in ("type", "config", "config1", "config2"):
        setattr(event, key, fields.get(key, 0))
    event.user = "exclude_user" not in fields
    # As with libpfm4, a core event counts user mode unless it asks for more. Other PMUs cannot
    # tell the modes apart.
    asks_for_kernel = re.search(r"[:/][a-zA-Z]{0,2}k[a-zA-Z]{0,2}$", name)
    other_pmu = "/" in name and not name.startswith(("cpu", "armv", "software"))
    event.kernel = "exclude_kernel" not in fields and bool(asks_for_kernel or other_pmu)
    return event


def _fields(block: str) -> dict[str, int]:
    numbers = re.findall(r"(\w+)(?: \})? +(0x[0-9a-f]+|\d+)\b", block)
    return {key: int(value, 0) for key, value in numbers}


def _is_for_big_cores(fields: dict[str, int]) -> bool:
    """The big cores' PMU has the type RAW. A generic event names it in its config's upper half."""
    kind = fields.get("type", HARDWARE)
    return (fields.get("config", 0) >> 32 if kind in (HARDWARE, CACHE) else kind) == RAW
