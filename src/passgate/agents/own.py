"""The user's own agent, alone or behind the gateway: one seat for each trial in flight."""

import asyncio
import os
import time
from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeVar

from passgate.agents.blame import answer_of, attempt_of
from passgate.agents.contract import Assignment, Attempt
from passgate.agents.program import Ending
from passgate.agents.reported import Reports
from passgate.agents.seat import NewProgram, Seat, new_seat
from passgate.agents.talk import Talk
from passgate.agents.trial_model import ModelSource, TrialModel
from passgate.errors import RunnerError
from passgate.host.cancelling import uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.stamps import stamps
from passgate.models.recording import HTTP, only_reads
from passgate.records import Exchange
from passgate.suite.suite import Project

_LAST_WORDS_SECONDS = 5
_SHORTEST_START = 20
T = TypeVar("T")


class OwnAgent:
    """Without `models` it sees no model traffic, so usage is unknown. Close it with `aclose`."""

    def __init__(
        self, project: Project, new_program: NewProgram, models: ModelSource | None
    ) -> None:
        self._project = project
        self._config = project.config.agent
        self._new_program = new_program
        self._models = models
        self._idle: list[Seat] = []
        # More starts at once would only slow each other down, until they timed out.
        self._starts = asyncio.Semaphore(max(os.cpu_count() or 1, 2))
        self._has_started = False
        self._never_starts: Attempt | None = None

    async def attempt(self, assignment: Assignment) -> Attempt:
        began = time.monotonic()
        model = self._models.connect(assignment) if self._models else None
        seat = await self._take_seat(assignment, model)
        waited = time.monotonic() - began
        if isinstance(seat, Attempt):
            return replace(seat, waited=waited)
        keep = False
        try:
            attempt = await self._run(seat, assignment, model)
            # What it lacked may be missing from what it keeps, such as an index.
            keep = seat.is_fit and not (model and model.went_without)
        finally:
            await self._leave(seat, keep=keep)
        return replace(attempt, waited=attempt.waited + waited)

    async def aclose(self) -> None:
        await uninterrupted(asyncio.gather(*(seat.resources.aclose() for seat in self._idle)))

    async def _take_seat(self, assignment: Assignment, model: TrialModel | None) -> Seat | Attempt:
        """An attempt if the program does not start."""
        if seat := await self._idle_seat():
            return seat
        async with self._starts:
            if found := await self._idle_seat() or self._never_starts:
                return found
            seat = await new_seat(self._project, self._new_program, model)
            started = False
            try:
                failed = await self._start(seat, assignment, model)
                started = failed is None
            finally:
                if not started:
                    await self._leave(seat, keep=False)
            self._has_started |= started
            return failed or seat

    async def _idle_seat(self) -> Seat | None:
        while self._idle:
            seat = self._idle.pop()
            if seat.is_fit:
                return seat
            await self._leave(seat, keep=False)
        return None

    async def _leave(self, seat: Seat, *, keep: bool) -> None:
        if keep:
            self._idle.append(seat)
        else:
            await uninterrupted(seat.resources.aclose())

    async def _start(
        self, seat: Seat, assignment: Assignment, trial: TrialModel | None
    ) -> Attempt | None:
        """What it asks for meanwhile is paid for by the trial, and is no part of its evidence."""
        seconds = self._config.start_timeout or max(assignment.timeout, _SHORTEST_START)
        model = None
        if self._models and trial:
            model = self._models.connect(replace(assignment, timeout=seconds), trial.session.meter)
        deadline = model.deadline if model else Deadline(seconds)
        ending = await _served(seat, model, seat.program.start(deadline))
        seat.started_with = stamps([seat.home])
        if model and trial:
            seat.setup = _as_setup(model.exchanges)
            trial.session.unserved += model.session.unserved
        if not (ending or (model and (model.session.refusal or model.went_without))):
            return None
        ending = ending or Ending()
        if ending.timed_out:
            # A slow machine looks the same.
            trouble = f"{ending.trouble} (agent.start_timeout sets that limit)"
            ending = replace(ending, trouble=trouble, blameless=True)
        failed = attempt_of(ending, assignment, self._config, model, None)
        if ending.timed_out and not self._has_started:
            self._never_starts = Attempt(failed.evidence, error=failed.error)
        return replace(failed, exchanges=[], shortfall=None)

    async def _run(self, seat: Seat, assignment: Assignment, model: TrialModel | None) -> Attempt:
        talk, reports = Talk(assignment, model), Reports(seat.evidence)
        ending = await _served(seat, model, self._converse(seat, talk, model, reports))
        attempt = talk.finish(attempt_of(ending, talk.now, self._config, model, reports))
        own = attempt.exchanges
        if not seat.trials and seat.program.is_warm:
            # Many programs build their index at the first request.
            seat.setup += _as_setup([each for each in own if each.api == HTTP])
            own = [
                each.model_copy(update={"maybe_setup": each.api == HTTP})
                for each in own
                if not only_reads(each)
            ]
        seat.trials += 1
        sent = [each.request for each in own]
        setup = [each for each in seat.setup if only_reads(each) or each.request not in sent]
        return replace(attempt, exchanges=[*setup, *own] if attempt.exchanges else [])

    async def _converse(
        self, seat: Seat, talk: Talk, model: TrialModel | None, reports: Reports
    ) -> Ending:
        deadline = model.deadline if model else Deadline(talk.now.timeout)
        while True:
            try:
                ending = await seat.program.run(talk.now, deadline)
            finally:
                reports.collect(talk.now.turn)
            if ending.trouble or reports.failure or not talk.now.user:
                return ending
            if not await talk.goes_on(answer_of(ending, talk.now, self._config, model)):
                return ending


async def _served(seat: Seat, model: TrialModel | None, work: Awaitable[T]) -> T | Ending:
    loop = asyncio.get_running_loop()
    async with seat.serving(model):
        try:
            # An agent that keeps retrying a lost cause need not use up its whole time limit.
            async with asyncio.timeout(None) as cutoff:
                if model:
                    model.session.on_lost = lambda: cutoff.reschedule(
                        loop.time() + _LAST_WORDS_SECONDS
                    )
                return await work
        except TimeoutError:
            return Ending(trouble="the agent went on after its request was refused")
        except RunnerError as error:
            return Ending(trouble=str(error), blameless=True)
        finally:
            if model:
                model.session.on_lost = None
                model.waits.end()


def _as_setup(exchanges: list[Exchange]) -> list[Exchange]:
    return [each.model_copy(update={"setup": True}) for each in exchanges]
