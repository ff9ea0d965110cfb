"""Whether an agent does about as well as it did.

These tests only ever withhold trust, so most are not corrected for the number of tasks.
"""

from passgate.records import Tally
from passgate.stats.exact import at_most, suite_p_value, task_p_value
from passgate.stats.measures import Measure
from passgate.stats.pairs import Pair, paired, profile_of
from passgate.stats.tasktests import RELIABLE, TaskTests, looks_broken
from passgate.stats.trials import Tallies
from passgate.suite.config import FULL_TRIALS


def clearly_fell(before: Tally, after: Tally, alpha: float) -> bool:
    if not (before.graded and after.graded):
        return False
    pair = Pair(before.passed, before.graded, after.passed, after.graded)
    pair = pair.plus(after.retests_passed, after.retests_failed)
    return at_most(task_p_value(pair), alpha) or (pair.base_rate >= RELIABLE and looks_broken(pair))


def fallen_tasks(before: Tallies, after: Tallies, alpha: float) -> list[str]:
    """Those that fell alone or as part of a wider drop, or that break a constraint anew."""
    fallen = {task for task, now in after.items() if now.violations and not before[task].violations}
    for measure in Measure:
        then, now = measure.of(before), measure.of(after)
        pairs = paired(then, now)
        widely = at_most(suite_p_value(profile_of(pairs)), alpha)
        fallen.update(
            task
            for task, pair in pairs.items()
            if (widely and pair.difference < 0) or clearly_fell(then[task], now[task], alpha)
        )
    return sorted(fallen)


def collapsed_tasks(before: Tallies, after: Tallies, alpha: float) -> list[str]:
    """Those whose fall is too deep for chance to explain, even in a suite of this size."""
    pairs = paired(before, after)
    total = {task for task, pair in pairs.items() if pair.difference == -1 and pair.trials > 1}
    if at_most(suite_p_value(profile_of(pairs)), alpha / 10):
        # Few trials cannot show that of one task, but a mishap strikes several.
        thin = {task: pair for task, pair in pairs.items() if pair.trials < FULL_TRIALS}
        total.update(
            t for t, pair in thin.items() if pair.base_rate >= RELIABLE and looks_broken(pair)
        )
    return sorted(total.union(TaskTests(pairs).moved(alpha))) if pairs else []
