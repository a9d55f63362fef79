"""Repeats a link with the project's own linker, and has that move the code.

Another linker would be quicker, but may take other members of an archive, drop a linker set or
skip a constructor.
"""

import dataclasses
import os
import random
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.building import contents
from compiler_opt.building.commands.record import RecordedCommand
from compiler_opt.building.commands.repeating import in_response_file, jobs_of, run
from compiler_opt.building.padding import LEADER, write_padding
from compiler_opt.errors import OptbenchError
from compiler_opt.toolchain.installed import Toolchain

_GAPS = 24  # Among the functions. A small program has too few orders without them.
_PADDING, _OUTPUT = "/dev/zero", "OUTPUT"  # Stand-ins. The driver wants an input that exists.
_IN_MAP = re.compile(r"(?m)^ (\.text\S*)\s+0x\w+\s+0x0*[1-9a-f]\w* (.+)")
_GROUP = re.compile(r"\.text\.(unlikely|exit|startup|hot|split)(?=\.|$)|")
_FIRST_FOR_GNU = ".text.unlikely.0"  # GNU ld and gold put that group first.


class LayoutLinker:
    def __init__(self, link: RecordedCommand, toolchain: Toolchain, trial: Path) -> None:
        """Links the module once as it was recorded, into the file `trial`."""
        self._recorded, self._trial = link, trial
        self._machine = _core.ElfFile(link.output).header()[1]
        link = dataclasses.replace(link, kept_code=[_PADDING, *link.kept_code]).with_kept_code()
        link = link.plus("-Wl,--strip-debug").writing(_OUTPUT)
        self._program, self._words = link.compiler, link.words
        asked = in_response_file([*link.words, "-Wl,--version"], trial)
        version = run(link, [link.compiler, asked])
        self._is_lld = bool(re.search(r"LLD \d", version))
        # Starting clang would take as long as the link. GCC's linker needs GCC for its LTO.
        self._is_direct = self._is_lld or not toolchain.is_gcc
        if self._is_direct:
            # If GCC is given a response file, it names a temporary one in place of the inputs.
            self._program, *self._words = jobs_of(link, None if toolchain.is_gcc else trial)[-1]
        self._sections: dict[str, list[str]] = {}  # For a script of GNU ld's, by group.
        if re.search(r"(?m)^GNU ld", version) and not link.has_linker_script:
            self._link(trial, [], [f"-Map={trial}.map"])
            self._sections = _code_sections(os.fsdecode(Path(f"{trial}.map").read_bytes()))
        else:
            self._link(trial, [], [])

    def check(self) -> None:
        """Refuses a link whose inputs, or whose output, the build has changed since."""
        module = self._recorded.output
        # After LTO, the inputs come in another order.
        view = contents.outline if self._recorded.generates_code else contents.loaded_bytes
        if view(self._trial) != view(module):
            raise OptbenchError(f"linking {module.name} again gives another program")

    def run(self, output: Path, chance: random.Random, shift: int, *, shuffle: bool) -> None:
        """Links one layout. `shift` moves all that `chance` has arranged by that many bytes."""
        filler, order = Path(f"{output}.padding.o"), Path(f"{output}.order")
        first, gaps, options = _FIRST_FOR_GNU, 0, []
        if self._is_lld:
            # The data lies alike, however long the code is.
            options = ["--threads=1", "-z", "separate-loadable-segments"]
            first = ".padding.0"  # A section of its own, since an order may leave it for last.
        if self._is_lld and shuffle:
            first, gaps = ".text.0", _GAPS
            order.write_text(LEADER)
            options += [f"--symbol-ordering-file={order}", "--no-warn-symbol-ordering"]
            options += ["--no-call-graph-profile-sort"]
            options += ["-z", "keep-text-section-prefix"]  # PGO's hot and cold groups stay apart.
            options += [f"--shuffle-sections=.text*={chance.randrange(1, 1 << 31)}"]
        write_padding(filler, self._machine, chance, shift, first, gaps)
        if self._sections and shuffle:
            order.write_text(_script(self._sections, chance))
            options = [f"--script={order}"]
        self._link(output, [str(filler)], options)

    def _link(self, output: Path, inputs: Sequence[str], options: Sequence[str]) -> None:
        words = [str(output) if word == _OUTPUT else word for word in self._words]
        words.remove(_PADDING)
        if not self._is_direct:
            options = [word for option in options for word in ("-Xlinker", option)]
        run(self._recorded, [self._program, in_response_file([*inputs, *words, *options], output)])


def _code_sections(link_map: str) -> dict[str, list[str]]:
    """A script's pattern for each section in GNU ld's .text. One that fits too many is harmless."""
    text = re.split(r"\n(?=\S)", link_map.partition("\n.text ")[2], maxsplit=1)[0]
    groups: dict[str, list[str]] = {}
    for section, file in _IN_MAP.findall(text):
        group = _GROUP.findall(section)[0]
        is_shared = section in (".text", f".text.{group}", f".text.{group}.")
        name = re.sub(r"\((.*)\)$", r":\1", file.rpartition("/")[2]) if is_shared else ""
        pattern = "*{}({})".format(*(re.sub(r"(?a)[^\w.:]", "*", part) for part in (name, section)))
        groups.setdefault(group, []).append(pattern)
    return groups


def _script(groups: dict[str, list[str]], chance: random.Random) -> str:
    lines = [f"*({_FIRST_FOR_GNU})"]
    for patterns in groups.values():  # PGO's hot and cold groups stay apart.
        own = patterns + [f". += {chance.randrange(128)};" for _ in range(_GAPS)]
        lines += chance.sample(own, len(own))
    return "SECTIONS { .text.shuffled : {\n" + "\n".join(lines) + "\n} } INSERT BEFORE .text;\n"
