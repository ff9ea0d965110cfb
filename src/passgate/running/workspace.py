"""A fresh folder for one trial, and what changed in it."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from passgate.errors import GitError, RunnerError
from passgate.host.cancelling import uninterrupted
from passgate.host.files import LITTER, MEGABYTE, digest, walk, with_place
from passgate.host.links import real
from passgate.host.threads import in_thread
from passgate.records import Change, FileChange
from passgate.running.ignoring import Ignoring
from passgate.suite.agent_config import IN_HOME
from passgate.suite.agent_files import AgentFiles
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

KEPT_TEXT_LIMIT = MEGABYTE
"""How much of the agent's writes one trial's evidence keeps, over all files. It keeps as much
again of what those files held before."""
PREPARED_TEXT_LIMIT = 8 * MEGABYTE
"""How much of what `prepare` wrote is held during a trial, in case the agent changes it."""
FILE_TIME = datetime(2020, 1, 1, 12, tzinfo=UTC).timestamp()


class Workspace:
    """The folder is made on first use. Many trials never touch a file, and need none."""

    def __init__(self, worker: int = 0) -> None:
        self.worker = worker
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.home: Path | None = None
        self.litter: Collection[str] = ()
        self.ignored: set[str] = set()
        """What `changes` left out, as the fixture's git ignores it."""
        self._ignoring: Ignoring | None = None
        self._before: dict[str, tuple[int, str]] = {}
        self._fixture: Path | None = None
        self._held: dict[str, str | None] = {}
        """The text of files that are not as the fixture has them."""

    @cached_property
    def path(self) -> Path:
        try:
            self._folder = tempfile.TemporaryDirectory("", "passgate-", ignore_cleanup_errors=True)
        except OSError as error:
            raise RunnerError(f"cannot make a workspace: {with_place(error)}") from error
        # Its parent is its own too, so that a listing of it shows nothing of other trials.
        parent = Path(self._folder.name).resolve()
        (path := parent / parent.name).mkdir()
        for each in (path, parent):
            os.utime(each, (FILE_TIME, FILE_TIME))
        return path

    def __fspath__(self) -> str:
        return str(self.path)

    async def aclose(self) -> None:
        if self._folder:
            await uninterrupted(in_thread(self._folder.cleanup))

    def fix_times(self) -> None:
        """So that a listing is the same in every trial."""
        for folder, folders, names in os.walk(self.path.parent):
            for each in ("", *folders, *names):
                os.utime(f"{folder}/{each}", (FILE_TIME, FILE_TIME), follow_symlinks=False)

    def make_home(self) -> None:
        """With a /tmp for a sandbox. Both lie beside the workspace, and go with it."""
        self.home = self.path.with_suffix(".home")
        self.home.mkdir()
        self.path.with_suffix(".tmp").mkdir()

    def lay(self, files: AgentFiles) -> None:
        """Over whatever a fixture has in their places."""
        for place, (source, *more) in files.laid.items():
            base = self.home if self.home and place.startswith(IN_HOME) else self.path
            target = base / place.removeprefix(IN_HOME)
            if place in files.yielding and os.path.lexists(target):
                continue
            if not real(target.parent).is_relative_to(base):
                raise RunnerError(f"the path {place!r} leaves the workspace")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            if more:
                target.write_bytes(b"\n\n".join(each.read_bytes() for each in (source, *more)))
            else:
                shutil.copy(source, target)

    def copy(self, source: Path, place: str) -> None:
        target = self.path / place
        if not real(target).is_relative_to(self.path):
            raise RunnerError(f"the path {place!r} leaves the workspace")
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            ignored = shutil.ignore_patterns(*LITTER)
            shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)

    def write(self, files: Mapping[str, str | None]) -> None:
        """None deletes."""
        for name, text in files.items():
            path = self.path / name
            try:
                if not path.parent.resolve().is_relative_to(self.path):
                    raise RunnerError(f"the path {name!r} leaves the workspace")
                if text is not None and path.is_file() and not path.is_symlink():
                    path.chmod(path.stat().st_mode | 0o200)
                else:
                    path.unlink(missing_ok=True)
                if text is not None:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(text.encode(errors="replace"))
            except OSError as error:
                raise RunnerError(f"cannot write {name}: {with_place(error)}") from error

    async def changes(self) -> dict[str, FileChange]:
        """The files whose bytes differ from those after `prepare`."""
        return await in_thread(self._changes) if self._folder else {}

    async def originals(self, names: Collection[str]) -> dict[str, str]:
        """What these files held before the agent ran, as far as that can still be had."""
        return await in_thread(self._originals, names) if self._before and names else {}

    async def remember(self, project: Project, fixture: Path | None, task: Task) -> None:
        self._fixture, self._held = fixture, dict(task.files)
        if self._folder:
            self._before = await in_thread(self._contents, not task.prepare)
            self._ignoring = Ignoring(project, task, self.path, self._before)
            if task.prepare:
                await in_thread(self._hold_prepared)

    def _hold_prepared(self) -> None:
        room = PREPARED_TEXT_LIMIT
        for name, (size, _) in sorted(self._before.items(), key=lambda each: each[1]):
            if size <= room and self._original(name, room) is None:
                self._held[name] = _text(self.path / name, room)
                room -= size

    def _originals(self, names: Collection[str]) -> dict[str, str]:
        found, room = {}, KEPT_TEXT_LIMIT
        for name in names:
            if (text := self._original(name, room)) is not None:
                found[name] = text
                room -= len(text)
        return found

    def _original(self, name: str, room: int) -> str | None:
        if name not in self._before or self._before[name][0] > room:
            return None
        text = self._held.get(name)
        if text is None and self._fixture:
            with suppress(OSError):
                text = _text(self._fixture / name, room)
        if text is None:
            return None
        found = sha256(text.encode(errors="replace")).hexdigest()
        return text if found == self._before[name][1] else None

    def _changes(self) -> dict[str, FileChange]:
        try:
            now = self._files()
            found = {name: self._change(name, path) for name, path in now.items()}
            found |= dict.fromkeys(self._before.keys() - now, Change.DELETED)
            changed = {name: change for name, change in sorted(found.items()) if change}
            if changed and self._ignoring:
                self.ignored = self._ignoring.among(changed)
            changes, room = {}, KEPT_TEXT_LIMIT
            for name, change in changed.items():
                if name not in self.ignored:
                    text = _text(now[name], room) if name in now else None
                    room -= len(text or "")
                    changes[name] = FileChange(change=change, text=text)
        except (OSError, GitError) as error:
            raise RunnerError(f"cannot read the workspace: {with_place(error)}") from error
        return changes

    def _change(self, name: str, path: Path) -> Change | None:
        if name not in self._before:
            return Change.CREATED
        size, content = self._before[name]
        # The size comes first, so that a huge file which the agent wrote is never read.
        same = path.lstat().st_size == size and digest(path) == content
        return None if same else Change.MODIFIED

    def _contents(self, fixes_times: bool) -> dict[str, tuple[int, str]]:
        """The times that `prepare` leaves may be a part of the task."""
        if fixes_times:
            self.fix_times()
        return {name: (path.lstat().st_size, digest(path)) for name, path in self._files().items()}

    def _files(self) -> dict[str, Path]:
        return dict(walk(self.path, {*LITTER, *self.litter})) if self.path.is_dir() else {}


def _text(path: Path, room: int) -> str | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > room:
        return None
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        return None
