"""A fresh folder for one trial, and what changed in it."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from passgate.errors import GitError, RunnerError
from passgate.grading.checks.unchanged import Unchanged
from passgate.grading.documents import SIZE_LIMIT, document_text, is_document
from passgate.host.cancelling import uninterrupted
from passgate.host.files import FILE_TIME, LITTER, MEGABYTE, digest, walk, with_place
from passgate.host.installations import is_installation
from passgate.host.layers import add_layer
from passgate.host.lending import Copy, Lender
from passgate.host.links import children, real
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


class Workspace:
    """The folder is made on first use. Many trials never touch a file, and need none."""

    def __init__(self, worker: int) -> None:
        self.worker = worker
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.home: Path | None = None
        self.litter: Collection[str] = ()
        self.ignored: set[str] = set()
        """What `changes` left out, as it is shared or the fixture's git ignores it."""
        self._ignoring: Ignoring | None = None
        self._before: dict[str, tuple[int, str]] = {}
        self._sources: dict[str, Path] = {}
        """By place, what was copied there. The fixture's place is empty."""
        self._shared: dict[str, Copy | None] = {}
        """By place. None is a layer, which only the trial's sandboxes show."""
        self._guarded: list[str] = []
        """The parts of shared folders that a check wants unchanged."""
        self._loans = ExitStack()
        self._is_judged = False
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
            await uninterrupted(in_thread(self._close, self._folder))

    def _close(self, folder: tempfile.TemporaryDirectory[str]) -> None:
        with folder:
            self._loans.close()

    def fix_times(self) -> None:
        """So that a listing is the same in every trial."""
        shared = {str(each.path) for each in self._shared.values() if each}
        for folder, folders, names in os.walk(self.path.parent):
            folders[:] = [each for each in folders if f"{folder}/{each}" not in shared]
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
            target = self._agents_place(place)
            if place in files.yielding and os.path.lexists(target):
                continue
            target.unlink(missing_ok=True)
            if more:
                target.write_bytes(b"\n\n".join(each.read_bytes() for each in (source, *more)))
            else:
                shutil.copy(source, target)
        for place, packages in files.linked.items():
            if not os.path.lexists(target := self._agents_place(place)):
                target.symlink_to(real(packages))

    def _agents_place(self, place: str) -> Path:
        base = self.home if self.home and place.startswith(IN_HOME) else self.path
        target = base / place.removeprefix(IN_HOME)
        _require_inside(base, target.parent, place)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def copy(
        self,
        source: Path,
        place: str = "",
        *,
        skip: Collection[str] = LITTER,
        without: Collection[str] = (),
    ) -> None:
        """Links in a folder stay links, so a trial gets no more than the fingerprint covers."""
        target = self._within(place)
        self._sources[place] = source
        if not source.is_dir():
            target.unlink(missing_ok=True)
            shutil.copy(source, target)
            return

        def left_out(folder: str, names: list[str]) -> list[str]:
            apart = [
                each.name for each in map(source.joinpath, without) if each.parent == Path(folder)
            ]
            return [*skip, *apart]

        shutil.copytree(source, target, symlinks=True, ignore=left_out, dirs_exist_ok=True)
        self.path.chmod(0o700)
        for name, _ in walk(source, without=without):
            if (path := target / name).is_symlink() and not real(path).is_relative_to(self.path):
                raise RunnerError(f"the link {name} in {source} leaves the workspace")

    def share(self, source: Path, base: Path, lender: Lender | None) -> None:
        """Without a lender, as a layer."""
        place = str(source.relative_to(base))
        target = self._within(place)
        self._sources[place], self._shared[place] = source, None
        if lender:
            self._shared[place] = copy = lender.lend(source, base, target)
            self._loans.callback(lender.take_back, copy)
        else:
            add_layer(self.path, place, source)

    def _is_written(self, place: str) -> bool:
        copy = self._shared[place]
        return copy.has_other_files() if copy else bool(children(self.path / place))

    def _within(self, place: str) -> Path:
        target = self.path / place
        _require_inside(self.path, target, place)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def write(self, files: Mapping[str, str | None]) -> None:
        """None deletes."""
        for name, text in files.items():
            path = self.path / name
            _require_inside(self.path, path.parent, name)
            try:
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

    def files(self) -> dict[str, Path]:
        """Without litter, and of the shared folders only the guarded parts."""
        skip = {*LITTER, *self.litter}
        found = dict(walk(self.path, skip, self._shared)) if self.path.is_dir() else {}
        for part in self._guarded:
            if (path := self.path / part).is_dir():
                found |= {f"{part}/{name}": each for name, each in walk(path, skip)}
            elif os.path.lexists(path):
                found[part] = path
        return found

    def shared_data(self) -> dict[str, Path]:
        """The files of the shared folders that are no installed packages."""
        data = (at for at in self._shared if not is_installation(self._sources[at]))
        return {f"{at}/{name}": each for at in data for name, each in walk(self._sources[at])}

    async def remember(self, project: Project, task: Task) -> None:
        self._held, self._is_judged = dict(task.files), task.uses_judge
        self._guarded = _guarded(task, self._shared)
        if self._folder:
            self._before = await in_thread(self._contents, not task.prepare)
            self._ignoring = Ignoring(project, task, self.path, self._before, self._sources.get(""))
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
        places = [each for each in self._sources if Path(name).is_relative_to(each)]
        if text is None and places:
            with suppress(OSError):
                text = _text(self._sources[places[-1]] / Path(name).relative_to(places[-1]), room)
        if text is None:
            return None
        found = sha256(text.encode(errors="replace")).hexdigest()
        return text if found == self._before[name][1] else None

    def _changes(self) -> dict[str, FileChange]:
        try:
            now = self.files()
            found = {name: self._change(name, path) for name, path in now.items()}
            found |= dict.fromkeys(self._before.keys() - now, Change.DELETED)
            changed = {name: change for name, change in sorted(found.items()) if change}
            ignored = self._ignoring.among(changed) if changed and self._ignoring else set()
            self.ignored = ignored | set(filter(self._is_written, self._shared))
            changes, room = {}, KEPT_TEXT_LIMIT
            for name, change in changed.items():
                if name not in ignored:
                    changes[name] = file = self._kept(change, now.get(name), room)
                    room -= len(file.text or "") + len(file.extract or "")
        except (OSError, GitError) as error:
            raise RunnerError(f"cannot read the workspace: {with_place(error)}") from error
        return changes

    def _kept(self, change: Change, path: Path | None, room: int) -> FileChange:
        text = _text(path, room) if path else None
        if not (path and self._is_judged):
            return FileChange(change=change, text=text)
        extract, kind = None, None
        if path.is_symlink():
            kind = f"a link to {path.readlink()}"
        elif not path.is_file():
            kind = "a pipe or the like"
        elif is_document(path) and path.stat().st_size <= SIZE_LIMIT:
            extract = document_text(path, room)
            kind = None if extract else f"a file that cannot be read as {path.suffix}"
        elif text is None:
            kind = "too large to keep" if path.stat().st_size > room else "binary, or not UTF-8"
        if extract and len(extract) > room:
            extract, kind = None, "too large to keep"
        return FileChange(change=change, text=text, extract=extract, kind=kind)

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
        return {name: (path.lstat().st_size, digest(path)) for name, path in self.files().items()}


def _require_inside(base: Path, path: Path, name: str) -> None:
    """Only the parent is asked about where a link in the place itself will be replaced."""
    if not real(path).is_relative_to(base):
        raise RunnerError(f"the path {name!r} leaves the workspace")


def _guarded(task: Task, shared: Collection[str]) -> list[str]:
    """Of each glob that leads into a shared folder, the part before its first wildcard."""
    globs = (
        each for _, check in task.checks() if isinstance(check, Unchanged) for each in check.paths
    )
    starts = ("/".join(takewhile(re.compile(r"[^*?\[{]+").fullmatch, e.split("/"))) for e in globs)
    return [each for each in starts if any(map(Path(each).is_relative_to, shared))]


def _text(path: Path, room: int) -> str | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > room:
        return None
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        return None
