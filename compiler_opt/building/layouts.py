"""Links a finished program again, in another layout. docs/time.md says why."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import os
import random
import re
import shutil
import uuid
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.building.commands.record import RecordedCommand, recorded_command
from compiler_opt.building.contents import orders_differ
from compiler_opt.building.links import LayoutLinker
from compiler_opt.building.padding import PAGE
from compiler_opt.cache.trace import Trace
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.program import Program, contains
from compiler_opt.model.layout import Layout
from compiler_opt.support import build_dirs, console
from compiler_opt.toolchain.installed import Toolchain

_COPIES = "layouts"
_ORDERS = re.compile(r"-ordering-file|call-graph-profile-sort|-bp-\w+-sort")


def keep_unlike_orders(
    variants: Sequence[Sequence[Program]], flags: Sequence[Sequence[str]]
) -> None:
    """Stops shuffling where the variants order functions differently, as it would hide that."""
    if any("-shuffle-sections" in flag for own in flags for flag in own):
        return  # It asks for any order.
    by_flags = len({tuple(filter(_ORDERS.search, own)) for own in flags}) > 1
    relinks = collections.defaultdict(list)
    for program in itertools.chain(*variants):
        if isinstance(program.relink, _LayoutMaker):
            relinks[program.name].append(program.relink)
    kept = []
    for name, own in relinks.items():
        with contextlib.suppress(OptbenchError):  # It has one layout.
            sides = zip(*(each.links for each in own), strict=False)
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
    programs: Sequence[Program],
    directory: Path,
    toolchain: Toolchain,
    edited: Mapping[Path, RecordedCommand] | None = None,
) -> list[Program]:
    """Lets the programs of that build be linked again. `edited` links replace the recorded ones."""
    ours = directory / build_dirs.MARKER
    shutil.rmtree(ours / _COPIES, ignore_errors=True)  # A run that was killed leaves some.
    return [
        dataclasses.replace(each, relink=_LayoutMaker(each, ours, toolchain, edited or {}))
        for each in programs
    ]


class _LayoutMaker:
    """One seed gives one order and padding; `shift` then moves it all by that many bytes."""

    def __init__(
        self,
        program: Program,
        ours: Path,
        toolchain: Toolchain,
        edited: Mapping[Path, RecordedCommand],
    ) -> None:
        self._program, self._ours, self._toolchain, self._edited = program, ours, toolchain, edited
        self._linkers: dict[Path, LayoutLinker] = {}
        self._other_links = functools.cache(self._find_other_links)
        self.shuffles = True

    def __call__(self, seed: int, shift: int, trace: Trace | None = None) -> Layout:
        links = self.links | (self._other_links(trace) if trace else {})
        folder = self._ours / _COPIES / uuid.uuid4().hex[:12]
        # Under its own name, which the linker may write into it.
        files = {each: folder / str(n) / each.name for n, each in enumerate(links)}
        heap_padding = seed % PAGE + 32 + shift  # Small sizes would be rounded up alike.
        layout = Layout(self._ours, files, heap_padding)
        weakref.finalize(layout, shutil.rmtree, folder, ignore_errors=True)
        for number, (module, output) in enumerate(files.items()):
            output.parent.mkdir(parents=True)
            chance = random.Random(f"{seed} {number}")
            self._linker(links[module], output).run(output, chance, shift, shuffle=self.shuffles)
        return layout

    @functools.cached_property
    def links(self) -> dict[Path, RecordedCommand]:
        """The link of the executable and of each of the build's libraries, by its output."""
        executable, *libraries = (each.resolve() for each in self._program.modules)
        return {
            each: self._link_of(each) for each in [executable, *filter(self._is_ours, libraries)]
        }

    def _find_other_links(self, trace: Trace) -> dict[Path, RecordedCommand]:
        """Those of the libraries that the run opened, as dlopen does, and of what it started."""
        # Without a way to load it, a library is only data that the program reads.
        own = (each for each in self._program.modules if not each.name.startswith(("libc.", "ld-")))
        loads = len(trace.counted_programs) > 1 or any(contains(each, b"dlopen") for each in own)
        links = {}
        for name, use in sorted(trace.inputs.items()):
            path = Path(os.path.realpath(name))
            if use.opened and path.is_file() and self._is_ours(path):
                link = recorded_command(self._ours.parent, path)
                is_library = "-shared" in link.words if link else ".so" in path.suffixes
                is_code = (is_library and loads) or name in trace.counted_programs
                if is_code and _core.inspect_module(path).elf:
                    links[path] = self._link_of(path)
        return links

    def _is_ours(self, module: Path) -> bool:
        build = self._ours.parent
        return module.is_relative_to(build.resolve()) or bool(recorded_command(build, module))

    def _link_of(self, module: Path) -> RecordedCommand:
        build = self._ours.parent
        link = recorded_command(build, module)
        if not link or module.stat().st_mtime_ns > link.recorded_at:
            raise OptbenchError(f"{module.name} was not made by a link alone")
        if not module.is_relative_to(build.resolve()):
            raise OptbenchError(f"{module.name} lies outside the build directory")
        if link.generates_code and not link.kept_code:
            raise OptbenchError(f"the code that LTO made for {module.name} was not kept")
        return link

    def _linker(self, recorded: RecordedCommand, scratch: Path) -> LayoutLinker:
        if (module := recorded.output) not in self._linkers:
            link = self._edited.get(module, recorded)
            linker = LayoutLinker(link, self._toolchain, scratch)
            if module not in self._edited:
                linker.check()
            self._linkers[module] = linker
        return self._linkers[module]
