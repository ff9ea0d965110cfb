"""Call the user's Python functions in reused processes, under the user's interpreter."""

import asyncio
import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from passgate.errors import PassgateError, RunnerError
from passgate.host.files import MEGABYTE
from passgate.host.json_text import parse_json
from passgate.host.keys import without_url_passwords
from passgate.host.process import Resident

REPLY_LIMIT = 4 * MEGABYTE
_RENEWAL_SECONDS = 60
_MAIN = Path(__file__).with_name("worker_main.py")


class FunctionRaised(PassgateError):
    """The user's function ran, and raised."""


def find_python(python: str, root: Path, environ: Mapping[str, str]) -> str:
    """The interpreter that the config's `python` names."""
    if "/" in python:
        return str(root / python)
    found = shutil.which(python, path=environ.get("PATH"))
    if not found and python == "python":
        # Many systems have only python3.
        return shutil.which("python3", path=environ.get("PATH")) or sys.executable
    return found or python


class WorkerProcess(Resident):
    """One `worker_main.py`, which takes a request at a time. `limit` is that of a reply."""

    def __init__(self, limit: int) -> None:
        super().__init__(answers=True, limit=limit)
        self._news = asyncio.Event()
        self._forks = False

    async def launch(self, python: str, root: Path, env: Mapping[str, str]) -> None:
        """Raises RunnerError."""
        await self.start([python, str(_MAIN)], root, env)

    async def ask(self, request: Mapping[str, Any]) -> dict[str, Any] | None:
        """Its reply, or None if it gave out."""
        assert self._transport
        self.forget_output()
        pipe = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        pipe.write(json.dumps(request).encode() + b"\n")
        while b"\n" not in self.stdout and self.is_up:
            self._news.clear()
            await self._news.wait()
        line, _, self.stdout = self.stdout.partition(b"\n")
        return parse_json(line.decode()) if self.is_up and line.startswith(b"{") else None

    async def fork(self) -> None:
        """Keep the state that it has now, if a fork can do that."""
        reply = await self.ask({"job": "fork"})
        self._forks = bool(reply and reply["value"])

    async def renew(self) -> None:
        """Go back to the state that `fork` kept. If it cannot, it is no longer up."""
        forks, self._forks = self._forks, False
        if forks and self.is_up:
            with suppress(TimeoutError):
                # A thread that the trial left may keep it from answering.
                await asyncio.wait_for(self.fork(), _RENEWAL_SECONDS)
        if not self._forks:
            self.give_up()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        super().pipe_data_received(fd, data)
        self._news.set()

    def process_exited(self) -> None:
        super().process_exited()
        self._news.set()


class Workers:
    """A pool that grows to the number of calls in flight. Close it with `aclose`.

    A function that cannot be loaded, hangs or takes its process down raises RunnerError.
    """

    def __init__(self, python: str, root: Path, env: Mapping[str, str]) -> None:
        self._python = find_python(python, root, env)
        self._root = root
        self._env = env
        self._idle: list[WorkerProcess] = []

    async def describe(self, file: str, name: str, *, timeout: float) -> dict[str, Any]:
        """`description`, from the docstring, and `parameters`, a JSON Schema."""
        described: dict[str, Any] = await self._ask(file, name, {"job": "describe"}, timeout)
        return described

    async def call(
        self,
        file: str,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        *,
        cwd: Path,
        timeout: float,
        env: Mapping[str, str] | None = None,
    ) -> Any:
        """The function's result, as JSON data. Raises FunctionRaised if it raises.

        `env` is set for the call, and not yet for the import.
        """
        request = {"job": "call", "arguments": json.dumps([args, kwargs]), "workspace": str(cwd)}
        return await self._ask(file, name, {**request, "env": env or {}}, timeout)

    @property
    def is_up(self) -> bool:
        return any(each.is_up for each in self._idle)

    async def fork(self) -> None:
        for each in self._idle:
            await each.fork()

    async def renew(self) -> None:
        for each in self._idle:
            await each.renew()

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().stop()

    async def _ask(self, file: str, name: str, request: dict[str, Any], timeout: float) -> Any:
        label, reply = f"{file}:{name}", None
        is_new = not self._idle
        worker = WorkerProcess(REPLY_LIMIT) if is_new else self._idle.pop()
        try:
            if is_new:
                await worker.launch(self._python, self._root, self._env)
            async with asyncio.timeout(timeout):
                reply = await worker.ask(request | {"file": file, "name": name})
        except TimeoutError:
            raise RunnerError(f"{label} did not return within {timeout:g} s") from None
        finally:
            if reply is None:
                await worker.stop()
        if worker.flooded:
            raise RunnerError(f"{label} returned more than {REPLY_LIMIT // MEGABYTE} MB")
        if reply is None:
            raise RunnerError(f"{self._python} ended while it ran {label}")
        self._idle.append(worker)
        if "unusable" in reply:
            raise RunnerError(f"{label} {reply['unusable']}")
        if "raised" in reply:
            raised = without_url_passwords(f"{reply['raised']}: {reply['message']}")
            if reply["loaded"] and request["job"] == "call":
                raise FunctionRaised(raised)
            raise RunnerError(f"{label} cannot be loaded: {raised}")
        return reply["value"]
