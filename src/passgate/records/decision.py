"""What the statistics take, and what they conclude."""

from enum import StrEnum

from pydantic import Field

from passgate.records.base import Record
from passgate.records.findings import Code, Finding
from passgate.records.reuse import Touch
from passgate.records.run import Source


class Verdict(StrEnum):
    PASS = "pass"
    REGRESSION = "regression"
    INCONCLUSIVE = "inconclusive"
    NO_BASELINE = "no-baseline"


class Tally(Record):
    """One task's trials on one side. Retests are counted apart from `passed` and `failed`."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    """Trials that stayed ungraded; an error that a retry made good is not one."""
    missing: int = 0
    """Planned, and never run."""
    violations: int = 0
    """Trials, retests included, that broke a hard constraint."""
    retests_passed: int = 0
    retests_failed: int = 0
    retest_violations: int = 0
    """Those of `violations` that were in retests."""
    touched: int = 0
    """The trials, without retests, that left their recording and went live."""
    touched_errors: int = 0
    """Those of them that stayed ungraded."""
    ungradable: int = Field(default=0, exclude=True)
    """Those of `errors` that a check gave twice on the same evidence, and so are no outage."""

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def rate(self) -> float | None:
        return self.passed / self.graded if self.graded else None


class Figures(Record):
    """One side's totals. Rates are means over the tasks that have a graded trial."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    missing: int = 0
    tasks: int = 0
    graded_tasks: int = 0
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    pass_at_k: dict[str, float | None] = Field(default_factory=dict)
    pass_hat_k: dict[str, float | None] = Field(default_factory=dict)


class TaskComparison(Record):
    task: str
    baseline: Tally
    candidate: Tally
    partners: Tally | None = None
    """Those of the baseline's trials that the candidate's are set against, if not all are."""
    difference: float | None = None
    """The candidate's pass rate, retests included, minus that of those trials."""
    p_value: float | None = None


class MetricComparison(Record):
    """`before` and `after` are means over the tasks that have the metric on both sides."""

    name: str
    before: float
    after: float
    pairs: int
    tolerance: float | str | None = None
    """None if `gate.metrics` does not name it."""
    p_value: float | None = None
    """Of its being worse than that tolerates."""


class SliceComparison(Record):
    name: str
    tasks: int
    before: float
    after: float
    p_value: float


class Statistics(Record):
    """The figures of a comparison."""

    difference: float | None = None
    """The mean over tasks of the candidate's pass rate minus the baseline's."""
    interval: tuple[float, float] | None = None
    confidence: float | None = None
    """The level of `interval`."""
    p_value: float | None = None
    """Of the suite test."""
    paired: bool = False
    """Whether that was the sign test. The baseline's figures then cover only the paired trials."""
    suite_dropped: bool = False
    """Whether the suite test found a drop. A regression can also rest on single tasks."""
    possible_drop: float | None = None
    """The largest drop that the trials have not ruled out; 0 if every drop is."""
    broken_tasks: list[str] = Field(default_factory=list)
    improved_tasks: list[str] = Field(default_factory=list)
    flaky_tasks: list[str] = Field(default_factory=list)
    ungraded_tasks: list[str] = Field(default_factory=list)
    """Passed in the baseline, and cannot be judged: they have no graded trial now, or they fell
    after an edit and nothing shows why."""
    violating_tasks: list[str] = Field(default_factory=list)
    """Broke a hard constraint, which they never did in the baseline."""
    baseline: Figures = Field(default_factory=Figures)
    candidate: Figures = Field(default_factory=Figures)
    tasks: list[TaskComparison] = Field(default_factory=list)
    """The tasks on both sides, worst first."""
    metrics: list[MetricComparison] = Field(default_factory=list)
    slices: list[SliceComparison] = Field(default_factory=list)


class Decision(Statistics):
    verdict: Verdict
    reasons: list[str]
    """Plain sentences: the deciding one first, and the way to a pass last. They count tasks and
    never name them, so that a report can quote the names safely or withhold them."""
    findings: list[Finding] = Field(default_factory=list)
    """All that the verdict and the reasons were made from."""
    acceptable: bool = False
    """Whether the accept label can clear it: a regression, or a doubt that is no outage."""
    drifted_tasks: list[str] = Field(default_factory=list)
    """The base agent is proven and fell on these too, so its fresh trials judged them."""
    lost_tasks: list[str] = Field(default_factory=list)
    """Passed in the baseline, and are no longer guarded."""

    def found(self, *codes: Code) -> list[Finding]:
        return [finding for finding in self.findings if finding.code in codes]


class Outlook(Record):
    """What the gate can be expected to spend and to catch."""

    tasks: int
    baseline_trials: int
    max_rounds: int
    expected_trials: float
    """For a change that does no harm."""
    most_trials: int
    detectable_drop: float | None
    """The smallest drop that is caught with the forecast's `power`; None if none is."""


class Forecast(Record):
    power: float
    now: Outlook
    is_measured: bool = False
    """An earlier gate has measured this very agent. The other figures are of a new draw."""
    reliable_tasks: int
    """How many tasks pass so often that the gate would name one that broke alone."""
    below_floor: float | None = None
    """The chance that `gate.floor`, if it is set, blocks a change that does no harm."""
    source: Source = Source.LIVE
    """Of the baseline."""
    expected_tokens: int | None = None
    expected_cost: float | None = None
    touch: Touch | None = None
    """Of the change in the checkout, if the baseline has recordings to reuse."""
    paid_trials: float | None = None
    """How many of the expected trials then call the model."""
