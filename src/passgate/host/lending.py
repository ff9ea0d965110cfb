"""Lend a large folder to one trial after another, without copying it for each.

A link would let a trial write to the original, and a read-only mount breaks tools with caches
there. So where `layers` cannot serve, each trial in flight has a private copy. It is moved into the
workspace, and the next trial gets it with the writes undone.
"""

import os
import shutil
import stat
import tempfile
import weakref
from contextlib import suppress
from itertools import count
from pathlib import Path

from passgate.host.files import FILE_TIME, LITTER, MEGABYTE, remove
from passgate.host.links import real

_SPARE_ROOM = 1024 * MEGABYTE
"""With less free space, a copy is not kept for the next trial."""
_Stamp = tuple[int, int, int]
_NOT_COPIED = (0, 0, 0)


class Copy:
    def __init__(self, source: Path, base: Path, path: Path) -> None:
        """`base` is the folder around the source for which a workspace stands."""
        self.source, self.base, self.path = source, base, path
        self._stamps: dict[str, _Stamp | None] = {}
        """By name, with a leading slash. A folder comes before what it holds."""
        self._folders: dict[str, set[str]] = {}

    def has_other_files(self) -> bool:
        """Whether any was added, removed or replaced. Only the folders are looked at."""
        return any(_stamp(f"{self.path}{e}") != self._stamps[e] for e in self._folders)

    def restore(self) -> None:
        """The first time, that copies all of it."""
        if not self._stamps:
            self._list("")
        top, mended = str(self.path), set[str]()
        for name, was in self._stamps.items():
            if _stamp(top + name) != was:
                self._mend(name, top + name)
                mended |= {name, name.rpartition("/")[0]}
        for name in mended:
            os.utime(top + name, (FILE_TIME, FILE_TIME), follow_symlinks=False)
            self._stamps[name] = _stamp(top + name)

    def _list(self, folder: str) -> None:
        self._stamps[folder] = _NOT_COPIED
        with os.scandir(f"{self.source}{folder}") as listed:
            entries = [each for each in listed if each.name not in LITTER]
        self._folders[folder] = {each.name for each in entries}
        for each in entries:
            if each.is_dir(follow_symlinks=False):
                self._list(f"{folder}/{each.name}")
            elif each.is_file() or each.is_symlink():
                self._stamps[f"{folder}/{each.name}"] = _NOT_COPIED

    def _mend(self, name: str, target: str) -> None:
        path, source = Path(target), f"{self.source}{name}"
        if name in self._folders and path.is_dir() and not path.is_symlink():
            path.chmod(0o755)
            for added in {each.name for each in path.iterdir()} - self._folders[name]:
                remove(path / added)
            return
        remove(path)
        if name in self._folders:
            path.mkdir()
            path.chmod(0o755)
        elif stat.S_ISLNK(mode := os.lstat(source).st_mode):
            path.symlink_to(self._target_of(Path(source)))
        else:
            shutil.copyfile(source, target)
            path.chmod(mode)

    def _target_of(self, link: Path) -> Path:
        """A monorepo's own packages are links, and must lead to the workspace's code."""
        target = link.readlink()
        if target.is_absolute() and real(target).is_relative_to(self.base):
            return Path(os.path.relpath(real(target), link.parent))
        return target


class Lender:
    """Its copies last as long as it does. Several threads may use it."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="passgate-shared-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._numbers = count()
        self._idle: dict[tuple[Path, Path], list[Copy]] = {}

    def lend(self, source: Path, base: Path, place: Path) -> Copy:
        try:
            copy = self._idle.setdefault((source, base), []).pop()
            copy.path = copy.path.rename(place)
        except IndexError:
            copy = Copy(source, base, place)
        copy.restore()
        return copy

    def take_back(self, copy: Copy) -> None:
        """One that the trial has removed or replaced is left to go with the workspace."""
        with suppress(OSError):
            if real(copy.path) == copy.path and shutil.disk_usage(copy.path).free > _SPARE_ROOM:
                copy.path = copy.path.rename(self._folder / str(next(self._numbers)))
                self._idle[copy.source, copy.base].append(copy)


def _stamp(path: str) -> _Stamp | None:
    """No program can set ctime, and mtime shows a write within the same tick of the clock."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_mtime_ns, found.st_mode
