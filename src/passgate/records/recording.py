"""One trial's model traffic, kept so that it can be replayed without a key."""

from typing import Any

from passgate.records.base import Record
from passgate.records.run import FORMAT
from passgate.records.trial import Status


class Exchange(Record):
    """A request and its reply, without keys, and with markers for the trial's paths."""

    api: str
    """The wire format, or `http` for a request that is no model call."""
    provider: str | None = None
    asked: str | None = None
    """The model that the agent asked for."""
    options: dict[str, str] | None = None
    """What counts beside the body, such as the query and headers. None if it was not recorded."""
    setup: bool = False
    """It was made once for a worker or service, so a replay may need it or not."""
    maybe_setup: bool = False
    """A replay must make it, though a worker or service may have needed it only the first time."""
    request: dict[str, Any]
    status: int = 200
    reply: dict[str, Any]
    """A streamed reply is kept whole, as the plain one that it adds up to."""


class Recording(Record):
    format: int = FORMAT
    task: str
    status: Status
    """How the recorded trial was graded."""
    exchanges: list[Exchange]
