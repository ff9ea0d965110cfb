"""What an agent is given, and what comes back."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Protocol

from passgate.models.matching import Difference
from passgate.records import Evidence, Exchange, ModelUse, Recording, TrialError, Usage
from passgate.suite.tasks import ScriptStep


@dataclass(frozen=True)
class Assignment:
    prompt: str
    folder: PathLike[str]
    """The workspace, which may be made only when its path is first asked for."""
    timeout: float
    tools: Sequence[str] | None = None
    """Narrows the builtin agent's tools."""
    script: Sequence[ScriptStep] = ()
    """For the scripted model. The agent never sees it."""
    recording: Recording | None = None
    session: str = field(default_factory=lambda: str(uuid.uuid4()))
    """Keeps this trial's conversation apart, in an agent that remembers conversations."""

    @property
    def workspace(self) -> Path:
        return Path(self.folder)

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "user", "content": self.prompt}]

    @property
    def values(self) -> dict[str, str]:
        """Of the placeholders that differ from trial to trial."""
        return {"prompt": self.prompt, "workspace": str(self.workspace), "session": self.session}


@dataclass(frozen=True)
class Attempt:
    evidence: Evidence
    """Without `files`, which the workspace knows."""
    usage: Usage | None = None
    models: list[ModelUse] = field(default_factory=list)
    unserved: list[str] = field(default_factory=list)
    waited: float = 0
    """Seconds before its program was ready, which are no part of the trial's duration."""
    failure: str | None = None
    """How the agent gave out, if it did so by its own fault."""
    crashed: bool = False
    """It ended with an error of its own."""
    error: TrialError | None = None
    exchanges: list[Exchange] = field(default_factory=list)
    """Only when recording."""
    difference: str | None = None
    """In a replay, the first thing that the agent sent and the recording does not hold."""
    differences: Sequence[Difference] = ()
    """All that differs in that request."""
    shortfall: str | None = None
    """In a replay, that all requests matched, but there were fewer than recorded."""


class Agent(Protocol):
    async def attempt(self, assignment: Assignment) -> Attempt:
        """Never raises for what goes wrong in a trial. Many may run at once."""
