"""Run commands one after another in a room, where what they start in the background lives on."""

import asyncio
import os
import secrets
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.errors import RunnerError
from passgate.host.cancelling import stop, uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.keys import conceal
from passgate.host.process import OUTPUT_LIMIT, Finished
from passgate.host.rooms import Needs, Room

_SH = "/bin/sh"
_PLAINLY = os.O_NONBLOCK | os.O_NOFOLLOW
"""What runs in the room can write to the folder of pipes, and so could put a link there."""


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


class _CommandOutput(asyncio.Protocol):
    """Of one command, up to the line that gives its exit code. Whatever follows is dropped."""

    def __init__(self) -> None:
        self.mark = secrets.token_hex(16)
        self.text = bytearray()
        self.code: int | None = None
        self.over: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        if self.over.done():
            return
        self.text += data
        text, _, rest = self.text.partition(self.mark.encode())
        code, ended, _ = rest.partition(b"\n")
        if ended:
            self.text, self.code = text, int(code) if code.isdigit() else 1
        if ended or len(self.text) > OUTPUT_LIMIT + len(data):
            self.over.set_result(None)


class Shell:
    """One process stays in the room and starts each command, as a sandbox ends with its first.

    Each command prints into a pipe of its own, so a server's log is in no later command's output.
    Close it with `aclose`, which ends all that the commands started.
    """

    def __init__(self, room: Room, env: Mapping[str, str]) -> None:
        self._room = room
        self._env = env
        self._resources = AsyncExitStack()
        self._process: asyncio.Task[Finished] | None = None

    async def run(self, command: str, seconds: float) -> Finished:
        """One that runs too long or prints too much ends all of them. Raises RunnerError."""
        output = _CommandOutput()
        try:
            if not self._process or self._process.done():
                await self.aclose()
                self._process = self._start()
            pipe = await self._pipe(output)
            run = shlex.join([_SH, "-c", command])
            script = pipe.with_suffix(".sh")
            with script.open("x", encoding="utf-8") as file:
                print(f"cd {_quoted(self._room.workspace)} && unset OLDPWD", file=file)
                print(f"(exec {run} </dev/null >&3 2>&3 3>&-); echo {output.mark}$? >&3", file=file)
            order = f". {_quoted(script)} 3>{_quoted(pipe)} 2>/dev/null\n"
            os.write(self._orders, os.fsencode(order))
        except OSError as error:
            raise RunnerError(f"cannot start the shell: {error.strerror}") from error
        process = self._process
        either: set[asyncio.Future[Any]] = {output.over, process}
        done, _ = await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if output.code is None:
            await self.aclose()
        code = (
            process.result().code or 1 if output.code is None and process in done else output.code
        )
        text, flooded = output.text.decode(errors="replace"), len(output.text) > OUTPUT_LIMIT
        text = conceal(text)[:OUTPUT_LIMIT] if flooded else text
        return Finished(code or 0, text, "", timed_out=not done, flooded=flooded)

    async def aclose(self) -> None:
        await uninterrupted(self._resources.aclose())

    def _start(self) -> asyncio.Task[Finished]:
        folder = TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True)
        self._folder = Path(self._resources.enter_context(folder))
        orders = self._folder / "orders"
        os.mkfifo(orders)
        self._orders = os.open(orders, os.O_RDWR | os.O_NONBLOCK)
        self._resources.callback(os.close, self._orders)
        needs = Needs(write=[self._folder])
        process = asyncio.create_task(
            self._room.run([_SH, str(orders)], self._env, Deadline(inf), needs=needs)
        )
        self._resources.push_async_callback(stop, process)
        return process

    async def _pipe(self, output: _CommandOutput) -> Path:
        """It is closed once nothing can write to it any more."""
        path = self._folder / secrets.token_hex(8)
        os.mkfifo(path)
        reading = os.fdopen(os.open(path, os.O_RDONLY | _PLAINLY), "rb", buffering=0)
        # Until the command has opened its end, the pipe would look as if it had ended.
        holding = os.fdopen(os.open(path, os.O_WRONLY | _PLAINLY), "wb", buffering=0)
        self._resources.callback(holding.close)
        output.over.add_done_callback(lambda _: holding.close())
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: output, reading)
        self._resources.callback(transport.close)
        return path
