"""One task's graded trials on both sides: all that the tests look at."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Self

from passgate.records import Tally


class Pair(NamedTuple):
    base_passed: int
    base_trials: int
    passed: int
    trials: int

    @property
    def base_rate(self) -> float:
        return self.base_passed / self.base_trials

    @property
    def rate(self) -> float:
        return self.passed / self.trials

    @property
    def difference(self) -> float:
        return self.rate - self.base_rate

    def plus(self, passed: int, failed: int) -> Self:
        """With more trials of the candidate."""
        trials = self.trials + passed + failed
        return type(self)(self.base_passed, self.base_trials, self.passed + passed, trials)

    def with_baseline_of(self, trials: int) -> Self:
        """As it may look once the baseline has at least so many trials."""
        if self.base_trials >= trials:
            return self
        return type(self)(self.base_passed * trials // self.base_trials, trials, *self[2:])

    def swapped(self) -> Self:
        """With the sides exchanged, so that a test for a drop becomes one for a rise."""
        return type(self)(self.passed, self.trials, self.base_passed, self.base_trials)


Pairs = Mapping[str, Pair]

Profile = Counter[Pair]
"""How many tasks have each pair of counts. Even a large suite has few different ones."""


def paired(baseline: Mapping[str, Tally], candidate: Mapping[str, Tally]) -> dict[str, Pair]:
    """The tasks that have a graded trial on both sides, without their retests."""
    pairs = {}
    for task, after in candidate.items():
        before = baseline.get(task)
        if before is not None and (
            pair := _pair(before.passed, before.failed, after.passed, after.failed)
        ):
            pairs[task] = pair
    return pairs


@lru_cache(maxsize=8192)
def _pair(base_passed: int, base_failed: int, passed: int, failed: int) -> Pair | None:
    pair = Pair(base_passed, base_passed + base_failed, passed, passed + failed)
    return pair if pair.base_trials and pair.trials else None


def with_retests(
    pairs: Pairs, baseline: Mapping[str, Tally], candidate: Mapping[str, Tally]
) -> dict[str, Pair]:
    """The baseline's are the trials with which the base agent answered the candidate's."""
    retested = dict(pairs)
    for task, pair in pairs.items():
        then, now = baseline[task], candidate[task]
        if now.retests_passed or now.retests_failed:
            pair = pair.swapped().plus(then.retests_passed, then.retests_failed).swapped()
            retested[task] = pair.plus(now.retests_passed, now.retests_failed)
    return retested


def profile_of(pairs: Pairs) -> Profile:
    """Sorted, so that the order of the tasks cannot even change how a sum is rounded."""
    return Counter(dict(sorted(Counter(pairs.values()).items())))
