"""A fresh folder for one trial, and what changed in it."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import cached_property
from pathlib import Path

from passgate.errors import RunnerError
from passgate.host.cancelling import uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.environment import child_environment
from passgate.host.files import LITTER, MEGABYTE, digest, walk
from passgate.host.process import run_process
from passgate.host.threads import in_thread
from passgate.records import Change, FileChange
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

KEPT_TEXT_LIMIT = MEGABYTE
"""How much of the agent's writes one trial's evidence keeps, over all files."""


class Workspace:
    """The folder is made on first use. Many trials never touch a file, and need none."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._before: dict[str, tuple[int, str]] = {}

    @cached_property
    def path(self) -> Path:
        try:
            self._folder = tempfile.TemporaryDirectory("", "passgate-", ignore_cleanup_errors=True)
        except OSError as error:
            raise RunnerError(f"cannot make a workspace: {error.strerror}") from error
        return Path(self._folder.name).resolve()

    def __fspath__(self) -> str:
        return str(self.path)

    async def aclose(self) -> None:
        if self._folder:
            await uninterrupted(in_thread(self._folder.cleanup))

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
                raise RunnerError(f"cannot write {name}: {error.strerror}") from error

    async def changes(self) -> dict[str, FileChange]:
        """The files whose bytes differ from those after `prepare`."""
        return await in_thread(self._changes) if self._folder else {}

    async def remember(self) -> None:
        if self._folder:
            self._before = await in_thread(self._contents)

    def _changes(self) -> dict[str, FileChange]:
        try:
            now = self._files()
            changes = dict.fromkeys(self._before.keys() - now, FileChange(change=Change.DELETED))
            room = KEPT_TEXT_LIMIT
            for name, path in sorted(now.items()):
                if change := self._change(name, path):
                    text = _text(path, room)
                    room -= len(text or "")
                    changes[name] = FileChange(change=change, text=text)
        except OSError as error:
            raise RunnerError(f"cannot read the workspace: {error}") from error
        return dict(sorted(changes.items()))

    def _change(self, name: str, path: Path) -> Change | None:
        if name not in self._before:
            return Change.CREATED
        size, content = self._before[name]
        # The size comes first, so that a huge file which the agent wrote is never read.
        same = path.lstat().st_size == size and digest(path) == content
        return None if same else Change.MODIFIED

    def _contents(self) -> dict[str, tuple[int, str]]:
        return {name: (path.lstat().st_size, digest(path)) for name, path in self._files().items()}

    def _files(self) -> dict[str, Path]:
        return dict(walk(self.path)) if self.path.is_dir() else {}


@asynccontextmanager
async def open_workspace(project: Project, task: Task) -> AsyncIterator[Workspace]:
    """The task's fixture, its files and its `prepare` step. Raises RunnerError."""
    async with aclosing(Workspace()) as workspace:
        try:
            if task.workspace:
                await in_thread(_copy, project.root / task.workspace, workspace.path)
            workspace.write(task.files)
            if task.prepare:
                await _prepare(project, task.prepare, workspace.path)
            await workspace.remember()
        except OSError as error:
            raise RunnerError(f"cannot set up the workspace: {error}") from error
        yield workspace


def _copy(fixture: Path, workspace: Path) -> None:
    ignored = shutil.ignore_patterns(*LITTER)
    shutil.copytree(fixture, workspace, symlinks=True, ignore=ignored, dirs_exist_ok=True)
    workspace.chmod(0o700)
    for name, path in walk(workspace):
        if path.is_symlink() and not path.resolve().is_relative_to(workspace):
            raise RunnerError(f"the link {name} in {fixture} leaves the workspace")


async def _prepare(project: Project, command: list[str], workspace: Path) -> None:
    finished = await run_process(
        project.argv(command),
        cwd=workspace,
        env=child_environment(project.environ),
        deadline=Deadline(project.config.run.timeout),
    )
    if not finished.ok:
        raise RunnerError(f"prepare {finished.ending()}: {finished.last_words()}".rstrip(": "))


def _text(path: Path, room: int) -> str | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > room:
        return None
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        return None
