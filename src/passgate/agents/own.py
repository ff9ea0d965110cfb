"""The user's own agent, alone or behind the gateway: one worker for each trial in flight."""

import asyncio
import os
import time
from dataclasses import replace

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.dialogue import Dialogue
from passgate.agents.reported import Reports
from passgate.agents.trial_model import ModelSource, TrialModel
from passgate.agents.worker import NewProgram, Worker, new_worker
from passgate.blame.trials import Ending
from passgate.host.cancelling import uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.stamps import stamps
from passgate.recordings.trial import as_setup
from passgate.suite.suite import Project

_SHORTEST_START = 20


class OwnAgent:
    """Without `models` it sees no model traffic, so usage is unknown. Close it with `aclose`."""

    def __init__(
        self, project: Project, new_program: NewProgram, models: ModelSource | None
    ) -> None:
        self._project = project
        self._config = project.config.agent
        self._new_program = new_program
        self._models = models
        self._idle: list[Worker] = []
        # More starts at once would only slow each other down, until they timed out.
        self._starts = asyncio.Semaphore(max(os.cpu_count() or 1, 2))
        self._has_started = False
        self._never_starts: Attempt | None = None

    async def attempt(self, assignment: Assignment) -> Attempt:
        began = time.monotonic()
        model = self._models.connect(assignment) if self._models else None
        worker = await self._take_worker(assignment, model)
        waited = time.monotonic() - began
        if isinstance(worker, Attempt):
            return replace(worker, waited=waited)
        keep = False
        try:
            attempt = await self._run(worker, assignment, model)
            # What it lacked may be missing from what it keeps, such as an index.
            keep = worker.is_fit and not (model and model.went_without)
        finally:
            await self._leave(worker, keep=keep)
        return replace(attempt, waited=attempt.waited + waited)

    async def aclose(self) -> None:
        await uninterrupted(asyncio.gather(*(worker.resources.aclose() for worker in self._idle)))

    async def _take_worker(
        self, assignment: Assignment, model: TrialModel | None
    ) -> Worker | Attempt:
        """An attempt if the program does not start."""
        if worker := await self._idle_worker():
            return worker
        async with self._starts:
            if found := await self._idle_worker() or self._never_starts:
                return found
            worker = await new_worker(self._project, self._new_program, model)
            started = False
            try:
                failed = await self._start(worker, assignment, model)
                started = failed is None
            finally:
                if not started:
                    await self._leave(worker, keep=False)
            self._has_started |= started
            return failed or worker

    async def _idle_worker(self) -> Worker | None:
        while self._idle:
            worker = self._idle.pop()
            if worker.is_fit:
                return worker
            await self._leave(worker, keep=False)
        return None

    async def _leave(self, worker: Worker, *, keep: bool) -> None:
        if keep:
            self._idle.append(worker)
        else:
            await uninterrupted(worker.resources.aclose())

    async def _start(
        self, worker: Worker, assignment: Assignment, trial: TrialModel | None
    ) -> Attempt | None:
        """What it asks for meanwhile is paid for by the trial, and is no part of its evidence."""
        seconds = self._config.start_timeout or max(assignment.timeout, _SHORTEST_START)
        start = replace(assignment, timeout=seconds, recording=assignment.recording.for_start())
        model = self._models.connect(start, trial.session.meter) if self._models and trial else None
        dialogue = Dialogue(start, self._config, model)
        async with worker.serving(model):
            ending = await dialogue.guarded(
                worker.program.start(model.deadline if model else Deadline(seconds))
            )
        worker.started_with = stamps([worker.home])
        if model and trial:
            worker.setup = as_setup(start.recording.exchanges)
            trial.session.unserved += model.session.unserved
        if not (ending or (model and (model.session.refusal or model.went_without))):
            return None
        assignment.recording.end_at(start.recording)
        failed = dialogue.attempt(replace(ending or Ending(), at_start=True))
        if ending and ending.timed_out and not self._has_started:
            self._never_starts = Attempt(failed.evidence, failed.blame)
        return failed

    async def _run(
        self, worker: Worker, assignment: Assignment, model: TrialModel | None
    ) -> Attempt:
        dialogue = Dialogue(assignment, self._config, model, Reports(worker.evidence))
        async with worker.serving(model):
            ending = await dialogue.hold(worker.program.run)
        is_first = not worker.trials and worker.program.is_warm
        assignment.recording.note_setup(worker.setup, is_first=is_first)
        worker.trials += 1
        return dialogue.attempt(ending)
