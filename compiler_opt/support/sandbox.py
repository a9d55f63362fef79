"""What the kernel allows here. Containers and gVisor take some of it away."""

import functools
from typing import NamedTuple

from compiler_opt.support import process


class Sandbox(NamedTuple):
    fixes_addresses: bool
    watches_tasks: bool  # cpp/base/task_filter.h says how.


@functools.cache
def sandbox() -> Sandbox:
    from compiler_opt import _core

    return Sandbox(*_core.probe_sandbox(process.native_file("optbench-guard")))
