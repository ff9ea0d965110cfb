"""One graded attempt at one task."""

from enum import StrEnum
from functools import lru_cache
from operator import not_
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
    USER = "user"
    """The simulated user's."""
    SERVER = "server"
    """An MCP server of the agent's did not connect."""


class TrialError(Record):
    kind: ErrorKind
    """Whose fault it was."""
    message: str
    """What happened."""
    fatal: bool = False
    """It stopped the run, as a refused key does. Resuming runs this trial again."""
    repeats: bool = False
    """A check gave it again on the same evidence, so what the agent did is the cause."""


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
    """The key of the task under which the check stands."""
    type: str
    """The type of check."""
    state: CheckState
    """What became of it."""
    reason: str = ""
    """Why it did not hold."""
    score: float | None = None
    """The number that the judge or a Python check gave."""
    turn: int | None = None
    """The turn of a conversation in which it failed."""


class Purpose(StrEnum):
    """Why the gate asked for a trial."""

    ROUND = "round"
    RETRY = "retry"
    """Stands in for a trial of a round that errored."""
    RETEST = "retest"
    """A further look at a suspect task, which the suite test must not see."""
    ERRORS = "errors"
    """One of a pair that both agents run side by side, to see which of them has more errors."""
    DRIFT = "drift"
    """The base agent repeats a trial of the change, to show whether the provider has changed."""
    FORMER = "former"
    """The base agent runs an edited task as it was when the baseline was measured."""
    TOP_UP = "top-up"
    """The base agent adds a trial to a baseline that has too few."""
    SPARE = "spare"
    """It was started ahead of time, and then not needed. It counts only in the bill."""
    PROOF = "proof"
    """The base agent replays a recording. No run file holds these."""


class Edit(Record):
    """Words that a change has replaced in what the model is told, between some that it has not."""

    place: str
    """Such as the system prompt."""
    before: str = ""
    """The unchanged words before them."""
    old: str = ""
    """The words that the recording has."""
    new: str = ""
    """The words that stand in their place."""
    after: str = ""
    """The unchanged words after them."""


class Reuse(Record):
    """What became of the recording that a trial started from."""

    before: Status = Status.ERROR
    """How the recorded trial was graded."""
    replies: int = 0
    """How many of the agent's requests it answered."""
    user_replies: int = 0
    """How many of the simulated user's requests it answered."""
    live_from: Literal["agent", "user", "judge"] | None = None
    """Who first asked for something that it does not hold."""
    step: str | None = None
    """The tool or message at which that was."""
    difference: str | None = None
    """How that request differed from the recorded one."""
    edits: list[Edit] = Field(default_factory=list, exclude_if=not_)
    """The first few in the prose of that request."""
    refused: bool = False
    """The provider would not go on from the recorded replies."""
    number: int | None = None
    """Of the recorded trial."""
    moved: bool = False
    """Its replies were served with the dates of another day, or notably later times."""
    outdated: bool = False
    """A reply held a value that could not be renamed, such as tomorrow's date."""
    paid: Usage | None = Field(default_factory=Usage)
    """What the live requests spent."""
    saved: Usage | None = Field(default_factory=Usage)
    """Each is of the agent, the user and the judge together."""


class Trial(Record):
    type: Literal["trial"] = "trial"
    """It marks the line of a trial."""
    task: str
    """The id of its task."""
    trial: int = Field(ge=0)
    """Its number among the task's trials, from 0."""
    status: Status
    """A failure is the agent's doing, and an error is the provider's or passgate's."""
    reasons: list[str] = Field(default_factory=list)
    """Why it did not pass."""
    error: TrialError | None = None
    """What went wrong, if that was not the agent's doing."""
    outcome: bool | None = None
    """Whether the checks under `outcome` held."""
    behavior: bool | None = None
    """Whether the checks under `behavior` held."""
    constraints: bool | None = None
    """Whether those under `constraints` held. Each of the three is None if it could not be
    graded."""
    agent_failure: str | None = None
    """How the agent itself gave out (a crash, a timeout), whatever the checks say."""
    crashed: bool = False
    """The agent ended with an error of its own."""
    timed_out: bool = False
    """It ran out of time or gave up on a reply, with no rate limit or failed reply to blame."""
    uncalled: bool = False
    """The agent is behind the gateway, and answered without calling it."""
    checks: list[CheckResult] = Field(default_factory=list)
    """The result of each check."""
    scores: dict[str, float] = Field(default_factory=dict)
    """By the names that its checks give as `score`."""
    calls: int | None = 0
    """How many tool calls were seen or reported. None if a table does not say."""
    over_budget: list[str] = Field(default_factory=list)
    """The parts of the task's `budget` that it went over."""
    purpose: Purpose = Purpose.ROUND
    """Why the gate asked for it: a `round`, a `retry` or a `retest`, or `errors` beside the base
    agent. A `spare` one was started early and not needed, so it counts only in the bill. The base
    agent also has `drift`, and `former` for an edited task as it was before."""
    round: int | None = Field(default=None, ge=0)
    """Its place among the task's trials of that purpose. None where that is `trial`."""
    attempt: int = Field(default=0, ge=0)
    """How many attempts at that round had ended in an error before it."""
    evidence: Evidence | None = None
    """What the agent did."""
    usage: Usage | None = None
    """The agent's own."""
    models: list[ModelUse] = Field(default_factory=list)
    """Its requests, by model or service."""
    unserved: list[str] = Field(default_factory=list)
    """The method and path of each kind of request that the gateway did not serve."""
    user_usage: Usage | None = Field(default_factory=Usage)
    """The simulated user's."""
    judge_usage: Usage | None = Field(default_factory=Usage)
    """The judge's."""
    carried: Usage | None = None
    """The part of those that an earlier attempt or an earlier gate has paid for."""
    kept: bool = False
    """An earlier gate of the same change has paid for all that it needed."""
    duration: float | None = None
    """A reused reply counts here and in the usage as it did when it was recorded."""
    recorded: bool = False
    """Its traffic was to be kept."""
    reuse: Reuse | None = None
    """What became of the recording that it started from."""

    @property
    def usages(self) -> list[Usage | None]:
        return [self.usage, self.user_usage, self.judge_usage]

    @property
    def paid(self) -> Usage | None:
        if self.kept:
            return Usage()
        whole = self.reuse.paid if self.reuse else Usage.total(self.usages)
        return whole.less(self.carried) if whole and self.carried else whole

    @property
    def reused(self) -> bool:
        """Whether its recording answered every request."""
        return self.reuse is not None and self.reuse.live_from is None

    @property
    def is_free(self) -> bool:
        return self.kept or self.reused

    @property
    def touched(self) -> bool:
        """Whether it left the recording of a graded trial, and so needed the provider."""
        return self.reuse is not None and not self.reused and self.reuse.before is not Status.ERROR

    @property
    def is_unfit(self) -> bool:
        """Whether it could not go on from its recording, so that its task must run fresh."""
        return bool(self.reuse and (self.reuse.refused or self.reuse.outdated))

    @property
    def graded(self) -> bool:
        return self.status is not Status.ERROR

    @property
    def gave_out(self) -> bool:
        return self.crashed or self.agent_failure is not None

    @property
    def ungradable(self) -> bool:
        """Whether a check cannot grade what the agent did, however often it is run."""
        return not self.graded and bool(self.error and self.error.repeats)

    @property
    def violated(self) -> bool:
        return self.constraints is False

    @property
    def calls_made(self) -> int | None:
        """With or without its evidence."""
        return len(self.evidence.tools) if self.evidence else self.calls

    def slim(self) -> Self:
        """Without what only a reader of this one trial needs, so that many fit in memory."""
        notable = [check for check in self.checks if check.state is not CheckState.HELD]
        usages = {"user_usage": _shared(self.user_usage), "judge_usage": _shared(self.judge_usage)}
        slim = self.model_copy(
            update={"evidence": None, "checks": notable, "calls": self.calls_made} | usages
        )
        slim.model_fields_set.clear()  # Nothing reads it, and it takes 2 KB.
        return slim


@lru_cache
def _shared(usage: Usage | None) -> Usage | None:
    """One object for equal usages. Most are zero, and each takes 1 KB."""
    return usage
