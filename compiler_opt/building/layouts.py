"""Links a finished program again, in another layout. docs/time.md says why."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import random
import re
import shutil
import uuid
import weakref
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.building.contents import orders_differ
from compiler_opt.building.links import Link
from compiler_opt.building.padding import PAGE
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.program import Program
from compiler_opt.model.layout import Layout
from compiler_opt.support import build_dirs, console
from compiler_opt.toolchain.installed import Toolchain
from compiler_opt.toolchain.launcher import LINKS

_COPIES = "layouts"
_ORDERS = re.compile(r"-ordering-file|call-graph-profile-sort|-bp-\w+-sort")


def keep_unlike_orders(
    variants: Sequence[Sequence[Program]], flags: Sequence[Sequence[str]]
) -> None:
    """Where the order of functions is part of the change, a new order would hide it."""
    if any("-shuffle-sections" in flag for own in flags for flag in own):
        return  # It asks for any order.
    by_flags = len({tuple(filter(_ORDERS.search, own)) for own in flags}) > 1
    relinks = collections.defaultdict(list)
    for program in itertools.chain(*variants):
        if isinstance(program.relink, _Relink):
            relinks[program.name].append(program.relink)
    kept = []
    for name, own in relinks.items():
        with contextlib.suppress(OptbenchError):  # It has one layout.
            sides = zip(*(each.modules for each in own), strict=False)
            if len(own) > 1 and (by_flags or any(map(orders_differ, sides))):
                kept.append(name)
                for each in own:
                    each.shuffles = False
    if kept:
        console.note(
            f"The variants order the functions of {console.some_of(kept, 3)} differently, so "
            "layouts keep each order."
        )


def with_layouts(
    programs: Sequence[Program], directory: Path, toolchain: Toolchain, records: Path | None = None
) -> list[Program]:
    """`directory` is their build's. The links are those recorded there, or else in `records`."""
    ours = directory / build_dirs.MARKER
    shutil.rmtree(ours / _COPIES, ignore_errors=True)  # Of a run that was killed.
    links = (records or directory) / build_dirs.MARKER / LINKS
    return [dataclasses.replace(p, relink=_Relink(p, ours, links, toolchain)) for p in programs]


class _Relink:
    """One seed gives one order and padding; `shift` then moves it all by that many bytes."""

    def __init__(self, program: Program, ours: Path, links: Path, toolchain: Toolchain) -> None:
        self._program, self._ours, self._links, self._toolchain = program, ours, links, toolchain
        self._known: dict[Path, Link] = {}
        self.shuffles = True

    def __call__(self, seed: int, shift: int) -> Layout:
        folder = self._ours / _COPIES / uuid.uuid4().hex[:12]
        # Under its own name, which the linker may write into it.
        files = {each: folder / str(n) / each.name for n, each in enumerate(self.modules)}
        heap_padding = seed % PAGE + 32 + shift  # Small sizes would be rounded up alike.
        layout = Layout(self._ours, files, heap_padding)
        weakref.finalize(layout, shutil.rmtree, folder, ignore_errors=True)
        for number, (module, output) in enumerate(files.items()):
            output.parent.mkdir(parents=True)
            chance = random.Random(f"{seed} {number}")
            self._link(module, output).run(output, chance, shift, shuffle=self.shuffles)
        return layout

    @functools.cached_property
    def modules(self) -> list[Path]:
        executable, *libraries = (each.resolve() for each in self._program.modules)
        modules = [executable, *(each for each in libraries if self._record(each).exists())]
        for module in modules:
            record = self._record(module)
            if not record.exists() or module.stat().st_mtime_ns > record.stat().st_mtime_ns:
                raise OptbenchError(f"{module.name} was not made by a link alone")
            if not module.is_relative_to(self._ours.parent.resolve()):
                raise OptbenchError(f"{module.name} lies outside the build directory")
        return modules

    def _record(self, module: Path) -> Path:
        """cpp/launcher/launcher_main.cpp writes it."""
        return self._links / module.relative_to("/") / "command"

    def _link(self, module: Path, scratch: Path) -> Link:
        if module not in self._known:
            link = Link(self._record(module), module, self._toolchain, scratch)
            if self._links.is_relative_to(self._ours):  # Others are meant to differ.
                link.check()
            self._known[module] = link
        return self._known[module]
