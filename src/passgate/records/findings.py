"""The facts from which a verdict is made."""

from enum import StrEnum
from typing import Self

from pydantic import Field

from passgate.records.base import Record


class Code(StrEnum):
    """What was found. Other programs read these values, so they never change."""

    FIRST_VIOLATION = "first-violation"
    TASKS_VIOLATE = "tasks-violate"
    VIOLATIONS_ROSE = "violations-rose"
    TASKS_BROKE = "tasks-broke"
    SUITE_DROPPED = "suite-dropped"
    SLICE_DROPPED = "slice-dropped"
    METRIC_WORSE = "metric-worse"
    ERRORS_ROSE = "errors-rose"
    BELOW_FLOOR = "below-floor"

    INCOMPLETE_RUN = "incomplete-run"
    MISSING_TRIALS = "missing-trials"
    STOPPED = "stopped"
    RETESTS_ERRORED = "retests-errored"
    TOO_MANY_ERRORS = "too-many-errors"
    TOUCHED_TRIALS_ERRORED = "touched-trials-errored"
    SLICE_ERRORED = "slice-errored"
    NOTHING_GRADED = "nothing-graded"
    UNGRADED_TASKS = "ungraded-tasks"
    BASE_AGENT_OUTAGE = "base-agent-outage"

    CAP_REACHED = "cap-reached"
    CHECK_ERRORED = "check-errored"
    SERVER_FAILED = "server-failed"
    TIMEOUTS_UNEXPLAINED = "timeouts-unexplained"
    GATEWAY_UNUSED = "gateway-unused"
    BASELINE_REQUIRED = "baseline-required"
    BASE_AGENT_UNPROVEN = "base-agent-unproven"
    BASELINE_TOO_THIN = "baseline-too-thin"
    EDITED_TASKS_FELL = "edited-tasks-fell"
    TOO_MUCH_COVER_LOST = "too-much-cover-lost"
    NO_SOURCE_OF_CALLS = "no-source-of-calls"
    REQUEST_REPLACED = "request-replaced"
    CONFIG_OVERRIDDEN = "config-overridden"
    NOTHING_PASSED = "nothing-passed"
    NOTHING_IN_COMMON = "nothing-in-common"
    TOO_FEW_TRIALS = "too-few-trials"
    SLICE_TOO_SMALL = "slice-too-small"
    METRIC_UNMEASURED = "metric-unmeasured"
    UNSETTLED_TASKS = "unsettled-tasks"
    UNUSABLE_BASELINE = "unusable-baseline"
    UNRELATED_BASELINE = "unrelated-baseline"
    UNCONFIRMED_DROP = "unconfirmed-drop"

    EMPTY_STORE = "empty-store"

    NO_DROP = "no-drop"
    FLOOR_UNSURE = "floor-unsure"
    FLOOR_UNTESTED = "floor-untested"
    METRIC_ROSE = "metric-rose"
    METRIC_UNSURE = "metric-unsure"
    METRIC_DRIFT = "metric-drift"
    NOT_COMPARED = "not-compared"
    COVER_LOST = "cover-lost"
    DRIFT = "drift"
    DROP_WAS_LUCK = "drop-was-luck"
    BASE_AGENT_STEADY = "base-agent-steady"
    BASE_AGENT_BETTER = "base-agent-better"
    BASE_AGENT_UNGRADED = "base-agent-ungraded"
    NEW_VIOLATIONS = "new-violations"
    MODEL_RENAMED = "model-renamed"
    ERRORS_CLEARED = "errors-cleared"
    MODELS_UNKNOWN = "models-unknown"
    SETTINGS_HELD = "settings-held"
    ROUNDS_RUN = "rounds-run"
    PARTLY_COMPARED = "partly-compared"
    NO_BASELINE_TRIALS = "no-baseline-trials"


class Finding(Record):
    code: Code
    tasks: list[str] = Field(default_factory=list)
    figures: dict[str, int | float | str] = Field(default_factory=dict)
    """Numbers, and names of passgate's own, such as the side of a comparison."""
    details: dict[str, str] = Field(default_factory=dict)
    """By task, what was seen. This can quote an agent or a provider."""

    @classmethod
    def of(cls, code: Code, tasks: list[str] | None = None, **figures: float | str) -> Self:
        return cls(code=code, tasks=tasks or [], figures=figures)
