"""One trial from start to end: workspace, agent, grade."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from passgate.agents import Agent, Assignment, Attempt, open_agent
from passgate.errors import RunnerError
from passgate.grading import Grader, open_grader, over_budget
from passgate.grading.check import needs_workspace
from passgate.host.keys import guarding
from passgate.models.matching import Difference
from passgate.records import ErrorKind, Recording, Source, Status, Trial, TrialError, Usage
from passgate.running.scrubbing import scrub, scrub_text, secrets_of
from passgate.running.workspace import Workspace, open_workspace
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import Task


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    recording: Recording | None = None
    difference: str | None = None
    """In a replay: where the agent first left the recording."""
    shortfall: str | None = None
    """In a replay: what the agent left unsent, though all that it sent matched."""
    differences: Sequence[Difference] = ()
    """All that differs in that first request. It is not scrubbed."""


@dataclass(frozen=True)
class Runner:
    project: Project
    source: Source
    agent: Agent
    grader: Grader
    secrets: Sequence[str]
    timeout: float
    """The agent's own, where it is another project's."""

    async def attempt(
        self, task: Task, number: int, recording: Recording | None = None
    ) -> TrialResult:
        """Never raises for what goes wrong in the trial: that is in its status."""
        try:
            async with open_workspace(self.project, task) as workspace:
                started = time.monotonic()
                attempt = await self.agent.attempt(self._assignment(task, workspace, recording))
                seconds = round(time.monotonic() - started - attempt.waited, 3)
                fields = await self._grade(task, attempt, workspace, seconds)
        except RunnerError as error:
            fields = _errored(TrialError(kind=ErrorKind.RUNNER, message=str(error)))
            return TrialResult(scrub(Trial(task=task.id, trial=number, **fields), self.secrets))
        trial = Trial(task=task.id, trial=number, duration=seconds, **fields)
        recorded = Recording(task=task.id, status=trial.status, exchanges=attempt.exchanges)
        return TrialResult(
            scrub(trial, self.secrets),
            scrub(recorded, self.secrets) if attempt.exchanges else None,
            attempt.difference and scrub_text(attempt.difference, self.secrets),
            attempt.shortfall and scrub_text(attempt.shortfall, self.secrets),
            attempt.differences,
        )

    def _assignment(
        self, task: Task, workspace: Workspace, recording: Recording | None
    ) -> Assignment:
        return Assignment(
            prompt=task.prompt,
            folder=workspace,
            timeout=self.timeout,
            tools=task.tools,
            script=task.script if self.source is Source.SCRIPTED else (),
            recording=recording,
        )

    async def _grade(
        self, task: Task, attempt: Attempt, workspace: Workspace, seconds: float
    ) -> dict[str, Any]:
        evidence = attempt.evidence.model_copy(update={"files": await workspace.changes()})
        spent = {
            "evidence": evidence,
            "usage": attempt.usage,
            "models": attempt.models,
            "unserved": attempt.unserved,
        }
        if attempt.error:
            return _errored(attempt.error) | spent
        # An agent that gave out is still graded: it may have broken a constraint on the way.
        folder = workspace.path if needs_workspace(task) else None
        grade = await self.grader.grade(task, evidence, folder, judge=not attempt.failure)
        fields: dict[str, Any] = grade.fields() | spent
        fields["over_budget"] = over_budget(task, evidence, attempt.usage, seconds)
        if attempt.failure:
            fields["status"] = Status.FAIL
            fields["reasons"] = [attempt.failure, *fields["reasons"]]
            fields["agent_failure"] = attempt.failure
            fields["crashed"] = attempt.crashed
            # A grader's error changes nothing now, unless it is one that must stop the run.
            fields["error"] = fields["error"] if fields["error"] and fields["error"].fatal else None
        return fields


def _errored(error: TrialError) -> dict[str, Any]:
    return {"status": Status.ERROR, "error": error, "reasons": [error.message], "usage": Usage()}


@asynccontextmanager
async def open_runner(
    suite: Suite,
    source: Source,
    *,
    agent: Project | None = None,
    record: bool = False,
    proof: bool = False,
) -> AsyncIterator[Runner]:
    """`agent` puts another project's agent to this suite's tasks and graders.

    For a `proof`, a replay asks the judge and calls services, as a live run does.

    Raises UsageError, before anything is spent, if a live run lacks a key or a model.
    """
    agent = agent or suite.project
    judge = proof or source is Source.LIVE
    judged = judge and any(task.uses_judge for task in suite.tasks.values())
    secrets = secrets_of(suite.project, agent)
    with guarding(secrets):
        async with (
            open_agent(agent, source, record=record, services=proof) as opened,
            open_grader(suite.project, judge=judged) as grader,
        ):
            yield Runner(suite.project, source, opened, grader, secrets, agent.config.run.timeout)
