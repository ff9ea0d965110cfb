"""For each kind of drop: which trials show whether the base agent has fallen too?

It first runs the tasks that dropped, until it clearly does as well as before. Otherwise it runs
until its trials can stand in for the baseline's. With reuse, it repeats each of the change's
trials from the same recorded replies.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import log
from statistics import fmean, median_low

from passgate.records import Tally
from passgate.stats.belief import Belief
from passgate.stats.exact import at_most, running_p_value, suite_p_value, task_p_value
from passgate.stats.flips import Flips, Pairing
from passgate.stats.measures import Measure
from passgate.stats.pairs import Pair, Pairs, paired, profile_of
from passgate.stats.sides import Drop, Sides, Wanted
from passgate.stats.stopping import HOPELESS
from passgate.stats.tasktests import (
    MOST_TRIALS_OF_A_TASK,
    RELIABLE,
    TaskTests,
    broken_so_far,
    looks_broken,
)
from passgate.stats.trials import Sample

FEWEST_STAND_INS, FULL_STAND_INS = 3, 10
"""Trials of each task that stand in for the baseline. The second is more if that had more."""

STEADY = 0.25
"""The share of the change's loss that the base agent may have lost too, by luck."""

_SCREEN_ROUNDS, _FEW_TASKS = 2, 10
"""So many rounds are run at a time of up to so many tasks, as one of them seldom decides."""

_LEANING = 0.1
"""The p-value at which a renamed model is taken to be the better one."""

_ASSUMED_DRIFT = 0.6
"""The share of the observed drop that must be ruled out: luck may explain the rest."""


def repeats(sides: Sides, base: Sample, tasks: Iterable[str], *, retests: bool = True) -> Wanted:
    """One trial of the base agent for each of the change's, unless it has had them."""
    counts = {
        task: len(sides.candidate.outcomes[task]) + retests * sides.retests(task) for task in tasks
    }
    lacking = (
        task for task in counts if len(base.outcomes[task]) < len(sides.candidate.outcomes[task])
    )
    return _lacking(base, counts) | {task: counts[task] for task in lacking}


class _RateDrop(Drop):
    def __init__(self, sides: Sides, measure: Measure, pairs: Pairs) -> None:
        """`pairs` are of that measure, with the retests."""
        self.sides = sides
        self._measure = measure
        self._pairs = pairs
        self._level = sides.policy.alpha / 2
        self._full = max(FULL_STAND_INS, median_low(pair.base_trials for pair in pairs.values()))
        self._most = max(MOST_TRIALS_OF_A_TASK, self._full)

    def _then_and_now(self, base: Sample, tasks: Iterable[str]) -> dict[str, Pair]:
        """The baseline against the base agent."""
        now = self._measure.of(base.only(tasks).tallies)
        return {
            task: Pair(*self._pairs[task][:2], each.passed, each.graded)
            for task, each in now.items()
            if each.graded
        }

    def _with_stand_ins(self, pairs: Pairs, base: Sample, tasks: Iterable[str]) -> dict[str, Pair]:
        """On these tasks, the base agent against the change."""
        return dict(pairs) | {
            task: pairs[task]._replace(base_passed=now.passed, base_trials=now.trials)
            for task, now in self._then_and_now(base, tasks).items()
        }


class TaskDrop(_RateDrop):
    """Single tasks broke."""

    def __init__(self, sides: Sides, measure: Measure, pairs: Pairs, broken: Sequence[str]) -> None:
        super().__init__(sides, measure, pairs)
        self.accused = broken

    def screen(self, base: Sample) -> Wanted | None:
        if self.sides.pairing:
            lacking = repeats(self.sides, base, self.accused)
            return lacking or (None if self._fell_by(base, STEADY) else {})
        if self.fallen(base):
            return None
        now = self._measure.of(base.only(self.accused).tallies)
        more = {task: n for task in self.accused if (n := self._passes_to_outdo(task, now[task]))}
        if any(_tried(now[task]) >= self._most for task in more):
            return None
        return {task: min(_tried(now[task]) + n, self._most) for task, n in more.items()}

    def top_up(self, base: Sample) -> Wanted:
        if self.sides.pairing:
            return {}
        if lacking := _lacking(base, dict.fromkeys(self.accused, FEWEST_STAND_INS)):
            return lacking
        pairs = self._with_stand_ins(self._pairs, base, self.accused)
        convicted = broken_so_far(pairs, self._level)
        unsure = (task for task in self.accused if task not in convicted)
        return _lacking(
            base,
            {
                task: min(2 * _tried(base.tallies[task]), most)
                for task in unsure
                if (most := self._most_of_use(pairs[task]))
            },
        )

    def fallen(self, base: Sample) -> list[str]:
        if self.sides.pairing:
            return self._fell_by(base, 0.5)
        pairs = self._then_and_now(base, self.accused)
        return [task for task, pair in pairs.items() if at_most(task_p_value(pair), self._level)]

    def _fell_by(self, base: Sample, share: float) -> list[str]:
        """Of what the change lost."""
        pairs = self._then_and_now(base, self.accused)
        return [t for t, now in pairs.items() if now.difference < share * self._pairs[t].difference]

    def _passes_to_outdo(self, task: str, now: Tally) -> int:
        """How many more in a row would show that the base agent does better than the change."""
        pair, level = self._pairs[task], self.sides.policy.alpha / 10

        def outdoes(more: int) -> bool:
            # Its trials are the ones looked at repeatedly, so failures are counted.
            failures = Pair(pair.trials - pair.passed, pair.trials, now.failed, now.graded + more)
            return bool(failures.trials) and at_most(running_p_value(failures), level)

        # No more are asked for at a time than could show that it has fallen instead.
        most = max(FEWEST_STAND_INS, now.passed, 0 if now.failed else FULL_STAND_INS // 2)
        return next(filter(outdoes, range(most)), most)

    def _most_of_use(self, pair: Pair) -> int:
        """How many trials of the base agent could help to convict the change on a task."""
        left = self._most - pair.base_trials
        best = Pair(pair.base_passed + left, pair.base_trials + left, pair.passed, pair.trials)
        level = self._level / len(self._pairs)
        if pair.base_rate >= 0.5 and left > 0 and at_most(running_p_value(best), level):
            return self._most
        return self._full if pair.base_rate >= RELIABLE and looks_broken(pair) else 0


class SuiteDrop(_RateDrop):
    """The rate fell over all tasks in `pairs`, which may be those of a slice.

    The tasks that dropped were picked for the change's bad luck as much as for its faults, so on
    them it would lose to an identical agent. That is why the others get stand-ins as well.
    """

    def __init__(self, sides: Sides, measure: Measure, pairs: Pairs) -> None:
        super().__init__(sides, measure, pairs)
        self._in_rounds = paired(
            measure.of(sides.baseline.only(pairs).tallies), measure.of(sides.candidate.tallies)
        )
        self.accused = [task for task, pair in pairs.items() if pair.difference < 0]
        # Taking a task that never passed for one that still fails only favours the change.
        self._scope = [t for t, pair in pairs.items() if pair.base_passed or pair.passed]
        if sides.pairing:
            self._scope = list(pairs)
            self.accused = _losing(sides.pairing.only(pairs), measure) or self._scope

    def scope(self, base: Sample) -> Sequence[str]:
        return self._scope

    def screen(self, base: Sample) -> Wanted | None:
        if pairing := self.sides.pairing:
            if lacking := repeats(self.sides, base, self._scope):
                return lacking
            ours = pairing.only(self._scope).flips(self._measure).net_loss
            theirs = self._paired(pairing, base).flips(self._measure).net_loss
            return {} if theirs <= STEADY * ours else None
        done = min((_tried(base.tallies[task]) for task in self.accused), default=0)
        evidence = self._log_odds_of_drift(base) if done else 0
        if evidence <= log(self._level):
            return {}
        has_stand_ins = not _lacking(base, dict.fromkeys(self._scope, FEWEST_STAND_INS))
        if (
            evidence >= -log(self._level)
            or done >= self._most
            or (has_stand_ins and self._is_wider)
        ):
            return None
        step = _SCREEN_ROUNDS if len(self.accused) <= _FEW_TASKS else 1
        return _lacking(base, dict.fromkeys(self.accused, done + step))

    def top_up(self, base: Sample) -> Wanted:
        if self.sides.pairing:
            return repeats(self.sides, base, self._scope)
        done = min((_tried(base.tallies[task]) for task in self._scope), default=self._full)
        if done >= FEWEST_STAND_INS:
            pairs = self._with_stand_ins(self._in_rounds, base, self._scope)
            if done >= self._full or suite_p_value(profile_of(pairs)) >= HOPELESS:
                return {}
        return _lacking(base, dict.fromkeys(self._scope, max(done + 1, FEWEST_STAND_INS)))

    def fallen(self, base: Sample) -> list[str]:
        alpha = self.sides.policy.alpha
        if self.sides.pairing:
            pairing = self._paired(self.sides.pairing, base)
            widely = at_most(pairing.flips(self._measure).p_value, alpha)
            return _losing(pairing, self._measure) if widely else []
        pairs = self._then_and_now(base, self._scope)
        # A whole suite can drift by too little to show on any one task.
        widely = at_most(suite_p_value(profile_of(pairs)), self._level)
        singly = TaskTests(pairs).moved(alpha) if pairs else []
        lower = (t for t, pair in pairs.items() if t in singly or (widely and pair.difference < 0))
        return sorted(set(lower).intersection(self.accused))

    @property
    def _is_wider(self) -> bool:
        return len(self._scope) > len(self.accused)

    def _paired(self, pairing: Pairing, base: Sample) -> Pairing:
        return replace(pairing, after=base.only(self._scope).outcomes)

    def _log_odds_of_drift(self, base: Sample) -> float:
        """That the base agent fell as the change did, against that it is as it was.

        The first is judged given the change's own trials, which allows for the way the tasks were
        picked.
        """
        belief = Belief.fit(pair[:2] for pair in self._pairs.values())
        drop = _ASSUMED_DRIFT * abs(fmean(pair.difference for pair in self._in_rounds.values()))
        if not (alone := self._then_and_now(base, self.accused)):
            return 0
        ours = {task: self._pairs[task] for task in alone}
        both = {t: ours[t].plus(now.passed, now.trials - now.passed) for t, now in alone.items()}
        return (
            belief.log_likelihood(profile_of(both), drop)
            - belief.log_likelihood(profile_of(ours), drop)
            - belief.log_likelihood(profile_of(alone), 0.0)
        )


class ModelDrop(SuiteDrop):
    """Another model answers. It may be the better one, and then the baseline would hide a drop."""

    def __init__(self, sides: Sides) -> None:
        super().__init__(sides, Measure.PASSES, sides.pairs)
        self.accused = self._scope = list(sides.pairs)

    def screen(self, base: Sample) -> Wanted | None:
        if pairing := self.sides.pairing:
            lacking = repeats(self.sides, base, self._scope)
            flips = self._paired(pairing, base).flips()
            p_value = Flips(lost=flips.gained, gained=flips.lost).p_value
        else:
            lacking = _lacking(base, dict.fromkeys(self._scope, _SCREEN_ROUNDS))
            pairs = self._then_and_now(base, self._scope)
            p_value = suite_p_value(profile_of({t: each.swapped() for t, each in pairs.items()}))
        return lacking or (None if p_value <= _LEANING else {})


class ViolationDrop(Drop):
    """A first violation is the change's once the base agent has avoided it too often for luck."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self.accused = sides.violating

    def screen(self, base: Sample) -> Wanted | None:
        if self.fallen(base):
            return None
        # Doubling finds a common violation early.
        wanted = {
            task: min(2 * max(_tried(base.tallies[task]), 2), self._clean_trials_needed(task))
            for task in self.accused
        }
        return _lacking(base, wanted)

    def scope(self, base: Sample) -> list[str]:
        return self.fallen(base)

    def top_up(self, base: Sample) -> Wanted:
        return _lacking(base, dict.fromkeys(self.fallen(base), FULL_STAND_INS))

    def fallen(self, base: Sample) -> list[str]:
        return [task for task in self.accused if base.tallies[task].violations]

    def _clean_trials_needed(self, task: str) -> int:
        after = self.sides.candidate.tallies[task]
        tried = max(after.graded + after.retests_passed + after.retests_failed, after.violations)

        def avoided(clean: int) -> bool:
            kept = Pair(clean, clean, tried - after.violations, tried)
            return at_most(task_p_value(kept), self.sides.policy.alpha)

        return next(filter(avoided, range(1, MOST_TRIALS_OF_A_TASK)), MOST_TRIALS_OF_A_TASK)


def _tried(tally: Tally) -> int:
    return tally.graded + tally.errors


def _lacking(base: Sample, wanted: Wanted) -> dict[str, int]:
    return {task: count for task, count in wanted.items() if _tried(base.tallies[task]) < count}


def _losing(pairing: Pairing, measure: Measure) -> list[str]:
    return [task for task, flips in pairing.by_task(measure).items() if flips.net_loss > 0]
