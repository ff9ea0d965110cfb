"""The suite test and the task tests of one measure, within their share of `alpha`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from passgate.stats.boundaries import look_levels
from passgate.stats.exact import at_most, running_p_value, suite_p_value, task_p_value
from passgate.stats.flips import Flips, sign_levels
from passgate.stats.measures import Share
from passgate.stats.pairs import Pair, Pairs, Profile, profile_of
from passgate.stats.tasktests import TaskTests, broken_so_far, can_be_convicted
from passgate.suite.config import FULL_TRIALS, MOST_ROUNDS, GatePolicy


class Significance(NamedTuple):
    """What the tests found, which may be nothing."""

    p_value: float
    suite_dropped: bool
    broken: list[str]

    @property
    def regression(self) -> bool:
        return self.suite_dropped or bool(self.broken)


@dataclass(frozen=True)
class Looks(ABC):
    """How often the trials were looked at decides the levels that they must reach."""

    policy: GatePolicy
    share: Share
    flips: Flips | None = field(default=None, kw_only=True)
    """Where trials are paired, the suite test is the sign test of these."""

    def suite_p_value(self, pairs: Pairs) -> float:
        return self.flips.p_value if self.flips else suite_p_value(profile_of(pairs))

    @abstractmethod
    def examine(self, pairs: Pairs, retested: Pairs) -> Significance:
        """`retested` has the retests too, which `pairs` leaves out."""

    @abstractmethod
    def can_block(self, pairs: Pairs) -> bool:
        """Whether a candidate that failed every trial would be found out."""

    @abstractmethod
    def p_value(self, pair: Pair) -> float:
        """Of one task, before the correction for their number."""

    def trials_needed(self, pairs: Pairs) -> int | None:
        """The fewest trials of each task, on each side, at which `can_block` holds.

        None if that is more than a gate can have rounds.
        """
        trials = min(min(pair.base_trials, pair.trials) for pair in pairs.values()) + 1
        while trials <= MOST_ROUNDS:
            worst = {
                task: Pair(pair.base_passed * trials // pair.base_trials, trials, 0, trials)
                for task, pair in pairs.items()
            }
            if self._with_rounds(trials).can_block(worst):
                return trials
            trials += 1 + trials // 10
        return None

    def _with_rounds(self, rounds: int) -> Self:
        return self


class OneLook(Looks):
    """For a number of trials that was fixed before the run."""

    def examine(self, pairs: Pairs, retested: Pairs) -> Significance:
        tasks = TaskTests(pairs)
        p_value = self.suite_p_value(pairs)
        # With few trials the task tests cannot use their share, and the suite test inherits it.
        dropped = at_most(p_value, sum(self.share) - tasks.risk(self.share.tasks))
        if dropped or tasks.any_moved(self.share.tasks):
            # The verdict is settled, so naming tasks can no longer block a harmless change.
            return Significance(p_value, dropped, tasks.moved(self.policy.alpha))
        return Significance(p_value, False, [])

    def can_block(self, pairs: Pairs) -> bool:
        worst = {task: pair._replace(passed=0) for task, pair in pairs.items()}
        return self.examine(worst, {}).regression

    def p_value(self, pair: Pair) -> float:
        return task_p_value(pair)


@dataclass(frozen=True)
class RepeatedLooks(Looks):
    """For a run that was looked at after each round, and had suspect tasks retested."""

    rounds: int
    """How many have been run."""
    most_rounds: int
    thin: int | None = None
    """How many trials of each task the baseline began with, if it is topped up."""

    def examine(self, pairs: Pairs, retested: Pairs) -> Significance:
        broken = broken_so_far(retested, self.share.tasks)
        return Significance(self.suite_p_value(pairs), self.suite_dropped(pairs), broken)

    def suite_dropped(self, pairs: Pairs) -> bool:
        return at_most(self.suite_p_value(pairs), self.levels(profile_of(pairs))[self.rounds - 1])

    def levels(self, profile: Profile) -> tuple[float, ...]:
        looks = max(self.rounds, self.most_rounds)
        if self.flips:
            return sign_levels(self.share.suite, looks)
        if self.thin:
            return look_levels(self.share.suite, self.thin, looks, tops_up=True)
        typical = profile.total() / sum(tasks / pair.base_trials for pair, tasks in profile.items())
        return look_levels(self.share.suite, round(typical, 1), looks)

    def _with_rounds(self, rounds: int) -> Self:
        return replace(self, most_rounds=max(self.most_rounds, rounds))

    def can_block(self, pairs: Pairs) -> bool:
        return self.would_block(pairs, max(self.rounds, self.most_rounds))

    def would_block(self, pairs: Pairs, rounds: int) -> bool:
        """Whether a candidate that failed every trial would be found out after `rounds`."""
        size = FULL_TRIALS if self.thin else 0
        untried = (Pair(*pair[:2], 0, 0).with_baseline_of(size) for pair in pairs.values())
        if any(can_be_convicted(pair, self.share.tasks / len(pairs)) for pair in untried):
            return True
        worst = profile_of({task: Pair(*pair[:2], 0, rounds) for task, pair in pairs.items()})
        return at_most(suite_p_value(worst), self.levels(worst)[rounds - 1])

    def p_value(self, pair: Pair) -> float:
        return running_p_value(pair)
