"""The tools of the builtin agent, passgate's and the user's, as the model meets them."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.agents.contract import Assignment
from passgate.agents.environment import agent_environment, at_home
from passgate.agents.tools import TOOLS, ToolContext, ToolError
from passgate.errors import GraderError, RunnerError
from passgate.host.deadline import Deadline
from passgate.host.json_text import as_text
from passgate.host.shell import Shell
from passgate.host.stamps import Stamps, stamps
from passgate.host.workers import FunctionRaised, Workers
from passgate.models.wire import Call, Result, ToolSpec, as_value, parse
from passgate.suite.agent_config import tool_name
from passgate.suite.strict import Function
from passgate.suite.suite import Project

_LOAD_SECONDS = 60


class _PythonTools:
    """The process that runs them for one of the trials in flight, with its home."""

    def __init__(self, project: Project, worker: int) -> None:
        self._home = TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True)
        env = at_home(project, agent_environment(project, worker), Path(self._home.name))
        self.workers = Workers(project.config.python, project.root, env)
        self.loaded = 0.0, 0.0
        self._is_fresh = project.config.agent.state == "fresh"
        self._started_with: Stamps = set()

    async def load(self, entries: Iterable[str]) -> dict[str, ToolSpec]:
        began, specs = time.time(), {}
        for entry in entries:
            file, name = Function.parse(entry)
            try:
                described = await self.workers.describe(file, name, timeout=_LOAD_SECONDS)
            except RunnerError as error:
                raise GraderError(f"a Python tool failed: {error}") from error
            specs[entry] = ToolSpec(name, **described)
        if self._is_fresh:
            await self.workers.fork()
        self.loaded = round(began, 2), round(time.time(), 2)
        self._started_with = stamps([Path(self._home.name)])
        return specs

    async def renew(self) -> bool:
        """Whether it can take another trial."""
        if self._is_fresh:
            await self.workers.renew()
        return self.workers.is_up and stamps([Path(self._home.name)]) == self._started_with

    async def aclose(self) -> None:
        with self._home:
            await self.workers.aclose()


class Toolbox:
    """A Python tool that hangs, dies or cannot be loaded raises GraderError."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._entries = {tool_name(entry): entry for entry in project.config.agent.tools}
        self._specs = {entry: TOOLS[entry].spec() for entry in TOOLS}
        self._idle: dict[int, list[_PythonTools]] = defaultdict(list)
        """By the numbers of their workers."""
        self._pythons: dict[str, _PythonTools] = {}
        self._contexts: dict[str, ToolContext] = {}
        """Both are those of the trials in flight, by session."""

    async def end_trial(self, assignment: Assignment) -> None:
        """Ends what its shell left running, before the checks and their hidden tests come."""
        if context := self._contexts.pop(assignment.session, None):
            await context.shell.aclose()
        if python := self._pythons.get(assignment.session):
            if await python.renew():
                self._idle[assignment.worker].append(python)
            else:
                await python.aclose()
            del self._pythons[assignment.session]

    async def aclose(self) -> None:
        for each in chain(self._pythons.values(), *self._idle.values()):
            await each.aclose()

    async def specs(self, assignment: Assignment) -> list[ToolSpec]:
        entries = self._offered(assignment.tools).values()
        if any(each not in self._specs for each in entries):
            # One that is warm has loaded only the tools of other tasks.
            for each in self._idle.pop(assignment.worker, ()):
                await each.aclose()
            await self._python(assignment)
        return [self._specs[entry] for entry in entries]

    async def run(self, call: Call, assignment: Assignment, deadline: Deadline) -> Result:
        try:
            value, failed = await self._run(call, assignment, deadline), False
        except (ToolError, FunctionRaised) as error:
            value, failed = f"Error: {error}", True
        value = parse(json.dumps(value))
        text = as_text(value)
        # JSON that a tool returns as text is checked as it would be on the wire.
        structured = as_value(text)
        checked = structured if isinstance(structured, dict | list) else value
        return Result(call.id, text, checked, failed)

    def _offered(self, names: Sequence[str] | None) -> dict[str, str]:
        wanted = self._entries if names is None else {tool_name(name) for name in names}
        return {name: entry for name, entry in self._entries.items() if name in wanted}

    async def _python(self, assignment: Assignment) -> _PythonTools:
        if not (python := self._pythons.get(assignment.session)):
            idle = self._idle[assignment.worker]
            python = idle.pop() if idle else _PythonTools(self._project, assignment.worker)
            self._pythons[assignment.session] = python
        if not python.workers.is_up:
            offered = self._offered(assignment.tools).values()
            self._specs |= await python.load(each for each in offered if each not in TOOLS)
        assignment.recording.renaming.loaded = python.loaded
        return python

    async def _run(self, call: Call, assignment: Assignment, deadline: Deadline) -> Any:
        offered = self._offered(assignment.tools)
        if call.name not in offered:
            names = ", ".join(offered) or "none"
            raise ToolError(f"there is no tool {call.name!r}; the tools are: {names}")
        if not isinstance(call.args, dict):
            raise ToolError("the arguments are not a JSON object")
        entry = offered[call.name]
        if entry in TOOLS:
            if assignment.session not in self._contexts:
                room = assignment.room
                env = agent_environment(self._project, assignment.worker)
                context = ToolContext(assignment.workspace, room, Shell(room, env))
                self._contexts[assignment.session] = context
            return await TOOLS[entry].run(self._contexts[assignment.session], call.args)
        file, name = Function.parse(entry)
        try:
            with deadline.paused():
                python = await self._python(assignment)
                return await python.workers.call(
                    file, name, (), call.args, cwd=assignment.workspace, timeout=assignment.timeout
                )
        except RunnerError as error:
            raise GraderError(f"a Python tool failed: {error}") from error
