"""What a job found, and how it ends."""

from dataclasses import dataclass, field

from passgate.errors import CheckoutError, MissingKeyError, PassgateError, UsageError
from passgate.github.verdicts import CommitState, JobResult
from passgate.records import Bill, CheckReport, Comparison


@dataclass(frozen=True)
class Assessment:
    """Of one commit of a pull request or a merge group."""

    commit: str
    result: JobResult
    entry: CommitState = field(default_factory=CommitState)
    check: CheckReport | None = None
    comparison: Comparison | None = None
    """Only if the trials were run or read by this job."""
    problem: str | None = None
    """The message of the error that ended it, which can quote anything."""
    needs_label: bool = True
    """Whether it takes the label to get a live verdict; another step's results need none."""
    same_as: str | None = None
    """The earlier commit whose verdict it has, as nothing that was measured has changed."""
    bill: Bill | None = None
    was_blocked: bool = False
    """The pull request has had a regression."""


@dataclass(frozen=True)
class JobReport:
    result: JobResult
    summary: str
    """Markdown whose first line says how it ended."""
    warnings: tuple[str, ...] = ()


def result_after(error: PassgateError) -> JobResult:
    if isinstance(error, MissingKeyError):
        return JobResult.NO_KEY
    if isinstance(error, CheckoutError):
        return JobResult.WRONG_CHECKOUT
    return JobResult.INVALID if isinstance(error, UsageError) else JobResult.OUTAGE
