"""Connect each trial to its model, and settle afterwards whose fault its ending was."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.environment import real_keys
from passgate.host.deadline import Deadline
from passgate.models.backend import Backend
from passgate.models.faults import Cause, Refusal
from passgate.models.formats import FORMATS
from passgate.models.masks import Places
from passgate.models.meter import Meter
from passgate.models.recording import Notation, Recorder
from passgate.models.replay import ReplayedModel
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.models.wire import WireFormat
from passgate.records import ErrorKind, Exchange, Source, TrialError, Usage
from passgate.suite.endpoints import agent_endpoints, model_overrides, service_endpoints
from passgate.suite.model_config import ModelConfig
from passgate.suite.suite import Project

if TYPE_CHECKING:
    from passgate.models.provider import Providers

_NO_NAME = "scripted"


@dataclass(frozen=True)
class TrialModel:
    """One trial's connection to its models and services."""

    format: WireFormat
    name: str
    """For {model}."""
    deadline: Deadline
    session: Session
    backend: Backend
    waits: Waits
    is_paid: bool

    @property
    def exchanges(self) -> list[Exchange]:
        return self.backend.exchanges if isinstance(self.backend, Recorder) else []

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
        )
        if isinstance(self.backend, ReplayedModel):
            attempt = replace(attempt, differences=self.backend.differences)
        if self.session.refusal:
            return _refused(attempt, self.session.refusal)
        if excuse := self.waits.excuse(timed_out=timed_out, crashed=attempt.crashed):
            return excused(attempt, TrialError(kind=ErrorKind.PROVIDER, message=excuse))
        if isinstance(self.backend, ReplayedModel):
            return replace(attempt, shortfall=self.backend.shortfall)
        return attempt


def excused(attempt: Attempt, error: TrialError) -> Attempt:
    """However the agent then ended, it was not its fault."""
    return replace(attempt, error=error, failure=None, crashed=False)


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
        self._masks = [re.compile(mask) for mask in project.config.replay.mask]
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
        backend: Backend
        if self._source is Source.REPLAY:
            exchanges = assignment.recording.exchanges if assignment.recording else []
            backend = ReplayedModel(exchanges, self._notation(assignment), self._masks, live)
            # The EVAL_ variables may have chosen the format and the name, and are unknown offline.
            calls = [each for each in exchanges if each.api in FORMATS and not each.provider]
            wire = next(
                (each for api, each in FORMATS.items() if api in {c.api for c in calls}), wire
            )
            name = name or next((each.asked for each in calls if each.asked), None)
        else:
            backend = live or ScriptedModel(assignment.script)
        if self._record:
            backend = Recorder(backend, self._notation(assignment))
        session = Session(backend, meter or Meter(self._project.config))
        is_paid = self._source is Source.LIVE
        return TrialModel(wire, name or _NO_NAME, deadline, session, backend, waits, is_paid)

    def _notation(self, assignment: Assignment) -> Notation:
        project = self._project
        return Notation(
            Places(assignment.workspace, project.root, assignment.session),
            real_keys(project),
            project.config.params(),
            {name: each.base_url or "" for name, each in project.config.providers.items()},
            self._model.name,
            name_is_known="name" not in model_overrides(project.environ),
        )
