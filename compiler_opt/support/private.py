"""Takes this machine's folders out of text, and keeps what was taken out for its owner alone.

What is left is a relative path, or a digest such as `<1f0c39ab>`, which still shows whether two
values were the same.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from compiler_opt.support.files import make_private_folder, write_atomically

LOCAL_FOLDER = ".optbench-local"

_DIGEST = re.compile(r"<[0-9a-f]{8}>")
_ENDS = r"""\s'"`:,;=()<>|&"""  # These characters end a path within other text.
_PLAIN = re.compile(rf"[^{_ENDS}]*")
# A path with two parts or more. It may follow an option, as in -I/a/b, a scheme or a colour's code.
_START = re.compile(r"(?:(?<![\w./~*+}\]-])(?:-[\w-]+|\w+://)?|\x1b\[[\d;]*m)(?=/[^/\s][^/\n]*/)")
_SYSTEM = re.compile(r"(/usr(/local)?)?/(s?bin|lib|lib64|libexec|include|share)/|/(proc|sys)/")
_LONGEST_PATH = 1024


def digest(value: str) -> str:
    """Replaces a value by a short hash. A value that is a digest already stays as it is."""
    if _DIGEST.fullmatch(value):
        return value
    return f"<{hashlib.sha256(value.encode(errors='surrogatepass')).hexdigest()[:8]}>"


def without_paths(text: str, *, relative: bool = True) -> str:
    """Hides the folders of the paths in a text, and keeps the names of files.

    With `relative`, a path within the current folder is made relative to it instead.
    """
    parts, done = [], 0
    while "/" in text and (start := _START.search(text, done)):
        end = _end_of_path(text, start.end())
        parts += [text[done : start.end()], _public_path(text[start.end() : end], relative)]
        done = end
    return "".join([*parts, text[done:]])


def _end_of_path(text: str, start: int) -> int:
    """Finds where a path ends. It goes on past a space or comma if there is such a file."""
    line = text[start : start + _LONGEST_PATH].partition("\n")[0]
    ends = [each.start() for each in re.finditer(rf"[{_ENDS}/.]|$", line)]
    known = next((end for end in reversed(ends) if os.path.lexists(line[:end])), 0)
    rest = _PLAIN.match(text, start + known)
    assert rest
    return rest.end()


def _public_path(path: str, relative: bool) -> str:
    if _SYSTEM.match(os.path.normpath(path)) or path.count("/") < 2 or Path(path).is_char_device():
        return path
    with contextlib.suppress(ValueError, FileNotFoundError):
        # From / or /home, a relative path would say as much as the whole one.
        if relative and len(Path.cwd().parts) > 2:
            return str(Path(path).relative_to(Path.cwd()))
    folder, name = os.path.split(path)
    is_file = os.path.isfile(path) or (not os.path.exists(path) and "." in name)  # noqa: PTH110, PTH113
    return f"{digest(folder)}/{name}" if is_file else digest(path)


def keep_local(folder: Path, content: bytes) -> str:
    """Stores `content` in a hidden folder within `folder`, and gives the key to it."""
    key = hashlib.sha256(content).hexdigest()[:16]
    if read_local(folder, key) != content:
        make_private_folder(folder / LOCAL_FOLDER)
        write_atomically(folder / LOCAL_FOLDER / key, content)
    return key


def read_local(folder: Path, key: object) -> bytes | None:
    """Reads what keep_local stored. Gives None if the result was passed on without that folder."""
    if isinstance(key, str) and re.fullmatch("[0-9a-f]{16}", key):
        with contextlib.suppress(OSError):
            content = (folder / LOCAL_FOLDER / key).read_bytes()
            return content if hashlib.sha256(content).hexdigest().startswith(key) else None
    return None
