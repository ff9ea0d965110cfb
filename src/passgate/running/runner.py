"""One trial from start to end: workspace, agent, grade."""

import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passgate.agents import Agent, Assignment, Attempt, open_agent
from passgate.agents.contract import User
from passgate.agents.users import ModelUser, ScriptedUser
from passgate.blame.trials import Ending, Facts, blame
from passgate.errors import RunnerError
from passgate.grading import Grader, open_grader, over_budget
from passgate.grading.check import Spent, needs_workspace
from passgate.host.keys import guarding
from passgate.recordings.in_flight import InFlight
from passgate.recordings.matching import Difference
from passgate.recordings.notation import Places
from passgate.recordings.renaming import Renaming
from passgate.recordings.trial import TrialRecording
from passgate.records import Recording, Source, Status, Trial, TrialError, Usage
from passgate.renaming.names import Names
from passgate.running.agent_code import agent_code
from passgate.running.setting_up import open_workspace
from passgate.running.wording import worded_for
from passgate.running.workspace import Workspace
from passgate.storage.scrubbing import scrub, scrub_text, secrets_of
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
    can_go_on: bool = False
    """An outage ended it, so another attempt may take up its replies."""
    volatile: Sequence[str] = ()
    """As a recording has them, with those that it learned."""
    renamed: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """An example of each kind of value that differed from the recording's, then and now."""

    @property
    def leaves(self) -> bool:
        """In a replay: whether the agent did not send just what the recording holds."""
        return bool(self.difference or self.shortfall)

    @property
    def replies(self) -> int:
        """How many it took from its recording."""
        return self.trial.reuse.replies if self.trial.reuse else 0

    @property
    def has_moved(self) -> bool:
        """In a replay: whether it had the dates of another day, or notably later times."""
        return bool(self.trial.reuse and self.trial.reuse.moved)

    @property
    def is_outdated(self) -> bool:
        """In a replay: whether a reply no longer fits the day, so that the grade says nothing."""
        return bool(self.trial.reuse and self.trial.reuse.outdated)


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
    _answers: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def note_answer(self, trial: Trial) -> None:
        """So that it is known if the agent gives it again from a cache."""
        if trial.models and trial.evidence:
            self._answers[trial.task].add(hash(trial.evidence.response))

    async def attempt(
        self,
        task: Task,
        number: int,
        source: Recording | None = None,
        in_flight: InFlight | None = None,
        kept: Sequence[Recording] = (),
        *,
        learns: bool = False,
        guesses: bool = False,
    ) -> TrialResult:
        """Never raises for what goes wrong in the trial: that is in its status.

        The flags are those of `Names` and `Renaming`.
        """
        volatile = {name for each in (source, *kept) if each for name in each.volatile or ()}
        names = Names(volatile, learns=learns, is_in_files=self.owner.is_in_files)
        recording = TrialRecording(
            source,
            in_flight,
            kept,
            offline=self.source is Source.REPLAY,
            keep=self.records,
            renaming=Renaming(names, self.owner.config.agent.set.get("TZ"), guesses=guesses),
        )
        attempt, seconds, facts = None, None, None
        try:
            task = worded_for(self.owner, task, self.project)
            async with open_workspace(self.project, task, self.owner) as workspace:
                started = time.monotonic()
                assignment = self._assignment(task, workspace, recording)
                attempt = await self.agent.attempt(assignment)
                own = max(time.monotonic() - started - attempt.waited, 0)
                seconds = round(own + attempt.skipped, 3)
                fields = await self._grade(task, assignment, attempt, workspace, seconds)
        except RunnerError as error:
            facts = Facts(Ending.by(error))
        if name := self.watch.changed(task):
            facts = Facts(Ending(), suite_change=suite_changed(name))
        if facts:
            fields = _errored(blame(facts).error) | {"usage": attempt.usage if attempt else Usage()}
        trial = Trial(
            task=task.id,
            trial=number,
            duration=seconds,
            recorded=self.records,
            reuse=recording.reuse(),
            carried=recording.carried(),
            kept=recording.is_kept,
            user_usage=recording.user_usage,
            **fields,
        )
        self.note_answer(trial)
        is_excused, miss = bool(attempt and attempt.blame.error), recording.course.miss
        difference, shortfall = recording.difference, None if is_excused else recording.shortfall
        return TrialResult(
            scrub(trial, self.secrets),
            recording.recording(trial, self.secrets) if self.records else None,
            difference and scrub_text(difference, self.secrets),
            shortfall and scrub_text(shortfall, self.secrets),
            miss.differences if miss else (),
            recording.can_go_on(trial),
            sorted(volatile),
            names.examples,
        )

    def _assignment(
        self, task: Task, workspace: Workspace, recording: TrialRecording
    ) -> Assignment:
        session = str(uuid.uuid4())
        user: User | None = ScriptedUser(task.turns) if task.turns else None
        if task.user and self.source is Source.SCRIPTED:
            user = ScriptedUser(
                [step.user for step in task.script if step.user][: task.most_turns - 1]
            )
        elif task.user:
            places = Places(workspace.path, self.owner.root, session)
            user = ModelUser(task.user, recording.user(self.user, places))
        home = workspace.home
        return Assignment(
            prompt=task.prompt,
            earlier=[each.model_dump() for each in task.history],
            folder=workspace,
            timeout=self.owner.config.run.timeout,
            given_room=self.owner.room(workspace.path, home, self.code) if home else None,
            home=home,
            tools=task.tools,
            script=task.script if self.source is Source.SCRIPTED else (),
            recording=recording,
            answers=self._answers[task.id],
            session=session,
            user=user,
            stop_after=task.stop_after,
            worker=workspace.worker,
            system=task.wording.system if task.wording else "",
        )

    async def _grade(
        self,
        task: Task,
        assignment: Assignment,
        attempt: Attempt,
        workspace: Workspace,
        seconds: float,
    ) -> dict[str, Any]:
        files = await workspace.changes()
        changed = {"files": files, "originals": await workspace.originals(files)}
        ignored = {"ignored": sorted(workspace.ignored)[:_MOST_IGNORED]}
        evidence = attempt.evidence.model_copy(update=changed | ignored)
        found, recording = attempt.blame, assignment.recording
        seen = {
            "evidence": evidence,
            "usage": attempt.usage,
            "models": attempt.models,
            "unserved": attempt.unserved,
            "agent_failure": found.failure,
            "crashed": found.crashed,
            "timed_out": found.timed_out,
            "uncalled": found.uncalled,
        }
        if found.error:
            return _errored(found.error) | seen
        places = partial(Places, workspace, self.owner.root, assignment.session)
        usage = recording.agent_saved if self.source is Source.REPLAY else attempt.usage
        # An agent that gave out is still graded: it may have broken a constraint on the way.
        grade = await self.grader.grade(
            task,
            evidence,
            workspace.path if needs_workspace(task) else None,
            judge=not found.failure,
            asker=recording.judge(self.grader.asker, places) if task.uses_judge else None,
            spent=Spent(usage, seconds),
            worker=assignment.worker,
        )
        budget = {"over_budget": over_budget(task, evidence, attempt.usage, seconds)}
        return grade.fields(found.failure) | seen | budget


def suite_changed(name: str) -> str:
    return (
        f"{name} changed while the trials ran. If the agent did that, restore the file and set "
        "`sandbox: true`"
    )


def _errored(error: TrialError | None) -> dict[str, Any]:
    assert error
    return {"status": Status.ERROR, "error": error, "reasons": [error.message]}


@asynccontextmanager
async def open_runner(
    suite: Suite,
    source: Source,
    *,
    agent: Project | None = None,
    record: bool = False,
    services: bool = False,
    proof: bool = False,
) -> AsyncIterator[Runner]:
    """`agent` puts another project's agent to this suite's tasks and graders.

    A replay can call `services`, as a live run does. For a `proof`, it also asks the judge.

    Raises UsageError, before anything is spent, if a live run lacks a key or a model.
    """
    suite = suite.run_from(source)
    agent = agent.run_from(source) if agent else suite.project
    paid_for = suite.tasks.values() if proof or source is Source.LIVE else ()
    agent.require_sandbox()
    secrets = secrets_of(suite, agent)
    with guarding(secrets):
        async with (
            open_agent(agent, source, services=services or proof) as opened,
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
