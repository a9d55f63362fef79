"""Reads a user's git repository, and writes nothing to it."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.support import console, process
from compiler_opt.support.files import StrPath, scratch_folder

# In a hook these are set, and would lead past the folder that git is run in.
_UNSET = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_VARIABLES = ("GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0")
_SETTINGS = (
    *("core.quotePath=true", "core.fsmonitor=false", "core.hooksPath=/dev/null"),
    *("core.splitIndex=false", "submodule.recurse=false"),
)


def top_of(folder: Path) -> Path:
    process.require_program("git", "git")
    up = _ask(folder, "rev-parse", "--show-cdup", way_out="A revision needs a git repository.")
    return (folder.resolve() / up.strip()).resolve()


def tracks(folder: Path) -> bool:
    """Whether it has files of a repository."""
    listed = _run(folder, "ls-files")
    return listed.ok and bool(listed.text)


def ignores(path: Path) -> bool:
    return _run(path.parent, "check-ignore", "-q", f"./{path.name}").ok


def commit_of(top: Path, revision: str) -> str | None:
    found = _run(top, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")
    return found.text.strip() if found.ok and re.fullmatch(r"\w+\n", found.text) else None


def unknown(top: Path, revision: str) -> UsageError:
    if commit_of(top, f"origin/{revision}"):
        way_out = f"Did you mean 'origin/{revision}'?"
    elif _ask(top, "rev-parse", "--is-shallow-repository").strip() == "true":
        way_out = (
            "It is a shallow clone. Fetch that commit, or all of them: git fetch --unshallow. "
            "With actions/checkout, raise fetch-depth."
        )
    else:
        way_out = "Name a branch, a tag or a hash, or fetch it first."
    return UsageError(f"{top} has no commit '{revision}'. {way_out}")


def working_files(top: Path, is_left_out: Callable[[Path], bool]) -> Iterator[tuple[Path, bool]]:
    """Lists the files that git does not ignore, in submodules too, and whether each is committed.

    `is_left_out` is asked about the folders of what it does not track.
    """
    edited = edited_files(top)
    for line in _ask(top, "ls-files", "-t", "-co", "--exclude-standard").splitlines():
        name, is_tracked = _unquoted(line[2:]), not line.startswith("?")
        if not is_tracked and any(is_left_out(top / each) for each in name.parents[:-1]):
            continue
        if _is_repository(path := top / name):
            yield from ((name / each, own) for each, own in working_files(path, is_left_out))
        elif path.is_symlink() or path.is_file():
            yield name, is_tracked and name not in edited


def edited_files(top: Path) -> set[Path]:
    """The tracked files that differ from the latest commit."""
    listed = _ask(top, "status", "--porcelain", "--untracked-files=no", "--no-renames")
    return {_unquoted(line[3:]) for line in listed.splitlines()}


def export(top: Path, commit: str, into: Path) -> None:
    """Writes a commit's files as a checkout would, with those of its submodules."""
    _export(_git_folder(top), top, commit, into)


def _export(repository: Path, working: Path, commit: str, into: Path) -> None:
    into.mkdir(parents=True, exist_ok=True)
    way_out = f"Fetch all of the commit {commit[:12]} in {working}, as checking it out once does."
    there = (f"--git-dir={repository}", f"--work-tree={into}", "-c", "core.sparseCheckout=false")
    with scratch_folder() as scratch:

        def git(*words: str) -> str:
            return _ask(into, *there, *words, index=scratch / "index", way_out=way_out)

        git("read-tree", commit)
        git("checkout-index", "--all")
        links = re.findall(r"(?m)^160000 (\w+) 0\t(.*)$", git("ls-files", "--stage"))
    for wanted, line in links:
        name = _unquoted(line)
        if inner := _submodule(repository, working / name, into, name):
            _export(inner, working / name, wanted, into / name)
        elif not (working / name).is_dir():  # An empty one is left out of every variant alike.
            console.warn(f"The submodule {name} of {commit[:12]} was never fetched, and is empty.")


def _submodule(repository: Path, working: Path, into: Path, path: Path) -> Path | None:
    """Finds its repository, which stays when a later commit removes or moves the submodule."""
    listed = _run(into, "config", "--file=.gitmodules", "--get-regexp", r"\.path$").text
    names = re.findall(rf"(?m)^submodule\.(.*)\.path {re.escape(str(path))}$", listed)
    if _is_repository(working):
        return _git_folder(working)
    if working.is_dir() and not any(working.iterdir()):
        return None
    return next(filter(Path.is_dir, (repository / "modules" / name for name in names)), None)


def _is_repository(folder: Path) -> bool:
    return not folder.is_symlink() and os.path.lexists(folder / ".git")


def _git_folder(top: Path) -> Path:
    return top / _ask(top, "rev-parse", "--git-dir").removesuffix("\n")


def _unquoted(line: str) -> Path:
    is_quoted = line.startswith('"')
    return Path(os.fsdecode(codecs.escape_decode(line[1:-1].encode())[0]) if is_quoted else line)


def _ask(folder: Path, *words: StrPath, index: Path | None = None, way_out: str = "") -> str:
    if (output := _run(folder, *words, index=index)).ok:
        return output.text
    said = _run(folder, *words, index=index, with_errors=True).text.strip()[-500:]
    raise UsageError(f"git says: {said}\n{way_out}".strip())


def _run(
    folder: Path, *words: StrPath, index: Path | None = None, with_errors: bool = False
) -> process.Output:
    argv: list[StrPath] = ["env", *(f"-u{name}" for name in _UNSET), *_VARIABLES]
    argv += [f"GIT_INDEX_FILE={index}"] if index else []
    argv += ["git", *(word for each in _SETTINGS for word in ("-c", each)), *words]
    return process.capture(argv, cwd=folder, drop_stderr=not with_errors)
