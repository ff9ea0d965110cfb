"""Connect each trial to its model, and settle afterwards whose fault its ending was."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.environment import key_variables
from passgate.host.deadline import Deadline
from passgate.models.backend import Backend
from passgate.models.faults import Cause, Refusal
from passgate.models.formats import FORMATS
from passgate.models.masks import Places
from passgate.models.replay import Notation, Recorder, ReplayedModel
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.models.wire import Json, WireFormat
from passgate.records import ErrorKind, Source, TrialError, Usage
from passgate.suite.config import ModelConfig
from passgate.suite.endpoints import endpoint, model_overrides
from passgate.suite.suite import Project

if TYPE_CHECKING:
    from passgate.models.provider import Provider

_PATIENCE = 600


@dataclass(frozen=True)
class TrialModel:
    """One trial's connection to its model."""

    format: WireFormat
    deadline: Deadline
    session: Session
    backend: Backend
    waits: Waits | None
    """None unless the model is live."""

    def settle(self, attempt: Attempt, *, timed_out: bool) -> Attempt:
        """Add what the model's side knows to what the agent's side saw."""
        usage = Usage.total(self.session.usages) if self.waits else Usage()
        exchanges = self.backend.exchanges if isinstance(self.backend, Recorder) else []
        attempt = replace(attempt, usage=usage, exchanges=exchanges)
        if self.session.refusal:
            return _refused(attempt, self.session.refusal)
        gave_out = timed_out or attempt.crashed
        if gave_out and self.waits and (excuse := self.waits.excuse(timed_out=timed_out)):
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

    def __init__(self, project: Project, source: Source, *, record: bool) -> None:
        self._project = project
        self._source = source
        self._record = record
        self._model = project.config.model or ModelConfig()
        self._masks = [re.compile(mask) for mask in project.config.replay.mask]
        self._provider: Provider | None = None
        if source is Source.LIVE:
            # An offline run need not load an HTTP client.
            from passgate.models import provider

            live = endpoint(project.config.model, project.environ, "model")
            self._provider = provider.Provider(live, patience=_PATIENCE)

    async def aclose(self) -> None:
        if self._provider:
            await self._provider.aclose()

    def connect(self, assignment: Assignment) -> TrialModel:
        deadline = Deadline(assignment.timeout)
        wire, waits = FORMATS[self._model.api], None
        backend: Backend
        if self._provider:
            waits = Waits(deadline)
            backend = self._provider.for_trial(waits)
        elif self._source is Source.REPLAY:
            exchanges = assignment.recording.exchanges if assignment.recording else []
            backend = ReplayedModel(exchanges, self._notation(assignment), self._masks)
            # EVAL_PROVIDER may have chosen the format, and is unknown offline.
            recorded = {exchange.api for exchange in exchanges}
            wire = next((each for api, each in FORMATS.items() if api in recorded), wire)
        else:
            backend = ScriptedModel(assignment.script)
        if self._record:
            backend = Recorder(backend, self._notation(assignment))
        return TrialModel(wire, deadline, Session(backend), backend, waits)

    def _notation(self, assignment: Assignment) -> Notation:
        settings: Json = dict(self._model.params)
        if self._model.name and "name" not in model_overrides(self._project.environ):
            settings["model"] = self._model.name
        places = Places(assignment.workspace, self._project.root)
        return Notation(places, list(key_variables(self._project).values()), settings)
