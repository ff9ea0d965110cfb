"""One trial's model traffic, kept so that it can be replayed without a key."""

from typing import Any, Literal

from pydantic import Field

from passgate.records.base import Record
from passgate.records.evidence import Usage
from passgate.records.trial import Status

UPSTREAM, STREAM = "the upstream", "streaming"
"""Two places in a request, as a difference names them."""


Reach = Literal["day", "time"]


class Clock(Record):
    """When an agent can have looked at the clock for a request, in seconds since 1970."""

    began: float
    now: float
    loaded: tuple[float, float] | None = None
    """From when to when its program started up, if that was apart from the trial."""
    zone: int | None = None
    """The seconds by which its local time was ahead of UTC."""
    zone_name: str | None = None
    """The one that the config gave it."""


class Dated(Record):
    """A reply holds a date or a time that the model may have worked out from the clock."""

    reach: Reach
    """It is right only on that day, or only at that time."""
    clock: Clock


class Exchange(Record):
    """A request and its reply, without keys, and with markers for the trial's paths."""

    api: str
    """The wire format, or `http` for a request that is no model call."""
    provider: str | None = None
    asked: str | None = None
    """The model that the agent asked for."""
    options: dict[str, str] | None = None
    """What counts beside the body, such as the query and headers. None if it was not recorded."""
    upstream: dict[str, str] = Field(default_factory=dict)
    """The address, the model and the headers that it went out with."""
    unknown: tuple[str, ...] = ()
    """The places in a request that were not recorded faithfully, and so are not compared."""
    setup: bool = False
    """It was made once for a worker or service, so a replay may need it or not."""
    maybe_setup: bool = False
    """A replay must make it, though a worker or service may have needed it only the first time."""
    reusable: bool = False
    """It went to a service that only reads."""
    clock: Clock | None = None
    """The one that its dates follow. A continued trial keeps that of its recording."""
    places: dict[str, str] = Field(default_factory=dict)
    """What the provider saw in the places of the markers."""
    request: dict[str, Any]
    status: int = 200
    reply: dict[str, Any]
    """A streamed reply is kept whole, as the plain one that it adds up to."""
    stream: str | None = None
    """The options of the stream, if one was asked for."""
    events: list[tuple[str | None, str]] | None = None
    """The stream as it came, unless a key may lie across its pieces."""
    queued: bool = False
    """The agent first got only the reply's id, and had to ask for the rest."""
    answered: bool = True
    """False if the agent gave up waiting, or ran out of time."""
    usage: Usage | None = None
    created: int | None = None
    """When it was paid for, in seconds since 1970."""
    start: float = 0
    """On the clock of the trial's time limit."""
    seconds: float = 0

    in_real_time: bool = Field(default=False, exclude=True)
    """A replay is to take as long as the provider did."""

    @property
    def end(self) -> float:
        return self.start + self.seconds


class Recording(Record):
    task: str
    trial: int | None = None
    """None if it is no fair sample of the task's trials, and so may only be replayed."""
    status: Status
    """How the recorded trial was graded."""
    exchanges: list[Exchange]
    spoken: list[Exchange] = Field(default_factory=list)
    """What the simulated user was asked."""
    judged: list[Exchange] | None = Field(default_factory=list)
    """What the judge was asked. None if that is unknown."""
    cut: bool = False
    """It was too large, so only its beginning was kept."""
    volatile: list[str] | None = None
    """Digests of what varied in a replay of the unchanged agent. None until that has been run."""
    unsettled: str | None = None
    """The step at which that replay left it all the same."""
    faithful: bool = False
    """That replay repeated its trial, and a baseline's did so from a copy of the commit."""
    dated: Dated | None = None
