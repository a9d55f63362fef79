"""A variant's own sources, copied into each of its builds.

Builds have paths of one length, so the copies do too, and nothing is written to the original.
"""

import dataclasses
import filecmp
import functools
import os
import shutil
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.results.model import RevisionUsed
from compiler_opt.suites import git
from compiler_opt.suites.own_build import tree
from compiler_opt.support.build_dirs import CHECKOUT, MARKER
from compiler_opt.support.files import data_hash, read_leniently, write_if_changed

_PROJECT = Path(MARKER, "project")  # Holds the path of the project within the checkout.
_STAMP = Path(MARKER, "copied")  # Holds the state in which we left the copy.
_COMMITTED = 10**18  # The time of a committed file, in 2001.


@dataclasses.dataclass(frozen=True)
class Checkout:
    top: Path  # The user's folder that it stands for. A project may use all of its repository.
    project: Path  # Relative to that.
    files: Mapping[Path, Path]  # Where each is now, by its path from the top.
    revision: RevisionUsed
    uncommitted: Collection[Path] = ()


def of_revision(source: Path, revision: str, scratch: Path) -> Checkout:
    """Its files are good while `scratch` is there."""
    top = git.top_of(source)
    if not (commit := git.commit_of(top, revision)):
        raise git.unknown(top, revision)
    project, into = source.resolve().relative_to(top), scratch / commit
    if not into.exists():
        git.export(top, commit, into)
    if not (into / project).is_dir():
        raise UsageError(f"The commit '{revision}' has no folder {project}. Name a later one.")
    files = {each.relative_to(into): each for each in _files_in(into)}
    return Checkout(top, project, files, {"name": revision, "commit": commit})


def of_folder(source: Path) -> Checkout:
    """Leaves out what git ignores: no commit has that, so it would favour one side."""
    if not git.tracks(source):
        top = source.resolve()
        entries = (each for each in tree.entries(top) if each.link or each.path.is_file())
        files = {each.name: top / each.name if each.link else each.path for each in entries}
        return Checkout(top, Path(), files, {}, files.keys())
    top = git.top_of(source)
    is_committed = dict(git.working_files(top, functools.cache(tree.holds_output)))
    uncommitted = {name for name, each in is_committed.items() if not each}
    revision: RevisionUsed = {
        "commit": git.commit_of(top, "HEAD"),
        "modified": bool(uncommitted or git.edited_files(top)),
    }
    files = {name: top / name for name in is_committed}
    return Checkout(top, source.resolve().relative_to(top), files, revision, uncommitted)


def was_written_to(build: Path) -> bool:
    """Whether the copy has changed since put_into(), as when a build generates files there."""
    if not (build / CHECKOUT).exists():
        return False
    return not (build / _STAMP).exists() or read_leniently(build / _STAMP) != _stamp(build)


def put_into(build: Path, checkout: Checkout | None, *, sets_times: bool = False) -> None:
    """Leaves an unchanged file alone, so that nothing is built again for it."""
    copy = build / CHECKOUT
    if not checkout:
        (build / _PROJECT).unlink(missing_ok=True)
        shutil.rmtree(copy, ignore_errors=True)
        return
    wanted = {copy / name: name for name in checkout.files}
    folders = {folder for path in wanted for folder in path.parents}
    for path in _files_in(copy):
        if path not in wanted:
            path.unlink()
    for folder, _, _ in os.walk(copy, topdown=False):
        if Path(folder) not in folders:
            Path(folder).rmdir()
    now = time.time_ns()  # One time for all, or a part built with `make` would run autoconf again.
    for path, name in wanted.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _update(path, checkout.files[name], checkout.top / name, checkout.top, now)
        except OSError as error:
            raise UsageError(f"Cannot copy {checkout.top / name}: {error.strerror}.") from None
    if sets_times:
        _set_times(build, checkout)
    write_if_changed(build / _PROJECT, bytes(checkout.project))
    write_if_changed(build / _STAMP, _stamp(build).encode())


def _stamp(build: Path) -> str:
    states = ((path, path.lstat()) for path in sorted(_files_in(build / CHECKOUT)))
    return data_hash([(path.name, each.st_ino, each.st_ctime_ns) for path, each in states])


def _set_times(build: Path, checkout: Checkout) -> None:
    """For a build that starts from nothing, where `make` may find generated files in the sources.

    It must make those again after an edit, but never for what an earlier run had here.
    """
    for name, file in checkout.files.items():
        then = file.lstat().st_mtime_ns if name in checkout.uncommitted else _COMMITTED
        path = build / CHECKOUT / name
        if path.lstat().st_mtime_ns != then:
            os.utime(path, ns=(then, then), follow_symlinks=False)


def source_in(build: Path, source: Path) -> Path:
    """The folder that stands for the suite's `source` in this build."""
    if not (build / _PROJECT).exists():
        return source
    return build.resolve() / CHECKOUT / os.fsdecode((build / _PROJECT).read_bytes())


def macro_flag(checkout: Checkout, source: Path) -> str:
    """Has __FILE__ be what it is in the suite's own `source`. The launcher makes paths relative."""
    return f"-fmacro-prefix-map={CHECKOUT}/={_top_of(checkout, source)}/"


def tops_of(checkout: Checkout, source: Path) -> list[Path]:
    """The names that a build by hand may have for the folder that is copied."""
    top = _top_of(checkout, source)
    return [top, top.resolve(), checkout.top]


def _top_of(checkout: Checkout, source: Path) -> Path:
    above = source.resolve().parents
    depth = len(checkout.project.parts)
    return above[min(depth, len(above)) - 1] if depth else source


def _update(path: Path, content: Path, original: Path, top: Path, now: int) -> None:
    if content.is_symlink():
        target = Path(os.path.normpath(original.parent / content.readlink()))
        # A link within the sources must stay within the copy.
        link = os.path.relpath(target, original.parent) if target.is_relative_to(top) else target
        if not path.is_symlink() or path.readlink() != Path(link):
            path.unlink(missing_ok=True)
            path.symlink_to(link)
        return
    mode = 0o755 if content.stat().st_mode & 0o100 else 0o644
    is_alike = not path.is_symlink() and path.is_file() and path.stat().st_mode & 0o777 == mode
    if not is_alike or not _has_the_same_bytes(content, path):
        path.unlink(missing_ok=True)
        shutil.copyfile(content, path)
        path.chmod(mode)
        os.utime(path, ns=(now, now))


def _has_the_same_bytes(one: Path, other: Path) -> bool:
    filecmp.clear_cache()  # It goes by times.
    return filecmp.cmp(one, other, shallow=False)


def _files_in(top: Path) -> list[Path]:
    """Links count as files, wherever they lead."""
    walk = os.walk(top)
    paths = (Path(folder, name) for folder, folders, names in walk for name in [*folders, *names])
    return [path for path in paths if path.is_symlink() or not path.is_dir()]
