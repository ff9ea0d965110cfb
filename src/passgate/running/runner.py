"""One trial from start to end: workspace, agent, grade."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passgate.agents import Agent, Assignment, Attempt, open_agent
from passgate.agents.contract import Keeper
from passgate.agents.users import ModelUser, ScriptedUser
from passgate.errors import RunnerError
from passgate.grading import Grader, open_grader, over_budget
from passgate.grading.check import Spent, needs_workspace
from passgate.host.keys import guarding
from passgate.models.matching import Difference
from passgate.models.places import Places
from passgate.models.recorded_asker import JUDGE, USER, RecordedAsker
from passgate.records import (
    ErrorKind,
    Evidence,
    Exchange,
    Recording,
    Source,
    Status,
    Trial,
    TrialError,
    Usage,
)
from passgate.running.agent_code import agent_code
from passgate.running.caching import Answers
from passgate.running.scrubbing import scrub, scrub_text, secrets_of
from passgate.running.traffic import recording_of, reuse_of
from passgate.running.workspace import Workspace, open_workspace
from passgate.suite.endpoints import endpoint
from passgate.suite.own_files import Watch
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import Task

if TYPE_CHECKING:
    from passgate.models.asking import Asker

_MOST_IGNORED = 10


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
    owner: Project
    """The agent's, which may be another commit's."""
    code: Mapping[Path, Path]
    """What its sandbox shows of that."""
    watch: Watch
    records: bool
    user: "Asker | None"
    answers: Answers = field(default_factory=Answers)

    async def attempt(
        self,
        task: Task,
        number: int,
        recording: Recording | None = None,
        keeper: Keeper | None = None,
    ) -> TrialResult:
        """Never raises for what goes wrong in the trial: that is in its status."""
        attempt, user, judge, seconds = Attempt(Evidence()), None, None, None
        try:
            async with open_workspace(self.project, task, self.owner) as workspace:
                started = time.monotonic()
                assignment = self._assignment(task, workspace, recording, keeper)
                assignment, user = self._with_user(task, assignment)
                attempt = self.answers.unless_cached(task.id, await self.agent.attempt(assignment))
                if user and user.miss and self.source is Source.REPLAY:
                    attempt = replace(attempt, difference=user.miss, shortfall=None)
                own = max(time.monotonic() - started - attempt.waited, 0)
                seconds = round(own + attempt.skipped, 3)
                judge = self._judge(task, assignment, attempt, user)
                fields = await self._grade(task, attempt, workspace, seconds, judge)
        except RunnerError as error:
            fields = _errored(TrialError(kind=ErrorKind.RUNNER, message=str(error)))
        if name := self.watch.changed(task):
            changed = TrialError(kind=ErrorKind.RUNNER, message=suite_changed(name), fatal=True)
            fields = _errored(changed) | {"usage": attempt.usage}
        reuse = recording and reuse_of(recording, attempt, user, judge)
        trial = Trial(
            task=task.id,
            trial=number,
            duration=seconds,
            recorded=self.records,
            reuse=reuse,
            user_usage=Usage.total([*user.saved, *user.paid] if user else ()),
            **fields,
        )
        self.answers.add(trial)
        return TrialResult(
            scrub(trial, self.secrets),
            recording_of(trial, attempt, user, judge, recording, self.secrets)
            if self.records
            else None,
            attempt.difference and scrub_text(attempt.difference, self.secrets),
            attempt.shortfall and scrub_text(attempt.shortfall, self.secrets),
            attempt.differences,
        )

    def _with_user(
        self, task: Task, assignment: Assignment
    ) -> tuple[Assignment, RecordedAsker | None]:
        if not task.user:
            return replace(assignment, user=ScriptedUser(task.turns) if task.turns else None), None
        if self.source is Source.SCRIPTED:
            lines = [step.user for step in task.script if step.user]
            return replace(assignment, user=ScriptedUser(lines[: task.most_turns - 1])), None
        recorded = assignment.recording.spoken if assignment.recording else ()
        asker = self._asker(USER, self.user, recorded, assignment)
        return replace(assignment, user=ModelUser(task.user, asker)), asker

    def _asker(
        self, role: str, live: "Asker | None", recorded: Sequence[Exchange], assignment: Assignment
    ) -> RecordedAsker:
        places = Places(assignment.workspace, self.owner.root, assignment.session)
        if keeper := assignment.keeper:
            return RecordedAsker(role, live, recorded, places, keeper.earlier, keeper.add)
        return RecordedAsker(role, live, recorded, places)

    def _judge(
        self, task: Task, assignment: Assignment, attempt: Attempt, user: RecordedAsker | None
    ) -> RecordedAsker | None:
        """None leaves it to the grader, which asks the live judge if it has one."""
        recording, live = assignment.recording, self.grader.asker
        follows = bool(attempt.reuse and not attempt.reuse.live_from and not (user and user.miss))
        if self.source is Source.REPLAY:
            # A proof asks the judge live, and format 1 kept nothing of it.
            wanted = bool(follows and not live and recording and recording.trial is not None)
        else:
            wanted = bool(live and (self.records or recording or assignment.keeper))
        if not (wanted and task.uses_judge):
            return None
        recorded = recording.judged if recording and follows else ()
        return self._asker(JUDGE, live, recorded, assignment)

    def _assignment(
        self, task: Task, workspace: Workspace, recording: Recording | None, keeper: Keeper | None
    ) -> Assignment:
        return Assignment(
            prompt=task.prompt,
            earlier=[each.model_dump() for each in task.history],
            folder=workspace,
            timeout=self.owner.config.run.timeout,
            given_room=self.owner.room(workspace.path, workspace.home, self.code)
            if workspace.home
            else None,
            home=workspace.home,
            tools=task.tools,
            script=task.script if self.source is Source.SCRIPTED else (),
            recording=recording,
            keeper=keeper,
        )

    async def _grade(
        self,
        task: Task,
        attempt: Attempt,
        workspace: Workspace,
        seconds: float,
        judge: RecordedAsker | None,
    ) -> dict[str, Any]:
        files = await workspace.changes()
        changed = {"files": files, "originals": await workspace.originals(files)}
        ignored = {"ignored": sorted(workspace.ignored)[:_MOST_IGNORED]}
        evidence = attempt.evidence.model_copy(update=changed | ignored)
        spent = {
            "evidence": evidence,
            "usage": attempt.usage,
            "models": attempt.models,
            "unserved": attempt.unserved,
            "uncalled": attempt.uncalled,
        }
        if attempt.error:
            return _errored(attempt.error) | spent
        # An agent that gave out is still graded: it may have broken a constraint on the way.
        folder = workspace.path if needs_workspace(task) else None
        usage = (
            attempt.reuse.saved if attempt.reuse and self.source is Source.REPLAY else attempt.usage
        )
        grade = await self.grader.grade(
            task,
            evidence,
            folder,
            judge=not attempt.failure,
            asker=judge,
            spent=Spent(usage, seconds),
        )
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


def suite_changed(name: str) -> str:
    return (
        f"{name} changed while the trials ran. If the agent did that, restore the file and set "
        "`sandbox: true`"
    )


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
    suite = suite.run_from(source)
    agent = agent.run_from(source) if agent else suite.project
    paid_for = suite.tasks.values() if proof or source is Source.LIVE else ()
    agent.require_sandbox()
    secrets = secrets_of(suite, agent)
    with guarding(secrets):
        async with (
            open_agent(agent, source, record=record, services=proof) as opened,
            open_grader(suite.project, paid_for) as grader,
            AsyncExitStack() as stack,
        ):
            user = None
            if source is Source.LIVE and any(task.user for task in suite.tasks.values()):
                from passgate.models.asking import open_asker

                address = endpoint(suite.config.user, suite.project.environ, "user")
                user = await stack.enter_async_context(
                    open_asker(address, suite.config.run.concurrency)
                )
            with agent_code(agent) as code:
                records = record and agent.has_model
                yield Runner(
                    suite.project,
                    source,
                    opened,
                    grader,
                    secrets,
                    agent,
                    code,
                    Watch(suite),
                    records,
                    user,
                )
