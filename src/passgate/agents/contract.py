"""What an agent is given, and what comes back."""

import uuid
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Protocol

from passgate.blame.trials import Blame
from passgate.host.rooms import OpenRoom, Room
from passgate.recordings.trial import TrialRecording
from passgate.records import Evidence, ModelUse, Usage
from passgate.suite.tasks import ScriptStep

Messages = Sequence[dict[str, str]]


class User(Protocol):
    """Speaks after the prompt, in one trial."""

    async def reply(self, messages: Messages) -> str | None:
        """None ends the conversation. Raises ProviderError or GraderError."""


@dataclass(frozen=True)
class Assignment:
    prompt: str
    """What the user says in this turn."""
    folder: PathLike[str]
    """The workspace, which may be made only when its path is first asked for."""
    timeout: float
    tools: Sequence[str] | None = None
    """Narrows the builtin agent's tools."""
    script: Sequence[ScriptStep] = ()
    """For the scripted model. The agent never sees it."""
    recording: TrialRecording = field(default_factory=TrialRecording)
    answers: Container[int] = ()
    """The hashes of those that it has given to this task after asking its model."""
    given_room: Room | None = None
    home: Path | None = None
    """The trial's own, if it has one, on this machine."""
    session: str = field(default_factory=lambda: str(uuid.uuid4()))
    """Keeps this trial's conversation apart, in an agent that remembers conversations."""
    earlier: Messages = ()
    """The fixed history, and then the turns so far."""
    user: User | None = None
    stop_after: int | None = None
    turn: int = 1
    worker: int = 0
    """No other trial in flight has this number."""
    system: str = ""
    """Follows the builtin agent's own system prompt."""

    @property
    def workspace(self) -> Path:
        return Path(self.folder)

    @property
    def room(self) -> Room:
        return self.given_room or OpenRoom(self.folder, self.home)

    @property
    def messages(self) -> list[dict[str, str]]:
        return [*self.earlier, {"role": "user", "content": self.prompt}]

    @property
    def values(self) -> dict[str, str]:
        """Of the placeholders that differ from trial to trial."""
        room = self.room
        values = {"prompt": self.prompt, "workspace": str(room.workspace), "session": self.session}
        return values | ({"home": str(room.home)} if room.home else {})


@dataclass(frozen=True)
class Attempt:
    evidence: Evidence
    """Without `files`, which the workspace knows."""
    blame: Blame
    usage: Usage | None = None
    models: list[ModelUse] = field(default_factory=list)
    unserved: list[str] = field(default_factory=list)
    waited: float = 0
    """Seconds spent on its program's start, the user or the provider's faults: not its own."""
    skipped: float = 0
    """Seconds that its recorded replies once took, which are part of it."""


class Agent(Protocol):
    async def attempt(self, assignment: Assignment) -> Attempt:
        """Never raises for what goes wrong in a trial. Many may run at once."""
