"""Connect each trial to its model: a live one, a script or a recording."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from passgate.agents.contract import Assignment
from passgate.agents.environment import real_keys
from passgate.blame.trials import Ending, Traffic, kept_waiting
from passgate.host.deadline import Deadline
from passgate.models.formats import FORMATS
from passgate.models.meter import Meter
from passgate.models.requests import Backend
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.models.wire import WireFormat
from passgate.recordings.notation import Notation, Places
from passgate.recordings.trial import TrialRecording
from passgate.records import Recording, Source
from passgate.suite.endpoints import (
    address_digest,
    agent_endpoints,
    configured_headers,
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
    recording: TrialRecording
    waits: Waits
    is_paid: bool

    @property
    def went_without(self) -> bool:
        """Whether the agent was left without a reply that it needed."""
        return self.session.is_lost or kept_waiting(self.traffic(), Ending()) is not None

    def traffic(self) -> Traffic:
        return Traffic(
            self.deadline.seconds,
            self.session.called,
            self.session.refusal,
            self.waits.abandoned,
            self.waits.wasted,
            self.session.failed_probe,
            self.recording.is_set_aside,
        )


class ModelSource:
    """Close it with `aclose`."""

    def __init__(self, project: Project, source: Source, *, services: bool) -> None:
        self._project = project
        self._source = source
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
        deadline, recording = Deadline(assignment.timeout), assignment.recording
        waits, meter = Waits(deadline), meter or Meter(self._project.config)
        upstream: Backend | None = self._providers.for_trial(waits) if self._providers else None
        if self._source is Source.SCRIPTED:
            upstream = ScriptedModel(assignment.script)
        # Many trials need no workspace, and a notation makes one.
        notation = cache(lambda: self._notation(assignment))
        backend = recording.serve(upstream, notation, self._masks, waits, meter)
        wire, name = self._format_and_name(
            recording.source if self._source is Source.REPLAY else None
        )
        is_paid = self._source is Source.LIVE
        return TrialModel(wire, name, deadline, Session(backend, meter), recording, waits, is_paid)

    def _format_and_name(self, replayed: Recording | None) -> tuple[WireFormat, str | None]:
        agent, wire, name = self._project.config.agent, FORMATS[self._model.api], self._model.name
        # A program that chooses may first ask a model which one, and take a script's step for that.
        chooses = agent.chooses_model and self._source is not Source.SCRIPTED
        if replayed:
            # The EVAL_ variables may have chosen the format and the name, and are unknown offline.
            calls = [e for e in replayed.exchanges if e.api in FORMATS and not e.provider]
            wire = next((e for api, e in FORMATS.items() if api in {c.api for c in calls}), wire)
            named = next((each.upstream.get("model") for each in calls), None)
            if not (agent.preset and "name" not in self._project.configured):
                named = name or named
            chooses &= named is not None
            asked = next((each.asked for each in calls if each.asked and not chooses), None)
            name = named or name or asked
        return wire, name or (None if chooses else _NO_NAME)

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
            reused={name for name, each in project.config.providers.items() if each.reuse},
            headers=configured_headers(project.config),
        )
