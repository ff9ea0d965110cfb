"""One graded attempt at one task."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from passgate.records.base import Record
from passgate.records.evidence import Evidence, ModelUse, Usage


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"


class ErrorKind(StrEnum):
    PROVIDER = "provider"
    RUNNER = "runner"
    GRADER = "grader"


class TrialError(Record):
    kind: ErrorKind
    message: str
    fatal: bool = False
    """It stopped the run, as a refused key does. Resuming runs this trial again."""


class Aspect(StrEnum):
    OUTCOME = "outcome"
    BEHAVIOR = "behavior"
    CONSTRAINTS = "constraints"


class CheckState(StrEnum):
    HELD = "held"
    FAILED = "failed"
    SKIPPED = "skipped"
    ERROR = "error"


class CheckResult(Record):
    aspect: Aspect
    type: str
    state: CheckState
    reason: str = ""


class Purpose(StrEnum):
    """Why the gate asked for a trial."""

    ROUND = "round"
    RETRY = "retry"
    """Stands in for a trial of a round that errored."""
    RETEST = "retest"
    """A further look at a suspect task, which the suite test must not see."""


class Trial(Record):
    type: Literal["trial"] = "trial"
    task: str
    trial: int = Field(ge=0)
    status: Status
    reasons: list[str] = Field(default_factory=list)
    error: TrialError | None = None
    outcome: bool | None = None
    behavior: bool | None = None
    constraints: bool | None = None
    """Each of the three is None when it could not be graded."""
    agent_failure: str | None = None
    """How the agent itself gave out (a crash, a timeout), whatever the checks say."""
    crashed: bool = False
    """The agent ended with an error of its own."""
    checks: list[CheckResult] = Field(default_factory=list)
    calls: int = 0
    """How many tool calls were seen or reported."""
    over_budget: list[str] = Field(default_factory=list)
    purpose: Purpose = Purpose.ROUND
    evidence: Evidence | None = None
    usage: Usage | None = None
    models: list[ModelUse] = Field(default_factory=list)
    unserved: list[str] = Field(default_factory=list)
    """The method and path of each kind of request that the gateway did not serve."""
    judge_usage: Usage | None = Field(default_factory=Usage)
    duration: float | None = None

    @property
    def graded(self) -> bool:
        return self.status is not Status.ERROR

    @property
    def violated(self) -> bool:
        return self.constraints is False

    def slim(self) -> Self:
        """Without what only a reader of this one trial needs, so that many fit in memory."""
        notable = [check for check in self.checks if check.state is not CheckState.HELD]
        calls = len(self.evidence.tools) if self.evidence else self.calls
        return self.model_copy(update={"evidence": None, "checks": notable, "calls": calls})
