"""What earlier runs mean for a commit. Nothing here does I/O."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Self

from passgate.github.events import Sha
from passgate.records import Record, Verdict

_WEIGHT = [None, Verdict.NO_BASELINE, Verdict.INCONCLUSIVE, Verdict.PASS, Verdict.REGRESSION]


class JobResult(StrEnum):
    """How a job ends."""

    PASS = "pass"
    REGRESSION = "regression"
    INCONCLUSIVE = "inconclusive"
    NO_BASELINE = "no-baseline"
    ACCEPTED = "accepted"
    HELD = "held"
    """An earlier commit regressed, and no live run has passed since."""
    CHECKED = "checked"
    """The offline check passed, and nothing more was asked for."""
    CHECK_FAILED = "check-failed"
    LIVE_REQUIRED = "live-required"
    NO_KEY = "no-key"
    OUTAGE = "outage"
    WRONG_CHECKOUT = "wrong-checkout"
    INVALID = "invalid"
    REFRESHED = "refreshed"
    MEASURED = "measured"
    """A shard ran its trials; the verdict is a later job's."""
    RELAYED = "relayed"
    """A fork's comment was posted."""
    SKIPPED = "skipped"
    CANCELLED = "cancelled"

    @property
    def blocks(self) -> bool:
        return self not in _GREEN


_GREEN = {
    JobResult.PASS,
    JobResult.NO_BASELINE,
    JobResult.ACCEPTED,
    JobResult.CHECKED,
    JobResult.REFRESHED,
    JobResult.MEASURED,
    JobResult.RELAYED,
    JobResult.SKIPPED,
}


class CommitState(Record):
    """What is known of one commit."""

    verdict: Verdict | None = None
    """Of its own live run."""
    held_by: Sha | None = None
    """The earlier commit whose regression it inherits."""
    accepted: bool = False
    acceptable: bool = False
    """Its verdict is inconclusive for a cause that running again cannot cure."""
    unlabelled: bool = False
    """It was seen red without the accept label, so a label that is there now was meant for it."""
    of: str | None = None
    """Identifies what its verdict is of: the agent as merged, the suite and the baseline."""
    reopened: int = 0
    """How often a change in those has reopened its verdict."""
    broken: bool = False
    """Its offline check found broken replays, and no other fault."""
    job: str | None = None
    """Identifies the job that gave its verdict, by its config or by another tool's results."""

    @property
    def settled(self) -> bool:
        """Whether its verdict is final, so that nobody can run again until it is green."""
        return self.verdict in (Verdict.PASS, Verdict.REGRESSION)

    @property
    def regressed(self) -> bool:
        if self.settled:
            return self.verdict is Verdict.REGRESSION
        return self.held_by is not None

    @property
    def was_measured(self) -> bool:
        """Then no earlier commit's regression counts. A pass clears that even if it is reopened."""
        return self.settled or bool(self.reopened)

    @property
    def clearable(self) -> bool:
        """Whether it is red in a way that the accept label clears."""
        if self.verdict is Verdict.INCONCLUSIVE:
            return self.regressed or self.acceptable
        return self.regressed or (self.broken and not self.settled)

    @property
    def needs_trials(self) -> bool:
        return not self.settled and not (self.clearable and self.accepted)

    def but(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def merged(self, other: "CommitState") -> "CommitState":
        """Two accounts of one commit as one.

        A final verdict wins, and of two the worse,
        unless the other was reached after the verdict was reopened.
        """
        ruling = max(self, other, key=lambda each: (each.reopened, _WEIGHT.index(each.verdict)))
        agreeing = [
            each
            for each in (self, other)
            if (each.reopened, each.verdict) == (ruling.reopened, ruling.verdict)
        ]
        current = (each for each in (self, other) if each.reopened == ruling.reopened)
        return ruling.but(
            acceptable=any(each.acceptable for each in agreeing),
            of=next(filter(None, (each.of for each in agreeing)), None),
            job=next(filter(None, (each.job for each in agreeing)), None),
            broken=self.broken or other.broken,
            unlabelled=self.unlabelled or other.unlabelled,
            held_by=next(filter(None, (each.held_by for each in current)), None),
            accepted=self.accepted or other.accepted,
        )

    def result(self, *, live_required: bool = False) -> JobResult:
        if self.clearable and self.accepted:
            return JobResult.ACCEPTED
        if self.regressed and self.verdict in (None, Verdict.NO_BASELINE):
            return JobResult.HELD
        if self.broken and self.verdict in (None, Verdict.NO_BASELINE):
            return JobResult.CHECK_FAILED
        if self.verdict:
            return JobResult(self.verdict)
        return JobResult.LIVE_REQUIRED if live_required else JobResult.CHECKED


def open_regression(
    lineage: Sequence[str], replaced: Sequence[str], entry_of: Callable[[str], CommitState]
) -> str | None:
    """The commit whose regression no pass has cleared, if there is one.

    `lineage` is the head and its ancestors, newest first. `replaced` are earlier heads that a
    force-push removed: their regressions still count, but their passes say nothing of this code.
    """
    for commit in [*replaced, *lineage]:
        entry = entry_of(commit)
        if entry.regressed:
            return commit if entry.settled else entry.held_by
        if entry.was_measured and commit in lineage:
            return None
    return None
