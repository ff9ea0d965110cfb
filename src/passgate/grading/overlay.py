"""Lay hidden tests over a workspace for the time of one command."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.host.cancelling import uninterrupted
from passgate.host.files import walk
from passgate.host.threads import in_thread


@asynccontextmanager
async def overlaid(workspace: Path, hidden: Path) -> AsyncIterator[None]:
    """Whatever is in the way is moved aside, not written to: it may be a link that leads out.

    This works in place, as what `prepare` built can depend on the workspace's own path.
    """
    overlay = _Overlay(workspace)
    try:
        await in_thread(overlay.lay, hidden)
        yield
    finally:
        await uninterrupted(in_thread(overlay.undo))


class _Overlay:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._folder = TemporaryDirectory(prefix="passgate-aside-")
        self._aside = Path(self._folder.name)
        self._cleared: list[Path] = []

    def lay(self, hidden: Path) -> None:
        for name, source in walk(hidden):
            self._place(name, source)

    def _place(self, name: str, source: Path) -> None:
        target = self._workspace
        for part in name.split("/"):
            if target.is_symlink() or not target.is_dir():
                self._clear(target)
                target.mkdir()
            target /= part
        if target.suffix == ".py" and (bytecode := target.with_name("__pycache__")).exists():
            # Python would run bytecode left there in place of the hidden source.
            self._clear(bytecode)
        self._clear(target)
        shutil.copy(source, target, follow_symlinks=source.is_file())

    def undo(self) -> None:
        with self._folder:
            for number, path in reversed(list(enumerate(self._cleared))):
                # The command ran the agent's code, which can have replaced a folder by a link.
                if not path.parent.is_dir() or path.parent.resolve() != path.parent:
                    continue
                _move(path, self._aside / f"used-{number}")
                _move(self._aside / f"kept-{number}", path)

    def _clear(self, path: Path) -> None:
        _move(path, self._aside / f"kept-{len(self._cleared)}")
        self._cleared.append(path)


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        shutil.move(source, target)
