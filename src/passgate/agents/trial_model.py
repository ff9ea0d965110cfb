"""Connect each trial to its model, and settle afterwards whose fault its ending was."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.environment import real_keys
from passgate.host.deadline import Deadline
from passgate.models.backend import Backend
from passgate.models.faults import Cause, Refusal
from passgate.models.formats import FORMATS
from passgate.models.meter import Meter
from passgate.models.places import Places
from passgate.models.recorded_asker import JUDGE, USER
from passgate.models.recording import HTTP, Notation, Recorder, Tape
from passgate.models.replay import IMPATIENT, ReplayedModel
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.models.wire import WireFormat
from passgate.records import ErrorKind, Exchange, Reuse, Source, TrialError, Usage
from passgate.suite.endpoints import (
    address_digest,
    agent_endpoints,
    model_overrides,
    service_endpoints,
)
from passgate.suite.model_config import ModelConfig
from passgate.suite.suite import Project

if TYPE_CHECKING:
    from passgate.models.provider import Providers

_NO_NAME = "scripted"


@dataclass(frozen=True)
class TrialModel:
    """One trial's connection to its models and services."""

    format: WireFormat
    name: str | None
    """For {model}. None leaves the choice to a preset's program."""
    deadline: Deadline
    session: Session
    replayed: ReplayedModel | None
    resumed: ReplayedModel | None
    tape: Tape | None
    waits: Waits
    is_paid: bool

    @property
    def exchanges(self) -> list[Exchange]:
        return self.tape.exchanges if self.tape else []

    @property
    def went_without(self) -> bool:
        """Whether the agent was left without a reply that it needed."""
        return self.session.is_lost or self.waits.excuse() is not None

    def settle(self, attempt: Attempt, *, timed_out: bool) -> Attempt:
        """Add what the model's side knows to what the agent's side saw."""
        uses = self.session.meter.uses(paid=self.is_paid)
        attempt = replace(
            attempt,
            usage=Usage.total(use.usage for use in uses),
            models=uses,
            unserved=list(dict.fromkeys(self.session.unserved)),
            exchanges=self.exchanges,
            waited=attempt.waited + self.waits.lost,
            skipped=self.waits.skipped,
        )
        if self.replayed:
            attempt = self._with_reuse(attempt, self.replayed)
        if any(each and each.refused for each in (self.replayed, self.resumed)):
            message = "the provider would not go on from the recorded replies"
            return excused(attempt, TrialError(kind=ErrorKind.PROVIDER, message=message))
        if self.session.refusal:
            return _refused(attempt, self.session.refusal)
        if excuse := self.waits.excuse(timed_out=timed_out, crashed=attempt.crashed):
            return excused(attempt, TrialError(kind=ErrorKind.PROVIDER, message=excuse))
        return replace(attempt, shortfall=self.replayed.shortfall) if self.replayed else attempt

    def _with_reuse(self, attempt: Attempt, replayed: ReplayedModel) -> Attempt:
        miss, meter = replayed.miss, self.session.meter
        reuse = Reuse(
            replies=replayed.replies,
            live_from="agent" if miss or replayed.doubt else None,
            step=miss.step if miss and replayed.doubt != IMPATIENT else replayed.doubt,
            difference=miss.text if miss else None,
            refused=replayed.refused,
            paid=Usage.total(meter.paid),
            saved=Usage.total(meter.saved),
        )
        found = miss.differences if miss else ()
        return replace(attempt, reuse=reuse, differences=found)


def excused(attempt: Attempt, error: TrialError) -> Attempt:
    """However the agent then ended, it was not its fault."""
    # What went wrong is asked again when the trial is continued.
    answered = [e for e in attempt.exchanges if e.answered and (e.status == 200 or e.api == HTTP)]
    return replace(attempt, error=error, failure=None, crashed=False, exchanges=answered)


def _refused(attempt: Attempt, refusal: Refusal) -> Attempt:
    message = str(refusal)
    if refusal.cause is Cause.STALE:
        return replace(attempt, difference=message)
    if refusal.cause in (Cause.AGENT, Cause.HISTORY):
        return attempt if attempt.error else replace(attempt, failure=message)
    kind = ErrorKind.RUNNER if refusal.cause is Cause.UNSERVED else ErrorKind.PROVIDER
    fatal = refusal.cause is Cause.FATAL
    return excused(attempt, TrialError(kind=kind, message=message, fatal=fatal))


class ModelSource:
    """Connects each trial to a live, scripted or replayed model. Close it with `aclose`."""

    def __init__(
        self, project: Project, source: Source, *, record: bool, services: bool = False
    ) -> None:
        self._project = project
        self._source = source
        self._record = record
        self._model = project.config.model or ModelConfig()
        self._masks = [re.compile(mask) for mask in project.config.masks]
        self._providers: Providers | None = None
        if source is Source.LIVE or services:
            # An offline run need not load an HTTP client.
            from passgate.models import provider

            endpoints = agent_endpoints if source is Source.LIVE else service_endpoints
            self._providers = provider.Providers(endpoints(project.config, project.environ))

    async def aclose(self) -> None:
        if self._providers:
            await self._providers.aclose()

    def connect(self, assignment: Assignment, meter: Meter | None = None) -> TrialModel:
        deadline = Deadline(assignment.timeout)
        wire, name, waits = FORMATS[self._model.api], self._model.name, Waits(deadline)
        live = self._providers.for_trial(waits) if self._providers else None
        exchanges = assignment.recording.exchanges if assignment.recording else []
        # Many trials need no workspace, and a notation makes one.
        notation = cache(lambda: self._notation(assignment))
        backend: Backend = live or ScriptedModel(assignment.script)
        tape, replayed = Tape(), None
        # A program that chooses may first ask a model which one, and take a script's step for that.
        chooses = self._project.config.agent.chooses_model and self._source is not Source.SCRIPTED
        keeper, resumed = assignment.keeper, None
        if self._record or keeper:
            backend = Recorder(backend, notation(), waits, tape, keeper.add if keeper else None)
        if earlier := keeper and [each for each in keeper.earlier if each.api not in (JUDGE, USER)]:
            backend = resumed = ReplayedModel(
                earlier, notation(), self._masks, waits, tape, live=backend, paid=True
            )
        if self._source is Source.REPLAY:
            replayed = ReplayedModel(exchanges, notation(), self._masks, waits, tape, services=live)
            # The EVAL_ variables may have chosen the format and the name, and are unknown offline.
            calls = [each for each in exchanges if each.api in FORMATS and not each.provider]
            wire = next(
                (each for api, each in FORMATS.items() if api in {c.api for c in calls}), wire
            )
            named = next(((each.upstream or {}).get("model") for each in calls), None)
            if not (self._project.config.agent.preset and "name" not in self._project.configured):
                named = name or named
            chooses &= named is not None
            asked = next((each.asked for each in calls if each.asked and not chooses), None)
            name = named or name or asked
        elif live and assignment.recording:
            replayed = ReplayedModel(exchanges, notation(), self._masks, waits, tape, live=backend)
        return TrialModel(
            format=wire,
            name=name or (None if chooses else _NO_NAME),
            deadline=deadline,
            session=Session(replayed or backend, meter or Meter(self._project.config)),
            replayed=replayed,
            resumed=resumed,
            tape=tape if self._record else None,
            waits=waits,
            is_paid=self._source is Source.LIVE,
        )

    def _notation(self, assignment: Assignment) -> Notation:
        project = self._project
        return Notation(
            Places(assignment.workspace, project.root, assignment.session),
            real_keys(project),
            project.config.params(),
            {name: each.base_url or "" for name, each in project.config.providers.items()},
            self._model.name,
            name_is_known="name" not in model_overrides(project.environ),
            address=(address_digest(self._model) or "") if self._source is Source.LIVE else None,
        )
