"""What `passgate doctor` saw."""

from pydantic import Field

from passgate.records.base import Record
from passgate.records.recording import Reach
from passgate.records.run import Source
from passgate.records.trial import CheckState, Trial


class Volatile(Record):
    """Text that differs from one run to the next, and that no renaming settles."""

    difference: str
    masks: list[str] = Field(default_factory=list)
    """For `replay.mask`. Empty if no pattern was found that hides it."""


class Diagnosis(Record):
    source: Source
    trial: Trial
    behind_gateway: bool
    withheld: list[str] = Field(default_factory=list)
    unoffered: dict[str, bool] = Field(default_factory=dict)
    """The skills whose description the model was not shown, and whether it was shown the name."""
    volatile: list[Volatile] = Field(default_factory=list)
    replays: bool | None = None
    """Whether a second run sent the same requests, given the masks. None if it was not tried."""
    renamed: list[str] = Field(default_factory=list)
    """An example of each kind of value that differs and needs no mask."""
    holds_for: Reach | None = None
    """How long its replies can be reused, if the model made something of the clock or an id."""
    untried_services: bool = False
    """The script stood in for a service, whose real replies may vary."""
    disturbed: bool = False
    """Trials that run together get in each other's way."""

    @property
    def has_run(self) -> bool:
        """Offline, a trial that only a judge can grade has no grade."""
        states = {each.state for each in self.trial.checks}
        return self.trial.graded or states == {CheckState.SKIPPED}

    @property
    def works(self) -> bool:
        """A wrong answer is the agent's affair, and no fault of the setup."""
        return self.has_run and not (
            self.trial.agent_failure or self.trial.uncalled or self.disturbed
        )
