"""Repeats a link with the project's own linker, and has that move the code.

Another linker would be quicker, but may take other members of an archive, drop a linker set or
skip a constructor.
"""

import os
import random
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.building import contents
from compiler_opt.building.padding import LEADER, padding
from compiler_opt.errors import OptbenchError
from compiler_opt.support import process
from compiler_opt.toolchain.installed import Toolchain

_GAPS = 24  # Among the functions. A small program has too few orders without them.
_PADDING, _OUTPUT = "/dev/zero", "OUTPUT"  # Stand-ins. The driver wants an input that exists.
_OWN_SCRIPT = re.compile(r"(^|,)(-T|--?script)")
_IN_MAP = re.compile(r"(?m)^ (\.text\S*)\s+0x\w+\s+0x0*[1-9a-f]\w* (.+)")
_GROUP = re.compile(r"\.text\.(unlikely|exit|startup|hot|split)(?=\.|$)|")
_FIRST_FOR_GNU = ".text.unlikely.0"  # GNU ld and gold put that group first.


class Link:
    def __init__(self, record: Path, module: Path, toolchain: Toolchain, trial: Path) -> None:
        """Links `module` once as it was recorded, into the file `trial`."""
        self._record, self._module, self._trial = record, module, trial
        cwd, driver, *words = os.fsdecode(record.read_bytes()).split("\0")[:-1]
        self._cwd, self._program = Path(cwd), driver
        options = ["--strip-debug", "--dependency-file=/dev/null"]
        options += ["-Map=/dev/null"] * any("-Map" in word for word in words)
        self._words = [_PADDING, *words, f"-Wl,{','.join(options)}", "-o", _OUTPUT]
        version = self._call([*self._words, "-Wl,--version"], trial).text
        self._is_lld = bool(re.search(r"LLD \d", version))
        # Starting clang would take as long as the link. GCC's linker needs GCC for its LTO.
        self._is_direct = self._is_lld or not toolchain.is_gcc
        if self._is_direct:
            asked = ["-###", *self._words]
            # If GCC is given a response file, it names a temporary one in place of the inputs.
            said = (
                process.capture([driver, *asked], cwd=self._cwd)
                if toolchain.is_gcc
                else self._call(asked, trial)
            )
            last = said.text.rpartition("\n ")[2].partition("\n")[0]
            found = re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', last)
            self._program, *self._words = (re.sub(r"\\(.)", r"\1", a or b) for a, b in found)
        self._sections: dict[str, list[str]] = {}  # For a script of GNU ld's, by group.
        if re.search(r"(?m)^GNU ld", version) and not any(map(_OWN_SCRIPT.search, words)):
            self._link(trial, [], [f"-Map={trial}.map"])
            self._sections = _code_sections(os.fsdecode(Path(f"{trial}.map").read_bytes()))
        else:
            self._link(trial, [], [])

    def check(self) -> None:
        """The build may have changed an input since, or the file itself."""
        after_lto = self._record.with_name("module").exists()  # Its inputs come in another order.
        view = contents.outline if after_lto else contents.loaded_bytes
        if view(self._trial) != view(self._module):
            raise OptbenchError(f"linking {self._module.name} again gives another program")

    def run(self, output: Path, chance: random.Random, shift: int, *, shuffle: bool) -> None:
        """`shift` moves all that `chance` has arranged by that many bytes."""
        filler, order = Path(f"{output}.padding.o"), Path(f"{output}.order")
        first, gaps, options = _FIRST_FOR_GNU, 0, []
        if self._is_lld:
            # The data lies alike, however long the code is.
            options = ["--threads=1", "-z", "separate-loadable-segments"]
            first = ".padding.0"  # A section of its own, since an order may leave it for last.
        if self._is_lld and shuffle:
            first, gaps = ".text.0", _GAPS
            order.write_bytes(LEADER)
            options += [f"--symbol-ordering-file={order}", "--no-warn-symbol-ordering"]
            options += ["--no-call-graph-profile-sort"]
            options += ["-z", "keep-text-section-prefix"]  # PGO's hot and cold groups stay apart.
            options += [f"--shuffle-sections=.text*={chance.randrange(1, 1 << 31)}"]
        filler.write_bytes(padding(self._module, chance, shift, first, gaps))
        if self._sections and shuffle:
            order.write_text(_script(self._sections, chance))
            options = [f"--script={order}"]
        self._link(output, [str(filler)], options)

    def _link(self, output: Path, inputs: Sequence[str], options: Sequence[str]) -> None:
        words = [str(output) if word == _OUTPUT else word for word in self._words]
        words.remove(_PADDING)
        if not self._is_direct:
            options = [word for option in options for word in ("-Xlinker", option)]
        done = self._call([*inputs, *words, *options], output)
        if not done.ok:
            raise OptbenchError(f"linking it again failed: {done.text.strip()[-300:]}")

    def _call(self, words: Sequence[str], beside: Path) -> process.Output:
        quoted = (re.sub(r"""([\\"'\s])""", r"\\\1", word) for word in words)
        Path(f"{beside}.arguments").write_bytes(os.fsencode("\n".join(quoted)))
        return process.capture([self._program, f"@{beside}.arguments"], cwd=self._cwd)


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
