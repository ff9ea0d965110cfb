"""Before blocking: which trials show whether the base agent has fallen too?

The *screen* runs it on the tasks that dropped, and ends as soon as it clearly does as well as
before. Otherwise a *retrial* runs it until its trials can stand in for the baseline's.

The tasks that dropped were picked for the candidate's bad luck as much as for its faults, so on
them it would lose to an identical agent. That is why a retrial of the suite's rate runs the other
tasks as well.
"""

from abc import abstractmethod
from collections.abc import Collection
from math import log
from statistics import fmean, median_low

from passgate.records import Code, Purpose, Tally
from passgate.stats.batches import Batches
from passgate.stats.belief import Belief
from passgate.stats.estimates import error_rate
from passgate.stats.exact import at_most, running_p_value, suite_p_value, task_p_value
from passgate.stats.measures import Measure, Tallies
from passgate.stats.pairs import Pair, paired, profile_of, with_retests
from passgate.stats.stopping import HOPELESS
from passgate.stats.tasktests import (
    MOST_TRIALS_OF_A_TASK,
    RELIABLE,
    TaskTests,
    broken_so_far,
    looks_broken,
)
from passgate.stats.weighing import Weighed
from passgate.suite.config import GatePolicy

FULL_RETRIAL = 10
"""Trials of each task that stand in for the baseline; more if that had more."""
SMALLEST_RETRIAL = 3
ASSUMED_DRIFT = 0.6
"""The share of the observed drop that the screen must rule out: luck may explain the rest."""

_CODES = {
    Measure.PASSES: (Code.TASKS_BROKE, Code.SUITE_DROPPED),
    Measure.CONSTRAINTS: (Code.TASKS_VIOLATE, Code.VIOLATIONS_ROSE),
}


class DriftCheck(Batches):
    """Its batches are trials of the base agent, about one drop of the candidate."""

    accused: list[str]
    """The tasks on which the blame rests."""

    def __init__(self, weighed: Weighed, policy: GatePolicy, only: Collection[str] = ()) -> None:
        rows = [row for row in weighed.statistics.tasks if not only or row.task in only]
        super().__init__(row.task for row in rows)
        self._baseline: Tallies = {row.task: row.baseline for row in rows}
        self._candidate: Tallies = {row.task: row.candidate for row in rows}
        self._policy = policy
        self._full = max(FULL_RETRIAL, median_low(row.baseline.graded for row in rows))

    @property
    def ungraded(self) -> bool:
        base = self._tallies()
        return (
            self._stopped is not None
            or error_rate(base) > self._policy.max_error_rate
            or any(tally.errors > tally.graded for tally in base.values())
        )

    def stand_ins(self) -> dict[str, Tally]:
        """The base agent's trials to judge the candidate by; none if it did as well as before."""
        self._require_end()
        base = self._tallies()
        return {} if self.ungraded else {task: base[task] for task in self._retried(base)}

    @abstractmethod
    def fallen(self) -> list[str]:
        """Those of the accused tasks on which the stand-ins show the base agent to have fallen."""

    @abstractmethod
    def _retried(self, base: Tallies) -> list[str]: ...

    @abstractmethod
    def _wanted(self, base: Tallies) -> list[str]: ...

    def _plan(self) -> dict[str, Purpose]:
        tasks = [] if self.ungraded else self._wanted(self._tallies())
        return dict.fromkeys(sorted(tasks), Purpose.ROUND)


def drift_check(weighed: Weighed, policy: GatePolicy, fresh: Collection[str]) -> DriftCheck | None:
    """None if nothing blocks, or if a drop rests on `fresh` trials of the base agent already."""
    blocks = {finding.code: finding.tasks for finding in weighed.blocks}
    checks: list[DriftCheck] = [
        DropCheck(weighed, policy, measure, blocks.get(tasks, []), suite in blocks)
        for measure, (tasks, suite) in _CODES.items()
        if tasks in blocks or suite in blocks
    ]
    for each in weighed.blocks:
        if each.code is Code.SLICE_DROPPED:
            only = policy.slices[str(each.figures["name"])].tasks
            checks.append(
                DropCheck(weighed, policy, Measure.PASSES, [], suite_dropped=True, only=only)
            )
    if Code.FIRST_VIOLATION in blocks:
        checks.insert(0, _FirstViolationCheck(weighed, policy))
    if not checks or any(set(check.accused) <= set(fresh) for check in checks):
        return None
    return checks[0]


class _FirstViolationCheck(DriftCheck):
    """A violation is the candidate's own once the base agent has avoided it too often for luck."""

    def __init__(self, weighed: Weighed, policy: GatePolicy) -> None:
        super().__init__(weighed, policy)
        self.accused = weighed.statistics.violating_tasks

    def fallen(self) -> list[str]:
        return self._retried(self._tallies())

    def _retried(self, base: Tallies) -> list[str]:
        return [task for task in self.accused if base[task].violations]

    def _wanted(self, base: Tallies) -> list[str]:
        if retried := self._retried(base):
            return [task for task in retried if base[task].graded < self._full]
        return [task for task in self.accused if not self._avoided(task, base[task].graded)]

    def _avoided(self, task: str, clean_trials: int) -> bool:
        after = self._candidate[task]
        tried = max(after.graded + after.retests_passed + after.retests_failed, after.violations)
        kept = Pair(clean_trials, clean_trials, tried - after.violations, tried)
        return clean_trials >= MOST_TRIALS_OF_A_TASK or at_most(
            task_p_value(kept), self._policy.alpha
        )


class DropCheck(DriftCheck):
    def __init__(
        self,
        weighed: Weighed,
        policy: GatePolicy,
        measure: Measure,
        broken: list[str],
        suite_dropped: bool,
        only: Collection[str] = (),
    ) -> None:
        """For a slice, `only` has its tasks, which take the place of the suite."""
        super().__init__(weighed, policy, only)
        self._baseline, self._candidate = measure.of(self._baseline), measure.of(self._candidate)
        self.measure = measure
        self.broken = broken
        self.suite_dropped = suite_dropped
        self._level = policy.alpha / 2
        self._most = max(MOST_TRIALS_OF_A_TASK, self._full)
        in_rounds = paired(self._baseline, self._candidate)
        self._drop = abs(fmean(pair.difference for pair in in_rounds.values()))
        self.pairs = with_retests(in_rounds, self._candidate)
        self._retrying = False
        self.accused = self.scope = broken
        if suite_dropped:
            self.accused = [task for task, pair in self.pairs.items() if pair.difference < 0]
            # Taking a task that never passed for one that still fails only favours the candidate.
            self.scope = [
                task
                for task, pair in self.pairs.items()
                if pair.base_passed or pair.passed or weighed.pairing
            ]

    def fallen(self) -> list[str]:
        base = self.measure.of(self._tallies())
        pairs = {task: self._then_and_now(task, base) for task in self.scope}
        # A whole suite can drift by too little to show on any one task.
        widely = at_most(suite_p_value(profile_of(pairs)), self._level)
        singly = set(TaskTests(pairs).moved(self._policy.alpha))
        singly.update(task for task in self.broken if self._fell(task, base))
        return [
            task
            for task in self.accused
            if task in singly or (widely and pairs[task].difference < 0)
        ]

    def _retried(self, base: Tallies) -> list[str]:
        return self.scope if self._retrying else []

    def _wanted(self, base: Tallies) -> list[str]:
        base = self.measure.of(base)
        tasks = None if self._retrying else self._screen(base)
        self._retrying = tasks is None
        return self._retrial(base) if tasks is None else tasks

    def _screen(self, base: Tallies) -> list[str] | None:
        """The tasks to run next: none once the base agent is steady, and None if it may not be."""
        if untried := [task for task in self.accused if not base[task].graded]:
            return untried
        if any(self._fell(task, base) for task in self.broken):
            return None
        if not self.suite_dropped:
            tasks = [task for task in self.broken if not self._outdoes_candidate(task, base)]
        elif (evidence := self._log_odds_of_drift(base)) >= -log(self._level):
            return None
        elif evidence > log(self._level):
            tasks = self.accused
        else:
            tasks = [task for task in self.broken if looks_broken(self._then_and_now(task, base))]
        return None if any(base[task].graded >= self._most for task in tasks) else tasks

    def _retrial(self, base: Tallies) -> list[str]:
        reference = {**self._baseline, **{task: base[task] for task in self.scope}}
        pairs = paired(reference, self._candidate)
        done = min(base[task].graded for task in self.scope)
        if done < SMALLEST_RETRIAL or (
            self.suite_dropped and done < self._full and suite_p_value(profile_of(pairs)) < HOPELESS
        ):
            return [task for task in self.scope if base[task].graded == done]
        pairs = with_retests(pairs, self._candidate)
        convicted = broken_so_far(pairs, self._level)
        return [task for task in self.broken if task not in convicted and self._open(pairs[task])]

    def _open(self, pair: Pair) -> bool:
        """Whether more trials of the base agent could help to convict the candidate on a task."""
        if pair.base_trials < self._full and pair.base_rate >= RELIABLE and looks_broken(pair):
            return True
        left = self._most - pair.base_trials
        if left <= 0 or pair.base_rate < 0.5:
            return False
        best = Pair(pair.base_passed + left, pair.base_trials + left, pair.passed, pair.trials)
        return at_most(running_p_value(best), self._level / len(self.pairs))

    def _then_and_now(self, task: str, base: Tallies) -> Pair:
        return self.pairs[task]._replace(passed=base[task].passed, trials=base[task].graded)

    def _fell(self, task: str, base: Tallies) -> bool:
        return at_most(task_p_value(self._then_and_now(task, base)), self._level)

    def _outdoes_candidate(self, task: str, base: Tallies) -> bool:
        # Here the base agent's trials are the ones looked at repeatedly, so failures are counted.
        pair, now = self.pairs[task], base[task]
        failures = Pair(pair.trials - pair.passed, pair.trials, now.failed, now.graded)
        return at_most(running_p_value(failures), self._policy.alpha / 10)

    def _log_odds_of_drift(self, base: Tallies) -> float:
        """That the base agent fell as the candidate did, against that it is as it was.

        The first is judged given the candidate's own trials, which allows for the way the tasks
        were picked.
        """
        belief = Belief.fit(pair[:2] for pair in self.pairs.values())
        drop = self._drop * ASSUMED_DRIFT
        candidate = {task: self.pairs[task] for task in self.accused}
        alone = {task: self._then_and_now(task, base) for task in self.accused}
        both = {
            task: pair.plus(base[task].passed, base[task].failed)
            for task, pair in candidate.items()
        }
        return (
            belief.log_likelihood(profile_of(both), drop)
            - belief.log_likelihood(profile_of(candidate), drop)
            - belief.log_likelihood(profile_of(alone), 0.0)
        )
