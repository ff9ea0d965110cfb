"""Which tasks moved from one baseline to the next, and whether chance explains that.

Baselines that share trials through reuse differ by less than these tests allow for, so sharing can
hide a move but cannot fake one.
"""

from collections.abc import Collection, Mapping
from heapq import nsmallest

from passgate.records import Decline, Direction, Movers, Moves, TaskMove
from passgate.stats.decline import Counts, pairs_of
from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.pairs import Pairs, profile_of
from passgate.stats.tasktests import TaskTests
from passgate.suite.config import THIN_TRIALS

MOST_LISTED = 10
SUDDEN = 2 / 3
"""The share of a decline that must have come in one step."""

Names = Mapping[str, str | None]
"""By the keys of `Counts`, each task's id, or None if it is held out."""


def moves(since: str, before: Counts, after: Counts, names: Names, alpha: float) -> Moves:
    """Where nothing changed, it says that any task moved with a chance of about `alpha` at most."""
    pairs = pairs_of(before, after)

    def movers(keys: Collection[str], most: int) -> Movers:
        def order(key: str) -> tuple[float, bool, bool, str]:
            size = round(abs(pairs[key].difference), 9)
            return -size, not names.get(key), key not in names, names.get(key) or ""

        tasks = [
            TaskMove(
                task=names.get(key),
                held_out=key in names and names[key] is None,
                before=before[key],
                after=after[key],
            )
            for key in nsmallest(most, keys, key=order)
        ]
        return Movers(total=len(keys), tasks=tasks)

    def falls(own: Pairs) -> Direction:
        if not (lower := {key for key, pair in own.items() if pair.difference < 0}):
            return Direction()
        clear, is_wide = set(TaskTests(own).moved(alpha / 2)), _fell_clearly(own, alpha)
        rest = {key: pair for key, pair in own.items() if key not in clear}
        together = is_wide and _fell_clearly(rest, alpha)
        # In a flaky suite, a thin baseline cannot show even this much to be more than chance.
        whole = {
            key
            for key, pair in rest.items()
            if pair.difference == -1 and min(pair.base_trials, pair.trials) >= THIN_TRIALS
            if not together
        }
        return Direction(
            pass_rate=is_wide,
            clearly=movers(clear, MOST_LISTED),
            perhaps=movers(whole, MOST_LISTED),
            others=movers(lower - clear - whole, MOST_LISTED if together else 0),
        )

    swapped = {key: pair.swapped() for key, pair in pairs.items()}
    return Moves(since=since, tasks=len(pairs), fell=falls(pairs), rose=falls(swapped))


def is_sudden(decline: Decline, before: Counts, after: Counts, alpha: float) -> bool:
    """Given its steepest step. In a slow decline of noisy baselines, luck can make that steep."""
    if decline.baselines == 1:
        return True
    is_most = -min(decline.commits.values()) >= SUDDEN * decline.drop
    return is_most and _fell_clearly(pairs_of(before, after), alpha / decline.baselines)


def _fell_clearly(pairs: Pairs, alpha: float) -> bool:
    """A history has many steps, so each is held to a tenth of `alpha`."""
    return at_most(suite_p_value(profile_of(pairs)), alpha / 10)
