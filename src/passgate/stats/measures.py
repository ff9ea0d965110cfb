"""What is tested for a drop, and how the tests share `alpha`."""

from enum import Enum, auto
from typing import NamedTuple

from passgate.records import Tally
from passgate.stats.trials import Outcome, Tallies, shared_tally
from passgate.suite.config import GatePolicy

_ERRORS, _SLICES, _METRICS, _FLOOR = 0.05, 0.22, 0.15, 0.2
"""The parts of `alpha` for the test of errors, all slices together, all metrics, and the floor."""


class Measure(Enum):
    PASSES = auto()
    CONSTRAINTS = auto()
    """A trial succeeds if it keeps every hard constraint."""

    def of(self, tallies: Tallies) -> Tallies:
        """With this measure's successes as the passes, so that the same tests serve for all."""
        if self is Measure.PASSES:
            return tallies
        return {task: _keeping(tally) for task, tally in tallies.items()}

    def succeeds(self, outcome: Outcome) -> bool:
        return outcome.passed if self is Measure.PASSES else not outcome.violated


class Share(NamedTuple):
    """The parts of `alpha` for one measure's suite test, and for all its task tests together."""

    suite: float
    tasks: float


def shares(
    policy: GatePolicy, *, baseline_violates: bool, tests_errors: bool = False
) -> dict[Measure, Share]:
    """The measures that are tested. Where the first violation blocks, a test could add nothing."""
    alpha = policy.alpha * (1 - _SLICES * bool(policy.slices) - _METRICS * bool(policy.metrics))
    alpha -= floor_level(policy)
    # The task tests are too coarse to use all of their part, so they can best spare some.
    spared = errors_level(policy) * tests_errors
    if policy.constraints == "test" or (policy.constraints == "block" and baseline_violates):
        return {
            Measure.PASSES: Share(0.4 * alpha, 0.3 * alpha - spared),
            Measure.CONSTRAINTS: Share(0.2 * alpha, 0.1 * alpha),
        }
    return {Measure.PASSES: Share(alpha / 2, alpha / 2 - spared)}


def errors_level(policy: GatePolicy) -> float:
    return policy.alpha * _ERRORS


def floor_level(policy: GatePolicy) -> float:
    return policy.alpha * _FLOOR if policy.floor else 0.0


def slice_level(policy: GatePolicy) -> float:
    return policy.alpha * _SLICES / len(policy.slices)


def metric_level(policy: GatePolicy) -> float:
    return policy.alpha * _METRICS / len(policy.metrics)


def violates(tallies: Tallies) -> bool:
    return any(tally.violations for tally in tallies.values())


def _keeping(tally: Tally) -> Tally:
    # A trial can break a constraint and still end ungraded, so violations can outnumber trials.
    graded, retests = tally.graded, tally.retests_passed + tally.retests_failed
    in_rounds = min(tally.violations - tally.retest_violations, graded)
    in_retests = min(tally.retest_violations, retests)
    return shared_tally(
        passed=graded - in_rounds,
        failed=in_rounds,
        errors=tally.errors,
        retests_passed=retests - in_retests,
        retests_failed=in_retests,
    )
