"""The Make rule that tells a build tool when to embed again."""

import os
import re
from pathlib import Path

from compiler_opt.embed.inputs import Tree

# No escape for these gets through all of Make, Ninja and CMake's reader.
_UNSPELLABLE = re.compile(r"""[\0-\x1f\x7f"%&'*:;<=>?\[\\\]^`|]|[) ]$""")


def render_depfile(header: Path, tree: Tree) -> bytes:
    """Folders are listed too: their time stamps show that a file came or went."""
    paths = [str(path) for path in (*tree.folders, *tree.files)]
    listed = [path for path in paths if not _UNSPELLABLE.search(path)]
    if listed != paths:
        # A missing file makes the step run in every build, so no change goes unseen.
        listed.append(f"{header}.always")
    return os.fsencode(" \\\n  ".join([f"{_escaped(str(header))}:", *map(_escaped, listed)]) + "\n")


def _escaped(path: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$")
