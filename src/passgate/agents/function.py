"""An agent that is a Python function, which a worker imports once for many trials."""

from dataclasses import replace
from typing import Any

from passgate.agents.contract import Assignment
from passgate.agents.program import Launch, Program
from passgate.blame.trials import Ending
from passgate.errors import RunnerError
from passgate.host.deadline import Deadline
from passgate.host.process import OUTPUT_LIMIT
from passgate.host.workers import WorkerProcess
from passgate.suite.strict import Function
from passgate.suite.suite import Project


class FunctionProgram(Program):
    def __init__(self, project: Project, launch: Launch) -> None:
        self._project = project
        self._function = Function.parse(str(project.config.agent.function))
        self._launch = launch
        self._process = WorkerProcess(OUTPUT_LIMIT)

    @property
    def is_warm(self) -> bool:
        return self._process.is_up

    async def start(self, deadline: Deadline) -> Ending | None:
        (python,) = self._project.argv(["python"])
        await self._process.launch(python, self._project.root, self._launch.env)
        ending = await self._ask(f"the import of {self._function.file}", {"job": "vet"}, deadline)
        if not (ending.trouble or self._project.config.agent.state == "shared"):
            await self._process.fork()
        return ending if ending.trouble else None

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending:
        request = {"job": "answer", "messages": assignment.messages, "needs": _needs(assignment)}
        return await self._ask("the agent", assignment.values | request, deadline)

    async def renew(self) -> None:
        await self._process.renew()

    async def aclose(self) -> None:
        await self._process.stop()

    async def _ask(self, who: str, request: dict[str, Any], deadline: Deadline) -> Ending:
        file, name = self._function
        try:
            async with deadline.running():
                reply = await self._process.ask(request | {"file": file, "name": name})
        except TimeoutError:
            return Ending.of(who, await self._process.stop(timed_out=True), deadline.seconds)
        if reply is None:
            return Ending.of(who, await self._process.stop(), deadline.seconds)
        if "unusable" in reply:
            raise RunnerError(f"{file}:{name} {reply['unusable']}")
        if "raised" in reply:
            output = self._process.stderr.decode(errors="replace") + reply["traceback"]
            crash = Ending.crash(
                f"{who} raised {reply['raised']}", reply["message"] + reply["where"]
            )
            return replace(crash, output=output)
        return Ending(reply["value"].strip())


def _needs(assignment: Assignment) -> list[str]:
    """The parameters of which the function must take one, or it could not follow the talk."""
    if assignment.turn > 1:
        return []
    if assignment.earlier:
        return ["messages"]
    return ["messages", "session"] if assignment.user else []
