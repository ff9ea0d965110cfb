"""An agent that is a Python function, kept warm in a worker."""

import json
from dataclasses import replace
from pathlib import Path

from passgate.agents.contract import Assignment
from passgate.agents.program import Ending, Launch, Program
from passgate.errors import RunnerError
from passgate.host.deadline import Deadline
from passgate.host.resident import Resident
from passgate.models.wire import parse
from passgate.suite.strict import Function
from passgate.suite.suite import Project

_MAIN = Path(__file__).with_name("function_main.py")


class Worker(Program):
    def __init__(self, project: Project, launch: Launch) -> None:
        self._project = project
        self._function = str(project.config.agent.function)
        self._launch = launch
        self._process = Resident(answers=True)

    @property
    def is_warm(self) -> bool:
        return self._process.is_up

    async def start(self, deadline: Deadline) -> Ending | None:
        root, function = self._project.root, Function.parse(self._function)
        argv = [
            *self._project.argv(["python"]),
            str(_MAIN),
            str(root / function.file),
            function.name,
        ]
        await self._process.start(argv, root, self._launch.env)
        ending = await self._reply(f"the import of {function.file}", deadline)
        return ending if ending.trouble else None

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending:
        self._process.forget_output()
        request = {"messages": assignment.messages, "needs": _needs(assignment)}
        self._process.tell(json.dumps(assignment.values | request))
        return await self._reply("the agent", deadline)

    async def aclose(self) -> None:
        await self._process.stop()

    async def _reply(self, who: str, deadline: Deadline) -> Ending:
        try:
            async with deadline.running():
                line = await self._process.hear()
        except TimeoutError:
            return Ending.of(who, await self._process.stop(timed_out=True), deadline.seconds)
        if line is None:
            return Ending.of(who, await self._process.stop(), deadline.seconds)
        reply = parse(line)
        if "unusable" in reply:
            raise RunnerError(f"{self._function} {reply['unusable']}")
        if "raised" in reply:
            output = self._process.stderr.decode(errors="replace") + reply["traceback"]
            return replace(
                Ending.crash(f"{who} raised {reply['kind']}", reply["raised"]), output=output
            )
        return Ending(reply["answer"].strip())


def _needs(assignment: Assignment) -> list[str]:
    """The parameters of which the function must take one, or it could not follow the talk."""
    if assignment.turn > 1:
        return []
    if assignment.earlier:
        return ["messages"]
    return ["messages", "session"] if assignment.user else []
