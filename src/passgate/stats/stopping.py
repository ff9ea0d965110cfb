"""When further rounds are not worth their cost. Stopping can never add a false block."""

from collections import Counter
from enum import StrEnum
from math import exp

from passgate.stats.belief import Belief
from passgate.stats.difference import estimate_difference
from passgate.stats.flips import Flips
from passgate.stats.pairs import Profile
from passgate.stats.significance import RepeatedLooks

HOPELESS = 0.25
"""A p-value from which more trials hardly ever lead to a significant one."""
LIKELY = 0.15
"""One below which a smaller drop than `detect` is worth the trials of both agents."""


class StopReason(StrEnum):
    CLEAR = "clear"
    """The tests have found a regression."""
    RULED_OUT = "ruled-out"
    """A drop of `detect` is ruled out."""
    NOTHING_TO_GAIN = "nothing-to-gain"
    """It is not, as in any small suite, but the rounds that are left would hardly find one."""
    LAST_ROUND = "last-round"
    LAST_RECORDING = "last-recording"


def reason_to_stop(profile: Profile, belief: Belief, looks: RepeatedLooks) -> StopReason | None:
    policy = looks.policy
    rounds_left = policy.max_rounds - looks.rounds
    if not rounds_left:
        return StopReason.LAST_ROUND
    if not belief.suite_rate:
        return StopReason.NOTHING_TO_GAIN
    difference = estimate_difference(profile, policy.alpha)
    unchanged = belief.log_likelihood(profile, 0.0)
    tolerated = 2 * policy.alpha

    def odds(drop: float) -> float:
        return exp(min(0.0, belief.log_likelihood(profile, drop) - unchanged))

    # The interval alone lets one real drop in twenty through at each look. The odds also see
    # *which* tasks failed: a failure of a reliable task says more than one of a flaky task.
    if difference.possible_drop < policy.detect and odds(policy.detect) <= tolerated:
        return StopReason.RULED_OUT
    level = looks.levels(profile)[-1]
    size = policy.max_rounds if looks.thin else 0
    topped_up = Counter(each.with_baseline_of(size) for each in profile.elements())
    if difference.mean >= 0 and all(
        odds(drop) * belief.chance_to_catch(topped_up, drop, rounds_left, level) <= tolerated
        for drop in _doublings(policy.detect)
    ):
        return StopReason.NOTHING_TO_GAIN
    return None


def reason_to_stop_paired(flips: Flips, looks: RepeatedLooks) -> StopReason | None:
    """Most trials are free here, so a drop of half the size is looked for."""
    if flips.difference(looks.policy.alpha).possible_drop < looks.policy.detect / 2:
        return StopReason.RULED_OUT
    if looks.rounds < looks.most_rounds:
        return None
    return (
        StopReason.LAST_ROUND
        if looks.rounds >= looks.policy.max_rounds
        else StopReason.LAST_RECORDING
    )


def _doublings(drop: float) -> list[float]:
    return [drop, *_doublings(drop * 2)] if drop < 1 else []
