"""What the results of a trial's checks add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from passgate.records import (
    Aspect,
    CheckResult,
    CheckState,
    ErrorKind,
    Evidence,
    Status,
    TrialError,
    Usage,
)
from passgate.suite.tasks import Task


@dataclass(frozen=True)
class Grade:
    checks: list[CheckResult]
    trouble: TrialError | None = None
    """What went wrong in grading, whether or not it decides the status."""
    judge_usage: Usage | None = field(default_factory=Usage)
    names: Sequence[str | None] = ()
    """Of each check's score."""

    @property
    def scores(self) -> dict[str, float]:
        """Checks that share a name give their mean, unless one of them gave nothing."""
        found: dict[str, list[CheckResult]] = {}
        for name, check in zip(self.names, self.checks, strict=False):
            if name:
                found.setdefault(name, []).append(check)
        return {
            name: fmean(e.state is CheckState.HELD if e.score is None else e.score for e in checks)
            for name, checks in found.items()
            if all(each.state in (CheckState.HELD, CheckState.FAILED) for each in checks)
        }

    def having(self, state: CheckState) -> list[CheckResult]:
        return [check for check in self.checks if check.state is state]

    @property
    def error(self) -> TrialError | None:
        """A known failure stands, whatever happened to the other checks."""
        if self.having(CheckState.FAILED):
            return None
        if self.trouble or self.having(CheckState.HELD):
            return self.trouble
        message = f"no check could be applied: {self.checks[0].reason}"
        return TrialError(kind=ErrorKind.GRADER, message=message)

    @property
    def status(self) -> Status:
        if self.having(CheckState.FAILED):
            return Status.FAIL
        return Status.ERROR if self.error else Status.PASS

    @property
    def reasons(self) -> list[str]:
        return [f"{check.aspect}: {check.reason}" for check in self.having(CheckState.FAILED)]

    def holds(self, aspect: Aspect) -> bool | None:
        """None if that hangs on a check that was skipped or gave an error."""
        states = {check.state for check in self.checks if check.aspect is aspect}
        if CheckState.FAILED in states:
            return False
        return True if states <= {CheckState.HELD} else None

    def fields(self, failure: str | None = None) -> dict[str, Any]:
        """As fields of a Trial. `failure` is how the agent gave out, which no check makes good."""
        error = self.error
        return {
            "status": Status.FAIL if failure else self.status,
            "reasons": [failure, *self.reasons] if failure else self.reasons,
            # An error that must stop the run still counts.
            "error": error if not failure or (error and error.fatal) else None,
            "checks": self.checks,
            "scores": self.scores,
            "judge_usage": self.judge_usage,
        } | {aspect.value: self.holds(aspect) for aspect in Aspect}


def over_budget(task: Task, evidence: Evidence, usage: Usage | None, seconds: float) -> list[str]:
    if task.budget is None:
        return []
    spending = [
        ("tool calls", len(evidence.tools), task.budget.tool_calls),
        ("tokens", usage.tokens if usage else None, task.budget.tokens),
        ("seconds", seconds, task.budget.seconds),
    ]
    return [
        f"{unit}: {round(spent, 3):,.10g}, over the budget of {limit:,.10g}"
        for unit, spent, limit in spending
        if spent is not None and limit is not None and spent > limit
    ]
