"""The tools of the builtin agent, passgate's and the user's, as the model meets them."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.agents.contract import Assignment
from passgate.agents.environment import at_home
from passgate.agents.tools import TOOLS, Bench, ToolError
from passgate.errors import GraderError, RunnerError
from passgate.host.deadline import Deadline
from passgate.host.json_text import as_text
from passgate.host.shell import Shell
from passgate.host.workers import FunctionRaised, Workers
from passgate.models.wire import Call, Result, ToolSpec, as_value, parse
from passgate.suite.agent_config import tool_name
from passgate.suite.strict import Function
from passgate.suite.suite import Project

_LOAD_SECONDS = 60


class Toolbox:
    """A Python tool that hangs, dies or cannot be loaded raises GraderError."""

    def __init__(self, project: Project, environment: Mapping[str, str]) -> None:
        self._entries = {tool_name(entry): entry for entry in project.config.agent.tools}
        self._environment = environment
        # Any worker may get a trial's next call, so they all have one home.
        self._home = TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True)
        theirs = at_home(project, environment, Path(self._home.name))
        self._workers = Workers(project.config.python, project.root, theirs)
        self._specs = {entry: TOOLS[entry].spec() for entry in TOOLS}
        self._loading = asyncio.Lock()
        self._benches: dict[str, Bench] = {}
        """Those of the trials in flight, by session."""

    async def end_trial(self, assignment: Assignment) -> None:
        """Ends what its shell left running, before the checks and their hidden tests come."""
        if bench := self._benches.pop(assignment.session, None):
            await bench.shell.aclose()

    async def aclose(self) -> None:
        with self._home:
            await self._workers.aclose()

    async def specs(self, names: Sequence[str] | None) -> list[ToolSpec]:
        entries = self._offered(names).values()
        for entry in entries:
            if entry not in self._specs:
                await self._load(entry)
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

    async def _load(self, entry: str) -> None:
        async with self._loading:
            if entry not in self._specs:
                file, name = Function.parse(entry)
                try:
                    described = await self._workers.describe(file, name, timeout=_LOAD_SECONDS)
                except RunnerError as error:
                    raise GraderError(f"a Python tool failed: {error}") from error
                self._specs[entry] = ToolSpec(name, **described)

    async def _run(self, call: Call, assignment: Assignment, deadline: Deadline) -> Any:
        offered = self._offered(assignment.tools)
        if call.name not in offered:
            names = ", ".join(offered) or "none"
            raise ToolError(f"there is no tool {call.name!r}; the tools are: {names}")
        if not isinstance(call.args, dict):
            raise ToolError("the arguments are not a JSON object")
        entry = offered[call.name]
        if entry in TOOLS:
            if assignment.session not in self._benches:
                room = assignment.room
                bench = Bench(assignment.workspace, room, Shell(room, self._environment))
                self._benches[assignment.session] = bench
            return await TOOLS[entry].run(self._benches[assignment.session], call.args)
        file, name = Function.parse(entry)
        try:
            with deadline.paused():
                return await self._workers.call(
                    file, name, (), call.args, cwd=assignment.workspace, timeout=assignment.timeout
                )
        except RunnerError as error:
            raise GraderError(f"a Python tool failed: {error}") from error
