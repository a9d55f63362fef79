"""Takes this machine's folders out of text, and keeps what was taken out for its owner alone.

What is left is a relative path, or a digest such as `<3fa2-1f0c39ab>`. A digest is made with a
secret key, so a guess at its value cannot be confirmed. Its first part names that key.
"""

import contextlib
import functools
import hashlib
import hmac
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from compiler_opt.cache.store import cache_dir
from compiler_opt.support.files import make_private_folder, write_atomically

LOCAL_FOLDER = ".optbench-local"
DIGEST = re.compile(r"<([0-9a-f]{4})-[0-9a-f]{8}>")

_KEY_BYTES = 32
_ENDS = r"""\s'"`:,;=()<>|&"""  # These characters end a path within other text.
_PLAIN = re.compile(rf"[^{_ENDS}]*")
# A path with two parts or more. It may follow an option, as in -I/a/b, a scheme or a colour's code.
_START = re.compile(r"(?:(?<![\w./~*+}\]-])(?:-[\w-]+|\w+://)?|\x1b\[[\d;]*m)(?=/[^/\s][^/\n]*/)")
_SYSTEM = re.compile(r"(/usr(/local)?)?/(s?bin|lib|lib64|libexec|include|share)/|/(proc|sys)/")
_LONGEST_PATH = 1024


def _key_in(folder: Path) -> bytes:
    """Gives the folder's secret, which its first use makes. It is new if none can be kept."""
    path, new = folder / "key", os.urandom(_KEY_BYTES)
    with contextlib.suppress(OSError):
        if not path.exists() or path.stat().st_size < _KEY_BYTES:
            path.touch(mode=0o600)
            with path.open("ab") as file:  # Of several runs that start at once, the first wins.
                file.write(new)
        new = path.read_bytes()[:_KEY_BYTES]
    return new


@functools.cache
def _own_key() -> bytes:
    return _key_in(cache_dir())


def digest(value: str) -> str:
    """Replaces a value by a short hash. A value that is a digest already stays as it is."""
    if DIGEST.fullmatch(value):
        return value
    hashed = hmac.digest(_own_key(), value.encode(errors="surrogatepass"), "sha256")
    return f"<{hashlib.sha256(_own_key()).hexdigest()[:4]}-{hashed.hex()[:8]}>"


def are_equal(first: object, second: object) -> bool | None:
    """Compares data that may hold digests. Gives None if only digests of unlike keys differ."""
    if first == second:
        return True
    a, b = (json.dumps(each, sort_keys=True, default=str) for each in (first, second))
    if DIGEST.sub("<>", a) != DIGEST.sub("<>", b):
        return False
    pairs = zip(DIGEST.finditer(a), DIGEST.finditer(b), strict=False)
    return False if any(x[1] == y[1] and x[0] != y[0] for x, y in pairs) else None


def case_names(lines: Iterable[str]) -> dict[str, str]:
    """Names commands without their folders, and in the same way with any key.

    Those that then share a name are numbered, in an order that does not depend on that of `lines`.
    """
    by_name: dict[str, list[str]] = {}
    for line in sorted(set(lines)):
        by_name.setdefault(DIGEST.sub("...", without_paths(line, relative=False)), []).append(line)
    return {
        line: f"{name} #{number}" if len(own) > 1 else name
        for name, own in by_name.items()
        for number, line in enumerate(own, 1)
    }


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
    make_private_folder(folder / LOCAL_FOLDER)
    # The folder's own secret goes first, so that the key confirms no guess at the content.
    salted = _key_in(folder / LOCAL_FOLDER) + content
    key = hashlib.sha256(salted).hexdigest()[:16]
    if read_local(folder, key) != content:
        write_atomically(folder / LOCAL_FOLDER / key, salted)
    return key


def read_local(folder: Path, key: object) -> bytes | None:
    """Reads what keep_local stored. Gives None if the result was passed on without that folder."""
    if isinstance(key, str) and re.fullmatch("[0-9a-f]{16}", key):
        with contextlib.suppress(OSError):
            salted = (folder / LOCAL_FOLDER / key).read_bytes()
            if hashlib.sha256(salted).hexdigest().startswith(key):
                return salted[_KEY_BYTES:]
    return None
