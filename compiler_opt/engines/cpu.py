"""The CPU at hand."""

import functools
import platform
import re
from pathlib import Path

PMUS = Path("/sys/bus/event_source/devices")

# Raw codes, because libpfm4 lags behind new CPUs.
_INTEL = {"loads": "r81d0", "stores": "r82d0"}  # MEM_INST_RETIRED; MEM_UOPS_RETIRED before Skylake.
# LS_DISPATCH: dispatched, not retired. Both include read-modify-writes, such as a folded spill.
_ZEN = {"loads": "r529", "stores": "r629"}
_ARM = {"loads": "r70", "stores": "r71"}  # LD_SPEC, ST_SPEC: speculative.
_ARM_COMMON = range(1, 0x39)  # Those that Linux 5.0 has names for.
_RAW = 4
_GENERIC = {name: f"perf::{name}" for name in ("instructions", "branches", "cycles")}
# Family 6 before Sandy Bridge, and the Atoms before Goldmont: 0xd0 means something else there.
_OLD_ATOMS = (0x35, 0x36, 0x37, 0x4A, 0x4C, 0x4D, 0x57, 0x5A, 0x75, 0x85)
_OLD_INTEL = {*range(0x2A), 0x2C, 0x2E, 0x2F, *_OLD_ATOMS}


class Cpu:
    def __init__(self, cpuinfo: str) -> None:
        self._fields = dict(reversed(re.findall(r"^(.+?)\s*: (.*)$", cpuinfo, re.MULTILINE)))
        self.name: str = self._fields.get("model name", platform.machine())
        # Virtual machines give several generations one name.
        numbers = {"family": "cpu family", "model": "model", "part": "CPU part"}
        found = (
            f"{word} {self._fields[key]}" for word, key in numbers.items() if key in self._fields
        )
        self.model = ", ".join(found) or None
        self.is_intel = self._fields.get("vendor_id") == "GenuineIntel"

    def portable_events(self) -> dict[str, str]:
        """The event behind each portable name that this CPU has."""
        vendor, family = self._fields.get("vendor_id"), int(self._fields.get("cpu family", 0))
        if self.is_intel and (
            family > 15 or (family == 6 and int(self._fields["model"]) not in _OLD_INTEL)
        ):
            return _GENERIC | _INTEL
        if vendor in ("AuthenticAMD", "HygonGenuine") and family >= 0x17:
            return _GENERIC | _ZEN
        apple = "0x61"  # Numbers its events in its own way.
        return _GENERIC | (_ARM if self._fields.get("CPU implementer", apple) != apple else {})


@functools.cache
def this_cpu() -> Cpu:
    return Cpu(Path("/proc/cpuinfo").read_text())


def is_hybrid(pmus: Path = PMUS) -> bool:
    """Whether it has several kinds of core, each with a PMU of its own."""
    return len(list(pmus.glob("*/cpus"))) > 1


def lacks_arm_event(kind: int, config: int, pmus: Path = PMUS) -> bool:
    """Whether Arm's driver does not list this common event. It would open it, and read 0."""
    drivers = [
        each for each in pmus.glob("armv[89]*") if kind in (_RAW, int((each / "type").read_text()))
    ]
    listed = [file.read_text() for each in drivers for file in each.glob("events/*")]
    codes = {int(code, 16) for code in re.findall(r"event=(0x\w+)", "".join(listed))}
    return bool(codes) and config in _ARM_COMMON and config not in codes


def performance_cores(pmus: Path = PMUS) -> list[int]:
    """The big cores of a hybrid CPU, else nothing. A group cannot span its two PMUs."""
    listing = pmus / "cpu_core" / "cpus"
    if not listing.exists():
        return []
    spans = re.findall(r"(\d+)(?:-(\d+))?", listing.read_text())
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]
