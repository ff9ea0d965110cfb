"""The stored baselines, and what moved from each to the next."""

from pydantic import AwareDatetime, Field

from passgate.records.base import Record
from passgate.records.bill import Amount
from passgate.records.run import Source

MOST_SHOWN = 200
"""Of the baselines in a history. Only JSON has the older ones, and without their `moves`."""


class Decline(Record):
    """A baseline that is worse than an earlier one by more than chance explains."""

    best: str
    """The commit of that earlier one."""
    drop: float
    """In the pass rate, over the tasks that both have unchanged."""
    tasks: int
    p_value: float
    baselines: int
    """How many have been stored since."""
    commits: dict[str, float]
    """Up to 20 of those that fell most, oldest first, each with its change from the one before."""
    sudden: tuple[str, str] | None = None
    """The commits of two baselines in a row, if most of the drop clearly came between them."""


class TaskMove(Record):
    task: str | None
    """None if it is held out, or if the store no longer knows its id."""
    held_out: bool
    before: tuple[int, int]
    after: tuple[int, int]
    """Each has the passes and the graded trials."""


class Movers(Record):
    total: int = 0
    tasks: list[TaskMove] = Field(default_factory=list)
    """Up to ten of them, those that moved most first."""


class Direction(Record):
    """The tasks that went down from one baseline to the next, or those that went up."""

    pass_rate: bool = False
    """Whether the whole pass rate went this way, by more than chance explains."""
    clearly: Movers = Field(default_factory=Movers)
    """By more than chance explains, in a suite of this size."""
    perhaps: Movers = Field(default_factory=Movers)
    """From every trial passing to none, or back, but in too few trials to rule out chance."""
    others: Movers = Field(default_factory=Movers)
    """These are listed only if they moved by more than chance explains when taken together."""


class Moves(Record):
    since: str
    """The commit of the baseline before."""
    tasks: int
    """How many the two have unchanged. No other task is compared."""
    fell: Direction
    rose: Direction


class BaselineEntry(Record):
    """One stored baseline, as the store lists it."""

    commit: str
    created: AwareDatetime
    source: Source
    model: str | None = None
    tasks: int
    trials: int
    pass_rate: float | None = None
    change: float | None = None
    """From the baseline before, over the tasks that both have unchanged."""
    decline: Decline | None = None
    moves: Moves | None = None
    """Worked out when the history is read."""
    refreshes: int = 1
    """How many have stored a baseline of this commit, each in the place of the last."""
    paid: Amount | None = None
    """By all of those. None if that is unknown, as it is of another tool's results."""
    ref: str | None = Field(default=None, pattern=r"^[0-9a-z-]+$")
    """The last part of the name of the ref that holds its recordings."""
