"""The mean over tasks of the candidate's pass rate minus the baseline's, with its interval."""

from math import ceil, fsum, sqrt
from statistics import NormalDist
from typing import NamedTuple, Self

from passgate.stats.estimates import rate_interval
from passgate.stats.pairs import Pair, Profile


class MeanDifference(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def possible_drop(self) -> float:
        return max(0.0, -self.low)

    def given_drop(self, p_value: float, alpha: float) -> Self:
        """In a small suite the exact test can prove a drop that the interval is too coarse for.

        The upper end is then the one that the p-value implies.
        """
        if self.high < 0 or self.mean >= 0:
            return self
        share = NormalDist().inv_cdf(alpha) / NormalDist().inv_cdf(max(p_value, 1e-300))
        return self._replace(high=self.mean * (1 - share))


def estimate_difference(profile: Profile, alpha: float) -> MeanDifference:
    """For this suite, not for others like it. Each end of the interval errs with chance `alpha`."""
    tasks = profile.total()
    # Rounded, so that rises and falls that cancel give 0 and not a drop of 1e-18.
    mean = round(fsum(pair.difference * count for pair, count in profile.items()) / tasks, 14) + 0.0
    variance = fsum(_variance(pair, mean, tasks) * count for pair, count in profile.items())
    z = NormalDist().inv_cdf(1 - alpha)
    margin = sqrt(z**2 * variance + _unseen(profile, z) ** 2) / tasks
    return MeanDifference(
        mean, max(-_most_to_lose(profile), mean - margin), min(1.0, mean + margin)
    )


def _most_to_lose(profile: Profile) -> float:
    """The pass rate cannot drop by more than it was."""
    fewest = min(pair.base_trials for pair in profile)
    passes = fewest * fsum(pair.base_rate * count for pair, count in profile.items())
    trials = fewest * profile.total()
    return rate_interval(min(ceil(passes), trials), trials)[1]


def _variance(pair: Pair, mean: float, tasks: int) -> float:
    if min(pair.base_trials, pair.trials) > 1:
        before, after = pair.base_rate * (1 - pair.base_rate), pair.rate * (1 - pair.rate)
        return before / (pair.base_trials - 1) + after / (pair.trials - 1)
    # One trial shows no spread of its own. The spread between tasks holds it, and errs high.
    return (pair.difference - mean) ** 2 * tasks / (tasks - 1) if tasks > 1 else 1.0


def _unseen(profile: Profile, z: float) -> float:
    """Room for outcomes too rare to have shown up, as in Wilson's interval.

    Without it, eight passes in eight trials would prove that the agent never fails.
    """
    rooms = {pair: z**2 / min(pair.base_trials, pair.trials) for pair in profile}
    typical = fsum(rooms[pair] * count for pair, count in profile.items()) / profile.total()
    return max(typical, min(1.0, max(rooms.values())))
