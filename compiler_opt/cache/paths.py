"""The one map between real paths and those that are the same in every variant and run."""

import re
from collections.abc import Iterable
from pathlib import Path

_MARK = re.compile(r"<(\d+)>")


class PathMap:
    def __init__(self, folders: Iterable[Path] = ()) -> None:
        """`folders` differ between variants or runs. Maps fit each other if their orders do."""
        self.folders = [str(path) for each in folders for path in (each, each.resolve())]
        longest_first = sorted(set(self.folders), key=len, reverse=True)
        self._folder = re.compile(
            rf"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?![\w.+-])"
        )

    def portable(self, text: str) -> str:
        """Puts a mark such as <0> in place of each folder."""
        return self._folder.sub(lambda found: f"<{self.folders.index(found[0]) // 2}>", text)

    def portable_path(self, path: str) -> str:
        found = self._folder.match(path)
        return self.portable(found[0]) + path[found.end() :] if found else path

    def local(self, path: str) -> str:
        """Undoes portable_path()."""
        mark = _MARK.match(path)
        return self.folders[2 * int(mark[1]) + 1] + path[mark.end() :] if mark else path

    def holds(self, path: str) -> bool:
        return bool(self._folder.match(path))
