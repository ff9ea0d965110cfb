"""What the workflows hand to the renderers."""

from enum import StrEnum
from typing import Any

from pydantic import Field

from passgate.records.base import Record
from passgate.records.bill import Bill
from passgate.records.decision import Decision, Figures, Tally
from passgate.records.evidence import ModelUse, Usage
from passgate.records.findings import Finding
from passgate.records.history import Decline
from passgate.records.reuse import Flip, Savings
from passgate.records.run import RunHeader, Split
from passgate.records.trial import Trial


class TaskSummary(Record):
    tally: Tally
    seconds: float | None = None
    """The mean duration of a trial."""
    reason: str | None = None
    """The commonest first reason of a failed trial."""
    reasons: dict[str, int] = Field(default_factory=dict)
    """Every reason, with how many trials failed for it. `reason` leads, and then the commonest."""
    violation: str | None = None
    """The commonest reason for a broken constraint."""
    error: str | None = None
    """The commonest error."""
    over_budget: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    """Checks that were not applied, each with the reason."""
    flip: Flip | None = None
    withheld: bool = False
    """It is held out, and this copy says only whether there were reasons, not which."""
    passing: Trial | None = None
    failing: Trial | None = None
    """One trial of each kind with its evidence, if the run was read with examples."""
    trials: list[Trial] = Field(default_factory=list, repr=False)
    """All of them in order, with as much of each as was read."""


class RunSummary(Record):
    header: RunHeader
    figures: Figures
    splits: dict[Split, Figures] = Field(default_factory=dict)
    tasks: dict[str, TaskSummary] = Field(default_factory=dict)
    trials: int = 0
    """All that were spent: errors, retries and retests too."""
    usage: Usage | None = None
    """Of all roles together, reused replies included."""
    by_role: dict[str, Usage | None] = Field(default_factory=dict)
    """Of the agent, the simulated user and the judge."""
    paid: Usage | None = None
    reuse: Savings | None = None
    models: list[ModelUse] = Field(default_factory=list)
    """The agent's, added up for each model."""
    unserved: dict[str, int] = Field(default_factory=dict)
    """Requests that the gateway did not serve, with the number of trials that made them."""
    seconds: float | None = None
    """The trials' durations, added up."""
    problems: list[str] = Field(default_factory=list)
    """Why the run cannot be relied on: too many errors, missing trials, an early stop. These can
    quote a provider or a file."""
    notes: list[str] = Field(default_factory=list)


class SuiteChanges(Record):
    new: list[str] = Field(default_factory=list)
    changed: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    remeasured: list[str] = Field(default_factory=list)
    """The changed tasks on which the base commit's agent was run, so that they still compare."""
    renamed: list[str] = Field(default_factory=list)
    """The new ids of tasks that are otherwise the same, and so are neither new nor removed."""


class SettingChange(Record):
    key: str
    before: Any
    after: Any


class Better(StrEnum):
    """The side that wins an A/B test by more than chance explains."""

    BASE = "base"
    VARIANT = "variant"
    EACH = "each"
    """At different things."""
    NEITHER = "neither"


class Comparison(Record):
    suite: str
    decision: Decision
    baseline: RunSummary | None = None
    candidate: RunSummary | None = None
    base_agent: RunSummary | None = None
    """Fresh trials of the base commit's agent, on changed tasks or to rule out drift."""
    fresh_tasks: list[str] = Field(default_factory=list)
    """The tasks on which those trials stand in for the baseline's."""
    bill: Bill | None = None
    """Of a live gate."""
    was_blocked: bool = False
    """An earlier gate of the same change found a regression."""
    baseline_was_run: bool = False
    """Both sides were run by this command, as in an A/B test."""
    better: Better | None = None
    """Of an A/B test that is not inconclusive."""
    splits: dict[Split, tuple[Figures, Figures]] = Field(default_factory=dict)
    """The baseline's and the candidate's figures on the compared tasks of each split."""
    changes: SuiteChanges = Field(default_factory=SuiteChanges)
    settings: list[SettingChange] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    """Remarks that can quote a provider, git or a file."""
    config: str | None = None
    """The config file, for commands that reproduce a failure; None if it is the default one."""


class RefreshOutcome(StrEnum):
    STORED = "stored"
    UNCHANGED = "unchanged"
    REJECTED = "rejected"
    """The trials cannot be relied on, so the store was left alone."""


class Refresh(Record):
    suite: str
    outcome: RefreshOutcome
    reason: str
    branch: str
    trials_spent: int = 0
    """Those that were paid for, in whole or in part."""
    bill: Bill | None = None
    measured: RunSummary | None = None
    """The trials that this refresh ran, if any of them started from a recording."""
    decline: Decline | None = None
    below_floor: Finding | None = None
    """If the baseline's own trials are significantly under `gate.floor`."""
    unrecorded: list[str] = Field(default_factory=list)
    """Tasks with a trial whose recording is missing."""
    cut: list[str] = Field(default_factory=list)
    """Tasks with a trial whose recording was too large to keep whole."""
    summary: RunSummary | None = None
    comparison: Comparison | None = None
    """With the baseline before this one."""
    notes: list[str] = Field(default_factory=list)
