"""Which CPUs a measurement runs on."""

import contextlib
import enum
import fcntl
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.engines.cpu import performance_cores

_CPUS = Path("/sys/devices/system/cpu")
_RETRY_SECONDS = 0.01


class Pinning(enum.Enum):
    NONE = "not pinned"
    ONE = "one CPU"
    TOGETHER = "one CPU, for all variants at once"
    ALL = "every CPU, for threads"
    WATCH = "several CPUs, while we watch for threads"


ON_ONE = (Pinning.ONE, Pinning.TOGETHER)


@contextlib.contextmanager
def local_cpus(pinning: Pinning) -> Iterator[Sequence[int]]:
    """Gives the CPUs to run on. An empty list leaves the program unpinned."""
    usable = _usable()
    if pinning in ON_ONE:
        import psutil

        # The kernel found this one the least busy when it last woke us, and we are about to wait.
        current = psutil.Process(threading.get_native_id()).cpu_num()
        usable = [current if current in usable else usable[-1]]
    yield [] if pinning is Pinning.NONE else usable


@contextlib.contextmanager
def exclusive_cpus(pinning: Pinning) -> Iterator[Sequence[int]]:
    """Waits for cores that no other thread or worker of this machine is measuring on.

    The locks are on the kernel's own folders, which every user can open and none has to clean up.
    """
    cores: dict[int, list[int]] = {}
    for cpu in _usable():
        cores.setdefault(_first_sibling(cpu), []).append(cpu)
    wanted = min({Pinning.ALL: len(cores), Pinning.WATCH: 2}.get(pinning, 1), len(cores))
    held: list[int] = []
    with contextlib.ExitStack() as stack:
        # One at a time may collect cores, so that two cannot each hold half of what they need.
        with _open(_CPUS) as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            folders = {core: stack.enter_context(_open(_CPUS / f"cpu{core}")) for core in cores}
            while True:
                for core in reversed(cores):  # The first takes most of the interrupts.
                    if len(held) < wanted and core not in held and _try_lock(folders[core]):
                        held.append(core)
                if len(held) == wanted:
                    break
                time.sleep(_RETRY_SECONDS)
        cpus = [cpu for core in held for cpu in cores[core]]
        yield [] if pinning is Pinning.NONE else cpus[:1] if pinning in ON_ONE else cpus


def load() -> float:
    """How many tasks other than the caller want each CPU just now."""
    running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    return max(running - 1, 0) / (os.cpu_count() or 1)


class ThreadWatch:
    """Looks at the programs that run on these CPUs meanwhile, for work that needs several."""

    def __init__(self, cpus: Sequence[int]) -> None:
        self._cpus = set(cpus)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        # Where the kernel does not list children, assume the worst.
        self._threads = not Path("/proc/thread-self/children").exists()
        self._looks = self._crowded_looks = 0

    def __enter__(self) -> "ThreadWatch":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()

    @property
    def pinning(self) -> Pinning:
        # A parent and its fork overlap now and then, without working side by side.
        crowded = self._crowded_looks > max(2, self._looks / 10)
        return Pinning.ALL if self._threads or crowded else Pinning.ONE

    def _watch(self) -> None:
        import psutil

        while not self._threads and not self._stop.wait(min(0.001 * (1 + self._looks / 4), 0.02)):
            guards = _children(os.getpid())
            states = []
            for pid in (found := [child for each in guards for child in _children(each)]):
                with contextlib.suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
                    # A harness may call it, and its subshells look like work side by side.
                    if process.name() == "ldd":
                        continue
                    found += _children(pid)
                    if self._cpus.issuperset(process.cpu_affinity()):
                        states.append(process.status())
                        self._threads |= process.num_threads() > 1
            self._looks += 1
            self._crowded_looks += states.count(psutil.STATUS_RUNNING) > 1


def _usable() -> list[int]:
    """The CPUs that we may use. A hybrid CPU's small cores are left out, as their times differ."""
    allowed = os.sched_getaffinity(0)
    return sorted(allowed.intersection(performance_cores()) or allowed)


def _children(pid: int) -> list[int]:
    """psutil reads every process of the machine to find these, which is too slow to poll."""
    try:
        lists = [(task / "children").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
    except OSError:
        return []
    return list(map(int, " ".join(lists).split()))


def _first_sibling(cpu: int) -> int:
    siblings = _CPUS / f"cpu{cpu}" / "topology" / "thread_siblings_list"
    return int(re.split(r"\D", siblings.read_text())[0]) if siblings.exists() else cpu


@contextlib.contextmanager
def _open(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
