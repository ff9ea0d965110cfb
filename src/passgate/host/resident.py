"""A process that stays up from one trial to the next."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import cast

from passgate.host.process import Collector, Finished, start_process


class Resident(Collector):
    """Call `start` first, and `stop` in any case."""

    def __init__(self, *, answers: bool) -> None:
        super().__init__(answers=answers)
        self._news = asyncio.Event()
        self._ending = AsyncExitStack()
        self._transport: asyncio.SubprocessTransport | None = None

    @property
    def is_up(self) -> bool:
        return self._transport is not None and not self.over.is_set()

    async def start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        """Raises RunnerError."""
        # What Python still held in its buffer would be missing from a killed process's last output.
        env = {"PYTHONUNBUFFERED": "1", **env}
        self._transport = await start_process(argv, cwd, env, self, self._ending)

    def tell(self, line: str) -> None:
        assert self._transport
        cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0)).write(
            line.encode() + b"\n"
        )

    async def hear(self) -> bytes | None:
        """Its next line, or None if it is over."""
        while b"\n" not in self.stdout and not self.over.is_set():
            self._news.clear()
            await self._news.wait()
        if self.over.is_set():
            return None
        line, _, self.stdout = self.stdout.partition(b"\n")
        return bytes(line)

    def forget_output(self) -> None:
        self.stderr.clear()

    async def stop(self, *, timed_out: bool = False) -> Finished:
        await self._ending.aclose()
        self.stdout.clear()
        code = self._transport.get_returncode() if self._transport else None
        return self.finished(code, timed_out=timed_out)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        super().pipe_data_received(fd, data)
        self._news.set()

    def process_exited(self) -> None:
        super().process_exited()
        self._news.set()
