"""What a command paid its providers, and what it was spared."""

from pydantic import Field

from passgate.records.base import Record
from passgate.records.evidence import Usage


class Amount(Record):
    trials: int = 0
    usage: Usage | None = Field(default_factory=Usage)

    def __add__(self, other: "Amount") -> "Amount":
        usage = Usage.total([self.usage, other.usage])
        return Amount(trials=self.trials + other.trials, usage=usage)


class Bill(Record):
    """Of both agents, the judge and the simulated user, with the trials that were set aside."""

    paid: Amount = Field(default_factory=Amount)
    """It counts each trial that was paid for in whole or in part."""
    saved: Amount = Field(default_factory=Amount)
    """It counts the other trials, and the reused replies of all."""
    before: Amount = Field(default_factory=Amount)
    """What the earlier gates of the same change have paid."""

    @property
    def in_all(self) -> Amount:
        return self.before + self.paid
