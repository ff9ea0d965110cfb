"""What each finding does to the verdict."""

from enum import IntEnum

from passgate.records import Code


class Effect(IntEnum):
    """The strongest effect among the findings decides."""

    NONE = 0
    NO_BASELINE = 1
    IMPASSE = 2
    """No answer, and running again would give none."""
    OUTAGE = 3
    """No answer this time."""
    BLOCK = 4


_CODES = {
    Effect.BLOCK: (
        Code.ERRORS_ROSE,
        Code.FIRST_VIOLATION,
        Code.TASKS_VIOLATE,
        Code.VIOLATIONS_ROSE,
        Code.TASKS_BROKE,
        Code.SUITE_DROPPED,
        Code.SLICE_DROPPED,
        Code.METRIC_WORSE,
        Code.BELOW_FLOOR,
    ),
    Effect.OUTAGE: (
        Code.INCOMPLETE_RUN,
        Code.MISSING_TRIALS,
        Code.STOPPED,
        Code.RETESTS_ERRORED,
        Code.TOO_MANY_ERRORS,
        Code.TOUCHED_TRIALS_ERRORED,
        Code.SLICE_ERRORED,
        Code.NOTHING_GRADED,
        Code.UNGRADED_TASKS,
        Code.BASE_AGENT_OUTAGE,
    ),
    Effect.IMPASSE: (
        Code.CAP_REACHED,
        Code.CHECK_ERRORED,
        Code.SERVER_FAILED,
        Code.TIMEOUTS_UNEXPLAINED,
        Code.GATEWAY_UNUSED,
        Code.BASELINE_REQUIRED,
        Code.BASE_AGENT_UNPROVEN,
        Code.BASELINE_TOO_THIN,
        Code.EDITED_TASKS_FELL,
        Code.TOO_MUCH_COVER_LOST,
        Code.NO_SOURCE_OF_CALLS,
        Code.REQUEST_REPLACED,
        Code.CONFIG_OVERRIDDEN,
        Code.NOTHING_PASSED,
        Code.NOTHING_IN_COMMON,
        Code.TOO_FEW_TRIALS,
        Code.SLICE_TOO_SMALL,
        Code.METRIC_UNMEASURED,
        Code.UNSETTLED_TASKS,
        Code.UNUSABLE_BASELINE,
        Code.UNRELATED_BASELINE,
        Code.UNCONFIRMED_DROP,
    ),
    Effect.NO_BASELINE: (Code.EMPTY_STORE,),
    Effect.NONE: (
        Code.NO_DROP,
        Code.FLOOR_UNSURE,
        Code.FLOOR_UNTESTED,
        Code.METRIC_ROSE,
        Code.METRIC_UNSURE,
        Code.METRIC_DRIFT,
        Code.NOT_COMPARED,
        Code.COVER_LOST,
        Code.MODEL_RENAMED,
        Code.ERRORS_CLEARED,
        Code.DRIFT,
        Code.DROP_WAS_LUCK,
        Code.BASE_AGENT_STEADY,
        Code.BASE_AGENT_BETTER,
        Code.BASE_AGENT_UNGRADED,
        Code.NEW_VIOLATIONS,
        Code.MODELS_UNKNOWN,
        Code.SETTINGS_HELD,
        Code.ROUNDS_RUN,
        Code.PARTLY_COMPARED,
        Code.NO_BASELINE_TRIALS,
    ),
}

EFFECTS = {code: effect for effect, codes in _CODES.items() for code in codes}
"""The weightiest first, which is the order in which findings are told."""
