"""Call the user's Python functions in reused processes, under the user's interpreter."""

import asyncio
import json
import shutil
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from passgate.errors import PassgateError, RunnerError
from passgate.host import reaper
from passgate.host.cancelling import uninterrupted
from passgate.host.files import MEGABYTE
from passgate.host.keys import without_url_passwords

REPLY_LIMIT = 4 * MEGABYTE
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


class Workers:
    """A pool that grows to the number of calls in flight. Close it with `aclose`.

    A function that cannot be loaded, hangs or takes its process down raises RunnerError.
    """

    def __init__(self, python: str, root: Path, env: Mapping[str, str]) -> None:
        self._python = find_python(python, root, env)
        self._root = root
        self._env = env
        self._idle: list[Process] = []

    async def describe(self, file: str, name: str, *, timeout: float) -> dict[str, Any]:
        """`description`, from the docstring, and `parameters`, a JSON Schema."""
        described: dict[str, Any] = await self._ask(file, name, {}, timeout)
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
    ) -> Any:
        """The function's result, as JSON data. Raises FunctionRaised if it raises."""
        return await self._ask(
            file, name, {"args": args, "kwargs": kwargs, "cwd": str(cwd)}, timeout
        )

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _ask(self, file: str, name: str, request: dict[str, Any], timeout: float) -> Any:
        label = f"{file}:{name}"
        line = json.dumps(request | {"file": str(self._root / file), "name": name}) + "\n"
        while not self._idle:
            await uninterrupted(self._start())
        worker = self._idle.pop()
        assert worker.stdin and worker.stdout
        answer = b""
        try:
            async with asyncio.timeout(timeout):
                worker.stdin.write(line.encode())
                answer = await worker.stdout.readline()
        except TimeoutError:
            raise RunnerError(f"{label} did not return within {timeout:g} s") from None
        except ValueError:
            raise RunnerError(f"{label} returned more than {REPLY_LIMIT // MEGABYTE} MB") from None
        finally:
            if not answer.startswith(b"{"):
                await _end(worker)
        if not answer.startswith(b"{"):
            raise RunnerError(f"{self._python} ended while it ran {label}")
        self._idle.append(worker)
        reply = json.loads(answer)
        if "unusable" in reply:
            raise RunnerError(f"{label} cannot be loaded: {reply['unusable']}")
        if "raised" in reply:
            raise FunctionRaised(without_url_passwords(reply["raised"]))
        return reply["value"]

    async def _start(self) -> None:
        try:
            worker = await asyncio.create_subprocess_exec(
                self._python,
                _MAIN,
                cwd=self._root,
                env=self._env,
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                limit=REPLY_LIMIT,
                start_new_session=True,
            )
        except OSError as error:
            raise RunnerError(f"cannot start {self._python}: {error.strerror}") from error
        reaper.watch(worker.pid)
        self._idle.append(worker)


async def _end(worker: Process) -> None:
    reaper.end(worker.pid)
    assert worker.stdin
    worker.stdin.close()
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            await worker.communicate()
