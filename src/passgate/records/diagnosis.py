"""What `passgate doctor` saw."""

from pydantic import Field

from passgate.records.base import Record
from passgate.records.run import Source
from passgate.records.trial import Trial


class Volatile(Record):
    """Text that differs from one run to the next, and so keeps a trial from being replayed."""

    difference: str
    masks: list[str] = Field(default_factory=list)
    """For `replay.mask`. Empty if no pattern was found that hides it."""


class Diagnosis(Record):
    source: Source
    trial: Trial
    behind_gateway: bool
    withheld: list[str] = Field(default_factory=list)
    volatile: list[Volatile] = Field(default_factory=list)
    replays: bool | None = None
    """Whether a second run sent the same requests, given the masks. None if it was not tried."""

    @property
    def works(self) -> bool:
        """A wrong answer is the agent's affair, and no fault of the setup."""
        return self.trial.graded and not (self.trial.agent_failure or self.trial.uncalled)
