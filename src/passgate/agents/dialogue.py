"""Take an agent of any kind through the turns of one trial, and gather the facts of its ending."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.evidence import evidence_of, with_turns
from passgate.agents.halting import ReplyLimit, failed_server
from passgate.agents.reported import Reports
from passgate.agents.trial_model import TrialModel
from passgate.blame.trials import Ending, Facts, blame
from passgate.errors import GraderError, PassgateError, ProviderError, RunnerError
from passgate.host.deadline import Deadline
from passgate.models.ledger import Ledger
from passgate.models.requests import Request
from passgate.recordings.lookup import Miss
from passgate.records import Evidence, Turn, Usage
from passgate.suite.agent_config import AgentConfig

LAST_WORDS_SECONDS = 5
"""An agent that keeps retrying a lost cause need not use up its whole time limit."""
_LOG_SECONDS = 1.5
"""A program takes a moment to write down why its server failed."""

T = TypeVar("T")

TakeTurn = Callable[[Assignment, Deadline], Awaitable[Ending]]


class Dialogue:
    def __init__(
        self,
        assignment: Assignment,
        config: AgentConfig,
        model: TrialModel | None,
        reports: Reports | None = None,
    ) -> None:
        self._now = assignment
        """For the turn that is under way."""
        self._history = assignment.earlier
        self._config = config
        self._model = model
        self._reports = reports
        self._turns: list[Turn] = []
        self._waited = 0.0
        self._user_error: PassgateError | None = None
        self._limit = ReplyLimit(assignment.stop_after) if assignment.stop_after else None
        self.is_halted = False
        """It was stopped while it waited for a reply."""

    async def hold(self, take_turn: TakeTurn) -> Ending:
        if not (model := self._model):
            return await self.guarded(self._converse(take_turn))
        session, limit = model.session, self._limit

        def halts(request: Request) -> bool:
            lacks_server = not session.ledger.has_reply and bool(self._failed_server())
            if not self.is_halted and (lacks_server or (limit and limit.forbids(request))):
                self.is_halted = True
                halt.reschedule(asyncio.get_running_loop().time() + _LOG_SECONDS * lacks_server)
            return self.is_halted

        try:
            async with asyncio.timeout(None) as halt:
                session.halts = halts
                if limit:
                    session.on_reply = limit.count
                return await self.guarded(self._converse(take_turn))
        except TimeoutError:
            return Ending(session.ledger.last_words())
        finally:
            session.halts = lambda request: bool(limit and limit.forbids(request))

    async def guarded(self, work: Awaitable[T]) -> T | Ending:
        loop, model = asyncio.get_running_loop(), self._model
        try:
            async with asyncio.timeout(None) as cutoff:
                if model:
                    model.session.on_lost = lambda: cutoff.reschedule(
                        loop.time() + LAST_WORDS_SECONDS
                    )
                return await work
        except TimeoutError:
            return Ending(trouble="the agent went on after its request was refused")
        except (RunnerError, GraderError) as error:
            return Ending.by(error)
        finally:
            if model:
                model.session.on_lost = None
                model.waits.end()

    def attempt(self, ending: Ending) -> Attempt:
        now, config, model = self._now, self._config, self._model
        try:
            evidence = self._evidence(ending)
        except RunnerError as error:
            evidence, ending = Evidence(response=ending.response), Ending.by(error)
        if now.user or self._history:
            turns = [*self._turns, Turn(user=now.prompt, response=evidence.response)]
            evidence = with_turns(evidence, self._history, turns)
        if self._reports and not ending.trouble:
            ending = replace(ending, trouble=self._reports.failure)
        if (failed := self._failed_server(ending.output)) and model:
            model.recording.course.leave("agent", Miss("the start of an MCP server", failed))
        facts = Facts(
            ending,
            model.traffic() if model else None,
            config.error_patterns,
            is_builtin=config.is_builtin,
            user_error=self._user_error,
            repeats_answer=hash(evidence.response) in now.answers,
            failed_server=failed,
        )
        if not model:
            return Attempt(evidence, blame(facts), waited=self._waited)
        uses = model.session.meter.uses(paid=model.is_paid)
        return Attempt(
            evidence,
            blame(facts),
            usage=Usage.total(use.usage for use in uses),
            models=uses,
            unserved=list(dict.fromkeys(model.session.unserved)),
            waited=self._waited + model.waits.lost,
            skipped=model.waits.skipped,
        )

    def _failed_server(self, output: str = "") -> str | None:
        known, model, home = self._config.known, self._model, self._now.home
        if not (known and known.servers and model and home):
            return None
        return failed_server(known.servers, model.session.ledger, home, output)

    async def _converse(self, take_turn: TakeTurn) -> Ending:
        model, reports = self._model, self._reports
        deadline = model.deadline if model else Deadline(self._now.timeout)
        while True:
            try:
                ending = await take_turn(self._now, deadline)
            finally:
                if reports:
                    reports.collect(self._now.turn)
            if ending.trouble or (reports and reports.failure) or not await self._goes_on(ending):
                return ending

    async def _goes_on(self, ending: Ending) -> bool:
        """Whether the user has more to say."""
        now, model = self._now, self._model
        # A later turn that went well would hide what the provider did to this one.
        if not now.user or (model and (model.session.refusal or model.went_without)):
            return False
        if self._limit and self._limit.is_reached:
            return False
        answer = self._evidence(ending).response
        messages = [*now.messages, {"role": "assistant", "content": answer}]
        began, said = time.monotonic(), None
        try:
            said = await now.user.reply(messages)
        except (ProviderError, GraderError) as error:
            self._user_error = error
        self._waited += time.monotonic() - began
        if said is None:
            return False
        self._turns.append(Turn(user=now.prompt, response=answer))
        self._now = replace(now, prompt=said, earlier=messages, turn=now.turn + 1)
        if model:
            model.session.ledger.turn = self._now.turn
        return True

    def _evidence(self, ending: Ending) -> Evidence:
        ledger = self._model.session.ledger if self._model else Ledger()
        calls = self._reports.calls if self._reports else []
        return evidence_of(ending, self._now, ledger, calls, self._config)
