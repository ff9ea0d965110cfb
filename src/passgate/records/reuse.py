"""What reuse saved in a run, and what a replay says that it would save."""

from collections import Counter
from collections.abc import Iterable

from pydantic import Field

from passgate.records.base import Record
from passgate.records.evidence import Usage
from passgate.records.trial import Edit, Trial

MOST_STEPS = 10
MOST_EDITS = 12

SYSTEM_PROMPT = "the system prompt"
INSTRUCTIONS = "the instructions in a user message"
"""A task's own words are the same for both agents, so what differs is what an agent adds."""
DESCRIPTION, RESULT = "the description of ", "the result of "
"""Each is followed by a tool's name."""


class Savings(Record):
    touched: int = 0
    """Trials that left their recordings."""
    reused: int = 0
    """Trials that their recordings answered in full."""
    continued: int = 0
    """Trials that went live after some recorded replies."""
    fresh: int = 0
    saved: Usage | None = None
    steps: dict[str, int] = Field(default_factory=dict)
    """Where trials left their recordings, with how many did, the commonest first."""


class Flip(Record):
    """A task's trials that failed where their recordings had passed."""

    trials: int
    step: str | None = None
    """Where one of them left its recording. None if it never did."""
    difference: str | None = None
    edits: list[Edit] = Field(default_factory=list)
    reason: str | None = None


class Touch(Record):
    """How much of the suite a change touches, by an offline replay of the baseline's trials."""

    trials: int
    touched: int
    """Those that a live run would pay for, in whole or in part."""
    tasks: int
    touched_tasks: int
    altered: int = 0
    """Those of the rest that now get another grade or gated metric, or make fewer requests."""
    steps: dict[str, int] = Field(default_factory=dict)
    services: bool = False
    """The agent or a check calls services, which a live run asks again."""
    same: bool = False
    """The change alters no request and no grade, and a live run could show nothing more."""
    unwatched: bool = False
    """No watched file has changed, but replays show that the agent has."""
    round_tokens: int | None = None
    round_cost: float | None = None
    """What a live run would pay for one trial of every task."""
    max_rounds: int


def step_of(trial: Trial) -> str:
    """Where it left its recording. The public copy of a holdout task's trial does not say."""
    return (trial.reuse and trial.reuse.step) or "a step of a holdout task"


def commonest_steps(trials: Iterable[Trial]) -> dict[str, int]:
    steps = sorted(step_of(trial) for trial in trials if trial.reuse and not trial.reused)
    return dict(Counter(steps).most_common(MOST_STEPS))
