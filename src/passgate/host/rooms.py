"""Where a trial's processes run: on the machine as it is, or in a sandbox."""

import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

from passgate.host.deadline import Deadline
from passgate.host.environment import with_home
from passgate.host.process import Finished, run_process


class Tunnel(NamedTuple):
    """A loopback port of passgate's that a process must reach, wherever it runs."""

    port: int
    serve: Callable[[socket.socket], Awaitable[None]]
    """Takes a socket that listens on that port, in a network of the process's own."""


@dataclass(frozen=True)
class Needs:
    """What one process needs beyond its workspace and the system."""

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    tunnel: Tunnel | None = None
    outputs: Sequence[Path] = ()
    """Those of `read` that it may write anew. A sandbox throws that away."""


class Room(Protocol):
    @property
    def workspace(self) -> Path:
        """As its processes see it."""

    @property
    def home(self) -> Path | None:
        """As its processes see it. None is the user's own."""

    async def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        deadline: Deadline,
        *,
        stdin: str = "",
        needs: Needs | None = None,
    ) -> Finished:
        """In the workspace, to its end. Raises RunnerError if it cannot start."""


@dataclass(frozen=True)
class OpenRoom(Room):
    folder: PathLike[str]
    own_home: Path | None = None

    @property
    def workspace(self) -> Path:
        return Path(self.folder)

    @property
    def home(self) -> Path | None:
        return self.own_home

    async def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        deadline: Deadline,
        *,
        stdin: str = "",
        needs: Needs | None = None,
    ) -> Finished:
        env = with_home(env, self.home) if self.home else env
        return await run_process(argv, cwd=self.workspace, env=env, deadline=deadline, stdin=stdin)
