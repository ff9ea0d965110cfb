"""The user's own agent, alone or behind the gateway: one worker for each trial in flight."""

import asyncio
import os
import time
from collections import defaultdict
from dataclasses import replace
from itertools import chain

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.dialogue import Dialogue
from passgate.agents.reported import Reports
from passgate.agents.trial_model import ModelSource, TrialModel
from passgate.agents.worker import NewProgram, Worker, new_worker
from passgate.blame.trials import Ending
from passgate.host.cancelling import uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.stamps import stamps
from passgate.recordings.notation import is_embedding
from passgate.recordings.trial import as_setup
from passgate.records import Exchange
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
        self._idle: dict[int, list[Worker]] = defaultdict(list)
        """By their numbers."""
        self._embedded: list[Exchange] = []
        """What the first worker had embedded as it started."""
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
            ended = time.monotonic()
            if self._config.state == "fresh" and not worker.is_halted:
                await worker.program.renew()
            # What it lacked may be missing from what it keeps, such as an index.
            keep = worker.is_fit and not (model and model.went_without)
        finally:
            if keep:
                self._idle[assignment.worker].append(worker)
            else:
                await _close(worker)
        return replace(attempt, waited=attempt.waited + waited + time.monotonic() - ended)

    async def aclose(self) -> None:
        workers = chain.from_iterable(self._idle.values())
        await uninterrupted(asyncio.gather(*(worker.resources.aclose() for worker in workers)))

    async def _take_worker(
        self, assignment: Assignment, model: TrialModel | None
    ) -> Worker | Attempt:
        """An attempt if the program does not start."""
        while idle := self._idle[assignment.worker]:
            if (worker := idle.pop()).is_fit:
                return worker
            await _close(worker)
        async with self._starts:
            if self._never_starts:
                return self._never_starts
            worker = await new_worker(self._project, self._new_program, model, assignment.worker)
            started = False
            try:
                failed = await self._start(worker, assignment, model)
                started = failed is None
            finally:
                if not started:
                    await _close(worker)
            self._has_started |= started
            return failed or worker

    async def _start(
        self, worker: Worker, assignment: Assignment, trial: TrialModel | None
    ) -> Attempt | None:
        """What it asks for meanwhile is paid for by the trial, and is no part of its evidence."""
        seconds = self._config.start_timeout or max(assignment.timeout, _SHORTEST_START)
        began, recording = time.time(), assignment.recording.for_start(self._embedded)
        start = replace(assignment, timeout=seconds, recording=recording)
        model = self._models.connect(start, trial.session.meter) if self._models and trial else None
        dialogue = Dialogue(start, self._config, model)
        async with worker.serving(model):
            ending = await dialogue.guarded(
                worker.program.start(model.deadline if model else Deadline(seconds))
            )
        worker.started_with = stamps([worker.home])
        if self._config.starts_before_trials:
            worker.loaded = round(began, 2), round(time.time(), 2)
        if model and trial:
            worker.setup = as_setup(start.recording.exchanges)
            trial.session.unserved += model.session.unserved
        if not (ending or (model and (model.session.refusal or model.went_without))):
            self._embedded = self._embedded or list(filter(is_embedding, worker.setup))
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
        assignment.recording.renaming.loaded = worker.loaded
        async with worker.serving(model):
            ending = await dialogue.hold(worker.program.run)
        is_first = not worker.trials and worker.program.is_warm and self._config.state == "shared"
        assignment.recording.note_setup(worker.setup, is_first=is_first)
        worker.trials += 1
        worker.is_halted = dialogue.is_halted
        return dialogue.attempt(ending)


async def _close(worker: Worker) -> None:
    await uninterrupted(worker.resources.aclose())
