"""The user's own agent: a command, alone or behind the gateway."""

import asyncio
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from passgate.agents import reported
from passgate.agents.contract import Assignment, Attempt
from passgate.agents.environment import gateway_variables
from passgate.agents.trial_model import ModelSource, TrialModel, excused
from passgate.errors import AgentFailure, RunnerError
from passgate.host.deadline import Deadline
from passgate.host.patterns import finds
from passgate.host.process import Finished, run_process
from passgate.models.ledger import Ledger
from passgate.records import ErrorKind, Evidence, Message, Role, ToolCall, TrialError
from passgate.suite.config import Api
from passgate.suite.suite import Project

if TYPE_CHECKING:
    from passgate.models.gateway import Gateway

NOT_MY_FAULT = 75
_PLACEHOLDER = re.compile(r"\{(root|workspace|prompt|base_url)\}")
_LAST_WORDS_SECONDS = 5
_NEVER_CALLED = (
    "never called the gateway, so it is probably talking to someone else; "
    "it must take its address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or {base_url}"
)


@dataclass
class ProcessResult:
    """What the command's own process showed."""

    response: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    failure: str | None = None
    error: str | None = None
    crashed: bool = False
    timed_out: bool = False

    def attempt(self, prompt: str, ledger: Ledger) -> Attempt:
        seen, transcript = ledger.evidence()
        calls, others = reported.merge(seen, self.calls)
        transcript = transcript or [Message(role=Role.USER, text=prompt)]
        transcript += reported.transcribe(others)
        last = transcript[-1]
        if self.response and (last.role, last.text.strip()) != (Role.ASSISTANT, self.response):
            transcript.append(Message(role=Role.ASSISTANT, text=self.response))
        evidence = Evidence(response=self.response, tools=calls + others, transcript=transcript)
        attempt = Attempt(evidence, failure=self.failure, crashed=self.crashed)
        return _runner_error(attempt, self.error) if self.error else attempt


class CommandAgent:
    """Sees no model traffic, so its usage is unknown."""

    def __init__(self, project: Project, environment: dict[str, str]) -> None:
        self.environment = environment
        self._root = project.root
        self._command = project.config.agent.command or []
        self._error_patterns = project.config.agent.error_patterns

    async def attempt(self, assignment: Assignment) -> Attempt:
        result = await self.run(assignment, Deadline(assignment.timeout), {}, "")
        return result.attempt(assignment.prompt, Ledger())

    async def run(
        self, assignment: Assignment, deadline: Deadline, variables: Mapping[str, str], url: str
    ) -> ProcessResult:
        values = {
            "root": str(self._root),
            "workspace": str(assignment.workspace),
            "prompt": assignment.prompt,
            "base_url": url,
        }
        argv = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self._command]
        try:
            with TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True) as folder:
                file = Path(folder, "evidence.jsonl")
                file.touch()
                env = {**self.environment, **variables, reported.VARIABLE: str(file)}
                finished = await run_process(
                    argv,
                    cwd=assignment.workspace,
                    env=env,
                    deadline=deadline,
                    stdin=values["prompt"],
                )
                return _with_reported(self._result(finished, assignment), file)
        except RunnerError as error:
            return ProcessResult(error=f"{error}{self._hint(assignment)}")
        except OSError as error:
            return ProcessResult(
                error=f"cannot make the file for {reported.VARIABLE}: {error.strerror}"
            )

    def _result(self, finished: Finished, assignment: Assignment) -> ProcessResult:
        result = ProcessResult(finished.stdout.strip(), timed_out=finished.timed_out)
        if finished.ok:
            return result
        account = f"the agent {finished.ending()}"
        if finished.timed_out:
            account += f" after {assignment.timeout:g} s"
        elif not finished.flooded:
            result.crashed = True
            account += f": {finished.last_words()}" if finished.last_words() else ""
            account += self._hint(assignment)
        excusable = any(finds(pattern, finished.stderr) for pattern in self._error_patterns)
        if finished.code == NOT_MY_FAULT or excusable:
            result.error = account
        else:
            result.failure = account
        return result

    def _hint(self, assignment: Assignment) -> str:
        """For the commonest first mistake: a script's path that starts at the project."""
        for word in self._command:
            # Unlike Path's methods, these do not raise for a word too long to be a name.
            in_root = os.path.isfile(self._root / word)  # noqa: PTH113
            if in_root and not os.path.lexists(assignment.workspace / word):
                return f" (it starts in the workspace, so write {{root}}/{Path(word)})"
        return ""


class GatewayAgent:
    def __init__(self, command: CommandAgent, models: ModelSource, gateway: "Gateway") -> None:
        self._command = command
        self._models = models
        self._gateway = gateway

    async def attempt(self, assignment: Assignment) -> Attempt:
        model = self._models.connect(assignment)
        async with self._gateway.admit(model.session) as key:
            result = await self._run(assignment, model, key)
        session = model.session
        attempt = result.attempt(assignment.prompt, session.ledger)
        if attempt.crashed and session.unknown_path:
            cause = f"the gateway does not serve {session.unknown_path}"
            attempt = _runner_error(attempt, f"{cause}, and {attempt.failure}")
        elif not session.called and attempt.failure:
            attempt = replace(attempt, failure=f"{attempt.failure} (it never called the gateway)")
        elif not session.called and not attempt.error:
            attempt = _runner_error(attempt, f"the agent {_NEVER_CALLED}")
        return model.settle(attempt, timed_out=result.timed_out)

    async def _run(self, assignment: Assignment, model: TrialModel, key: str) -> ProcessResult:
        variables = gateway_variables(self._gateway.url, key, self._command.environment)
        anthropic = model.format.API is Api.ANTHROPIC
        url = variables["ANTHROPIC_BASE_URL" if anthropic else "OPENAI_BASE_URL"]
        clock = asyncio.get_running_loop()
        try:
            # An agent that keeps retrying a lost cause need not use up its whole time limit.
            async with asyncio.timeout(None) as cutoff:
                model.session.on_lost = lambda: cutoff.reschedule(
                    clock.time() + _LAST_WORDS_SECONDS
                )
                return await self._command.run(assignment, model.deadline, variables, url)
        except TimeoutError:
            return ProcessResult(failure="the agent went on after its request was refused")
        finally:
            model.session.on_lost = None


def _with_reported(result: ProcessResult, file: Path) -> ProcessResult:
    try:
        for call in reported.read_reported(file):
            result.calls.append(call)
    except AgentFailure as failure:
        result.failure = result.failure or str(failure)
    return result


def _runner_error(attempt: Attempt, message: str) -> Attempt:
    return excused(attempt, TrialError(kind=ErrorKind.RUNNER, message=message))
