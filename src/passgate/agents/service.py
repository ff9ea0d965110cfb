"""An agent that is an HTTP service: one that passgate starts, or one that is already running."""

import asyncio
import secrets
import socket
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urljoin

import httpx

from passgate.agents.contract import Assignment
from passgate.agents.posting import answer_in, request_for
from passgate.agents.program import Launch, Program, filled
from passgate.blame.trials import Ending, with_output
from passgate.errors import AgentFailure, RunnerError
from passgate.host.deadline import Deadline
from passgate.host.files import MEGABYTE
from passgate.host.process import OUTPUT_LIMIT, Finished, Resident, tail
from passgate.models.connections import Connections
from passgate.suite.suite import Project

SHUTDOWN_SECONDS = 3
"""Between SIGTERM and SIGKILL."""
_PORTS = range(20_000, 32_768)
"""Below those that the system hands out, so that none is taken while the service starts."""
_POLL_SECONDS = 0.02
_DYING_SECONDS = 0.5
_reserved: set[int] = set()


class RunningService(Program):
    def __init__(self, project: Project, launch: Launch) -> None:
        self._config = project.config.agent
        self._launch = launch
        self._url = filled(self._config.url or "", launch.values)
        address = httpx.URL(self._url)
        is_local = address.host in ("127.0.0.1", "localhost", "::1", "0.0.0.0")
        self._connections = Connections(address, None, direct=is_local)

    @property
    def is_warm(self) -> bool:
        return True

    async def start(self, deadline: Deadline) -> Ending | None:
        return None

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending:
        try:
            async with deadline.running():
                response, text = await self._post(assignment)
            if response.is_success:
                return Ending(answer_in(response, text, self._config.answer).strip())
        except TimeoutError:
            return await self._hung(deadline)
        except httpx.HTTPError as error:
            return await self._hung_up(str(error) or type(error).__name__)
        except AgentFailure as failure:
            return Ending(trouble=str(failure))
        moved = response.headers.get("location")
        return await self._refused(response.status_code, f"see {moved}" if moved else text)

    async def renew(self) -> None:
        """It is not passgate's to restart."""

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def _post(self, assignment: Assignment) -> tuple[httpx.Response, str]:
        content = bytearray()
        request = request_for(self._config, self._url, assignment, self._launch.env)
        async with self._connections.send(request) as response:
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > OUTPUT_LIMIT:
                    raise AgentFailure(f"the reply is longer than {OUTPUT_LIMIT // MEGABYTE} MB")
        return response, content.decode(response.encoding or "utf-8", errors="replace")

    async def _hung(self, deadline: Deadline) -> Ending:
        return Ending.timeout(deadline.seconds)

    async def _hung_up(self, cause: str) -> Ending:
        raise RunnerError(f"the connection to the service failed: {cause}")

    async def _refused(self, status: int, text: str) -> Ending:
        ending = Ending.crash(f"the service answered {status}", text)
        return replace(ending, remote_status=status)


class StartedService(RunningService):
    def __init__(self, project: Project, launch: Launch) -> None:
        self._port = _reserve_port()
        port = str(self._port)
        env, values = {"PORT": port, **launch.env}, {**launch.values, "port": port}
        super().__init__(project, replace(launch, env=env, values=values))
        self._project = project
        self._process = Resident(answers=False)

    @property
    def is_warm(self) -> bool:
        return self._process.is_up

    async def start(self, deadline: Deadline) -> Ending | None:
        words = [filled(word, self._launch.values) for word in self._config.start or ()]
        env = {
            name: value.replace("{port}", str(self._port))
            for name, value in self._launch.env.items()
        }
        await self._process.start(self._project.argv(words), self._project.root, env)
        with suppress(TimeoutError):
            async with deadline.running():
                while self._process.is_up:
                    if await self._is_ready():
                        return None
                    await asyncio.sleep(_POLL_SECONDS)
        finished = await self._given_up(timed_out=self._process.is_up)
        return Ending.of("the start of the service", finished, deadline.seconds)

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending:
        self._process.forget_output()
        return await super().run(assignment, deadline)

    async def renew(self) -> None:
        self._process.give_up()

    async def aclose(self) -> None:
        await self._process.stop(grace=SHUTDOWN_SECONDS)
        await super().aclose()
        _reserved.discard(self._port)

    async def _is_ready(self) -> bool:
        address = httpx.URL(self._url)
        with suppress(OSError, httpx.HTTPError):
            if not self._config.ready:
                _, writer = await asyncio.open_connection(address.host, self._port)
                writer.close()
                return True
            probe = httpx.Request("GET", urljoin(self._url, self._config.ready))
            async with self._connections.send(probe) as response:
                return not response.is_error
        return False

    async def _given_up(self, *, timed_out: bool = False) -> Finished:
        """One that still runs is left to `aclose`, so that its shutdown is no part of the trial."""
        if self._process.is_up:
            return self._process.give_up(timed_out=timed_out)
        return await self._process.stop(grace=SHUTDOWN_SECONDS)

    async def _hung(self, deadline: Deadline) -> Ending:
        return Ending.of("the agent", await self._given_up(timed_out=True), deadline.seconds)

    async def _hung_up(self, cause: str) -> Ending:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.exited.wait(), _DYING_SECONDS)
        died = not self._process.is_up
        finished = await self._given_up()
        if died:
            return Ending.of("the service", finished, 0)
        return Ending.crash(f"the service closed the connection ({cause})", finished.stderr)

    async def _refused(self, status: int, text: str) -> Ending:
        # Servers write the cause to their log only after they have answered.
        size = -1
        for _ in range(round(_DYING_SECONDS / _POLL_SECONDS / 2)):
            if size == len(self._process.stderr):
                break
            size = len(self._process.stderr)
            await asyncio.sleep(2 * _POLL_SECONDS)
        output = self._process.stderr.decode(errors="replace")
        what = with_output(f"the service answered {status}", tail(text, 200))
        what += f"; its last output: {tail(output)}" if output.strip() else ""
        return Ending(trouble=what, output=f"{output}\n{text}", crashed=True)


def _reserve_port() -> int:
    for _ in range(100):
        port = secrets.choice(_PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("", port))
            if port not in _reserved:
                _reserved.add(port)
                return port
    raise RunnerError("there is no free port for the service")
