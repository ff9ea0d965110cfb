"""Run a command or keep a process up, in a process group of its own and within limits."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from passgate.errors import RunnerError
from passgate.host import reaper
from passgate.host.cancelling import uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.files import MEGABYTE
from passgate.host.keys import conceal, without_url_passwords

OUTPUT_LIMIT = MEGABYTE
_MARGIN = 64 * 1024
"""Kept beyond the limit at first, so that a key which lies across the limit is seen whole."""
_STDOUT = 1
_PIPE_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    """Only the last `OUTPUT_LIMIT` bytes."""
    timed_out: bool
    flooded: bool
    """It was stopped for writing more than `OUTPUT_LIMIT` bytes to standard output."""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out and not self.flooded

    def ending(self) -> str:
        """How it ended, to follow the name of what was run."""
        if self.timed_out:
            return "timed out"
        if self.flooded:
            return f"printed more than {OUTPUT_LIMIT // MEGABYTE} MB"
        if self.code < 0:
            return f"was ended by signal {-self.code} ({signal.strsignal(-self.code)})"
        return f"exited with {self.code}"

    def last_words(self) -> str:
        """The end of standard error, or of standard output if that is empty."""
        return tail(self.stderr.strip() or self.stdout.strip())


def tail(output: str, length: int = 400) -> str:
    text = without_url_passwords(conceal(output.strip()))
    return text if len(text) <= length else "…" + text[-length:]


class Collector(asyncio.SubprocessProtocol):
    # Process.wait() also waits for the pipes, which a background child can hold open for ever.
    def __init__(self, *, answers: bool, limit: int = OUTPUT_LIMIT) -> None:
        """Unless the process `answers` on standard output, that is kept with its error output."""
        self._answers = answers
        self._limit = limit
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.flooded = False
        self.over = asyncio.Event()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT and self._answers:
            self.stdout += data[: self._limit + _MARGIN - len(self.stdout)]
            if len(self.stdout) > self._limit:
                self.flooded = True
                self.over.set()
        else:
            self.stderr += data
            del self.stderr[:-OUTPUT_LIMIT]

    def process_exited(self) -> None:
        self.over.set()
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def finished(self, code: int | None, *, timed_out: bool = False) -> Finished:
        stdout = self.stdout.decode(errors="replace")
        return Finished(
            code=code or 0,
            stdout=conceal(stdout)[:OUTPUT_LIMIT] if self.flooded else stdout,
            stderr=self.stderr.decode(errors="replace"),
            timed_out=timed_out,
            flooded=self.flooded,
        )


class Resident(Collector):
    """A process that stays up from one trial to the next. Call `stop` in any case."""

    def __init__(self, *, answers: bool, limit: int = OUTPUT_LIMIT) -> None:
        super().__init__(answers=answers, limit=limit)
        self._ending = AsyncExitStack()
        self._transport: asyncio.SubprocessTransport | None = None

    @property
    def is_up(self) -> bool:
        return self._transport is not None and not self.over.is_set()

    async def start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        """Raises RunnerError."""
        # What Python still held in its buffer would be missing from a killed process's last output.
        env = {"PYTHONUNBUFFERED": "1", **env}
        self._transport = await _start(argv, cwd, env, self, self._ending)

    def forget_output(self) -> None:
        self.stderr.clear()

    def give_up(self, *, timed_out: bool = False) -> Finished:
        """Its output so far. It no longer counts as up, and runs on until `stop`."""
        self.over.set()
        code = self._transport.get_returncode() if self._transport else None
        return self.finished(code, timed_out=timed_out)

    async def stop(self, *, timed_out: bool = False, grace: float = 0) -> Finished:
        """Kill its group. With `grace`, that first gets SIGTERM and up to so many seconds."""
        async with self._ending:
            if grace and self._transport and not self._transport.is_closing():
                with suppress(ProcessLookupError, PermissionError, TimeoutError):
                    os.killpg(self._transport.get_pid(), signal.SIGTERM)
                    # Not `exited`: a shell dies at once, while the server below it shuts down.
                    await asyncio.wait_for(self.drained.wait(), grace)
        self.stdout.clear()
        return self.give_up(timed_out=timed_out)


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    deadline: Deadline,
    stdin: str = "",
    answers: bool = True,
    pass_fds: Sequence[int] = (),
) -> Finished:
    """Run `argv` to its end. Its whole process group is dead when this returns or is cancelled.

    Raises RunnerError if it cannot start.
    """
    timed_out, output = False, Collector(answers=answers)
    async with AsyncExitStack() as ending:
        transport = await _start(argv, cwd, env, output, ending, pass_fds)
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        pipe.write(stdin.encode(errors="replace"))
        pipe.close()
        try:
            async with deadline.running():
                await output.over.wait()
        except TimeoutError:
            timed_out = True
    return output.finished(transport.get_returncode(), timed_out=timed_out)


async def _start(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    output: Collector,
    ending: AsyncExitStack,
    pass_fds: Sequence[int] = (),
) -> asyncio.SubprocessTransport:
    """Its whole process group is dead once `ending` is closed. Raises RunnerError."""

    async def start() -> asyncio.SubprocessTransport:
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: output, *argv, cwd=cwd, env=env, start_new_session=True, pass_fds=pass_fds
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise RunnerError(f"cannot start {argv[0]}: {cause}") from error
        ending.push_async_callback(_end, transport, output)
        reaper.watch(transport.get_pid())
        return transport

    # Cancelled while it starts a process, asyncio kills only that one, and then waits for ever on
    # the pipes that its children hold.
    return await uninterrupted(start())


async def _end(transport: asyncio.SubprocessTransport, output: Collector) -> None:
    with closing(transport):
        reaper.end(transport.get_pid())
        await output.exited.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_PIPE_GRACE_SECONDS):
                await output.drained.wait()
