"""Weigh both sides' trials: their figures, and what the tests find in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

from passgate.records import Code, Figures, Finding, Statistics, Tally, TaskComparison
from passgate.stats.difference import Difference, estimate_difference
from passgate.stats.estimates import error_rate, figures, touched_error_rate, usual_ks
from passgate.stats.flips import Pairing
from passgate.stats.measures import Measure, Tallies, shares, violates
from passgate.stats.metrics import Metrics
from passgate.stats.pairs import Pair, paired, profile_of, with_retests
from passgate.stats.significance import Drop, OneLook, RepeatedLooks, Tests
from passgate.stats.slices import slice_tests
from passgate.stats.tasktests import TaskTests
from passgate.suite.config import GatePolicy
from passgate.verdict.effects import EFFECTS, Effect


@dataclass(frozen=True)
class Weighed:
    statistics: Statistics
    findings: list[Finding]
    pairing: Pairing | None = None

    @property
    def blocks(self) -> list[Finding]:
        return [each for each in self.findings if EFFECTS[each.code] is Effect.BLOCK]

    def plus(self, *findings: Finding) -> Self:
        return replace(self, findings=[*self.findings, *findings])

    def with_outages_of(self, other: "Weighed") -> Self:
        known = {each.code for each in self.findings}
        outages = (each for each in other.findings if EFFECTS[each.code] is Effect.OUTAGE)
        return self.plus(*(each for each in outages if each.code not in known))

    def put_down_to(self, doubt: Finding) -> Self:
        """With `doubt` in place of the drops, for drops that need not be the change's doing."""
        blocks = self.blocks
        return replace(self, findings=[*(f for f in self.findings if f not in blocks), doubt])


def weigh(
    baseline: Tallies,
    candidate: Tallies,
    policy: GatePolicy,
    *,
    rounds: int | None = None,
    ks: Sequence[int] = (),
    gaps: Sequence[Finding] = (),
    pairing: Pairing | None = None,
) -> Weighed:
    """Of the tasks that both sides have.

    `rounds` is given if the trials were chosen by looking at earlier ones. `gaps` say that a run
    is incomplete, and then it proves nothing.
    """
    pairing = pairing and pairing.only(baseline.keys() & candidate.keys())
    pairing = pairing if pairing and pairing.flips().pairs else None
    scales = _Scales(baseline, candidate, policy, rounds, pairing)
    if not baseline.keys() & candidate.keys():
        apart = Statistics(baseline=figures(baseline, ks), candidate=figures(candidate, ks))
        return Weighed(apart, [*gaps, Finding.of(Code.NOTHING_IN_COMMON)])
    return Weighed(scales.statistics(ks), scales.findings(list(gaps)), pairing)


def weigh_finished(
    baseline: Tallies,
    candidate: Tallies,
    policy: GatePolicy,
    *,
    sequential: bool = False,
    ks: Sequence[int] = (),
    gaps: Sequence[Finding] = (),
    pairing: Pairing | None = None,
) -> Weighed:
    """`sequential` says that a gate chose the candidate's trials, so its own boundaries apply."""
    shared = baseline.keys() & candidate.keys()
    gaps = list(gaps)
    for side, tallies in (("candidate", candidate), ("baseline", baseline)):
        if missing := sum(tallies[task].missing for task in shared):
            gaps.append(Finding.of(Code.MISSING_TRIALS, side=side, trials=missing))
    ours = [candidate[task] for task in shared]
    rounds = None
    if sequential or any(tally.retests_passed or tally.retests_failed for tally in ours):
        fixed = policy.fixed_rounds()
        usual = [candidate[task] for task in shared - fixed.keys()]
        most = max((tally.graded + tally.errors for tally in usual), default=policy.max_rounds)
        rounds = max(most, 1)
    return weigh(baseline, candidate, policy, rounds=rounds, ks=ks, gaps=gaps, pairing=pairing)


def _counts_only(tally: Tally) -> Tally:
    return tally.model_copy(update={"values": ()}) if tally.values else tally


class _Scales:
    def __init__(
        self,
        baseline: Tallies,
        candidate: Tallies,
        policy: GatePolicy,
        rounds: int | None,
        pairing: Pairing | None,
    ) -> None:
        shared = sorted(baseline.keys() & candidate.keys())
        self._baseline = {task: baseline[task] for task in shared}
        self._candidate = {task: candidate[task] for task in shared}
        self._policy = policy
        self._pairs = paired(self._baseline, self._candidate)
        self._violated_before = violates(self._baseline)
        self._pairing = pairing
        self._slices = slice_tests(self._baseline, self._candidate, policy, pairing)
        self._metrics = Metrics(self._baseline, self._candidate, policy)
        self._tests: dict[Measure, Tests] = {}
        for measure, share in shares(policy, baseline_violates=self._violated_before).items():
            flips = pairing.flips(measure) if pairing else None
            most = pairing.rounds if pairing else policy.max_rounds
            self._tests[measure] = (
                RepeatedLooks(policy, share, rounds, most, flips=flips)
                if rounds
                else OneLook(policy, share, flips=flips)
            )

    def findings(self, gaps: list[Finding]) -> list[Finding]:
        errors = self._errors()
        # The trials that did run may be just the quick ones, so they prove no drop.
        cut_short = gaps or any(tally.missing for tally in self._candidate.values())
        suspected = [measure for measure, drop in self._drops.items() if drop.regression]
        blocks = [
            finding
            for measure in suspected
            if not cut_short and (not errors or self._survives_errors(measure))
            for finding in self._blocks(measure)
        ]
        added = {effect: self._added(effect) for effect in Effect}
        sure = [each.name for each in self._slices if each.dropped(despite_errors=True)]
        blocks += (
            each
            for each in added[Effect.BLOCK]
            if not cut_short
            if not errors or (each.code is Code.SLICE_DROPPED and each.figures["name"] in sure)
        )
        # Without a graded trial in the baseline, nothing shows that a violation is new.
        known = any(self._baseline[task].graded for task in self._violating)
        if self._first_violation and not gaps and (known or not errors):
            blocks.append(Finding.of(Code.FIRST_VIOLATION, self._violating))
        doubts = gaps + errors
        if not blocks and (suspected or added[Effect.BLOCK]):
            doubts.append(Finding.of(Code.UNCONFIRMED_DROP))
        elif not (blocks or doubts or cut_short):
            doubts = self._weakness() + added[Effect.IMPASSE] or [self._no_drop()]
        return blocks + doubts + self._remarks(blocks) + added[Effect.NONE]

    def statistics(self, ks: Sequence[int]) -> Statistics:
        pairs = self._pairs
        sides = (self._partners, self._candidate)
        fewest = [min(side[task].graded for task in pairs) for side in sides if pairs]
        ks = ks or usual_ks(max(fewest, default=1))
        counts = Statistics(
            ungraded_tasks=self._ungraded,
            violating_tasks=self._violating,
            baseline=self._figures(self._partners, ks),
            candidate=self._figures(self._candidate, ks),
            tasks=self._comparisons(),
        )
        if not pairs:
            return counts
        drop, improved = self._drops[Measure.PASSES], self._improved()
        moved = {*improved, *drop.broken}
        flaky = [
            task
            for task, pair in self._retested.items()
            if (0 < pair.base_passed < pair.base_trials or 0 < pair.passed < pair.trials)
            and task not in moved
        ]
        return counts.model_copy(
            update={
                "difference": self._difference.mean,
                "interval": (self._difference.low, self._difference.high),
                "confidence": 1 - 2 * self._policy.alpha,
                "possible_drop": self._difference.possible_drop,
                "p_value": drop.p_value,
                "paired": self._pairing is not None,
                "suite_dropped": drop.suite_dropped,
                "broken_tasks": drop.broken,
                "improved_tasks": improved,
                "flaky_tasks": flaky,
                "metrics": self._metrics.comparisons(),
                "slices": [row for each in self._slices if (row := each.comparison())],
            }
        )

    def _added(self, effect: Effect) -> list[Finding]:
        return [each for each in self._of_added_tests if EFFECTS[each.code] is effect]

    @cached_property
    def _of_added_tests(self) -> list[Finding]:
        of_slices = [finding for each in self._slices for finding in each.findings()]
        return of_slices + self._metrics.findings() if self._pairs else []

    def _blocks(self, measure: Measure) -> list[Finding]:
        drop = self._drops[measure]
        if measure is Measure.PASSES:
            tasks = Finding.of(Code.TASKS_BROKE, drop.broken)
            suite = Finding.of(
                Code.SUITE_DROPPED, difference=self._difference.mean, p_value=drop.p_value
            )
        else:
            pairs = paired(measure.of(self._partners), measure.of(self._candidate)).values()
            tasks = Finding.of(Code.TASKS_VIOLATE, drop.broken)
            suite = Finding.of(
                Code.VIOLATIONS_ROSE,
                before=1 - fmean(pair.base_rate for pair in pairs),
                after=1 - fmean(pair.rate for pair in pairs),
                p_value=drop.p_value,
            )
        return ([tasks] if drop.broken else []) + ([suite] if drop.suite_dropped else [])

    def _errors(self) -> list[Finding]:
        limit = self._policy.max_error_rate
        sides = {"candidate": error_rate(self._candidate), "baseline": error_rate(self._baseline)}
        errors = [
            Finding.of(Code.TOO_MANY_ERRORS, side=side, rate=rate, limit=limit)
            for side, rate in sides.items()
            if rate > limit
        ]
        if not errors and (rate := touched_error_rate(self._candidate)) > limit:
            errors.append(Finding.of(Code.TOUCHED_TRIALS_ERRORED, rate=rate, limit=limit))
        errors = errors or [
            Finding.of(
                Code.SLICE_ERRORED, name=each.name, rate=error_rate(each.candidate), limit=limit
            )
            for each in self._slices
            if each.is_clouded(limit)
        ]
        # Whatever stopped the run accounts for the tasks that it never reached.
        reached = [task for task in self._ungraded if not self._candidate[task].missing]
        if not self._pairs:
            errors.append(Finding.of(Code.NOTHING_GRADED))
        elif reached:
            errors.append(Finding.of(Code.UNGRADED_TASKS, reached))
        return errors

    def _survives_errors(self, measure: Measure) -> bool:
        """Errors need not strike at random, so each is counted in the candidate's favour."""
        baseline, candidate = measure.of(self._baseline), measure.of(self._candidate)
        pairs = {}
        for task, after in candidate.items():
            before = baseline[task]
            pair = Pair(before.passed, before.graded + before.errors, after.passed, after.graded)
            if pair.base_trials and pair.trials + after.errors:
                pairs[task] = pair.plus(after.errors, 0)
        tests = self._tests[measure]
        tests = replace(tests, flips=tests.flips and tests.flips.with_errors_passing())
        return tests.examine(pairs, candidate).regression

    def _weakness(self) -> list[Finding]:
        """Why no harm could have shown, if that is so."""
        tests = self._tests[Measure.PASSES]
        if not any(pair.base_passed for pair in self._pairs.values()):
            return [Finding.of(Code.NOTHING_PASSED)]
        if self._pairing or tests.can_block(self._pairs):
            return []
        # A weak baseline has little to lose. That is no reason to withhold a pass, as long as
        # the same number of trials would have served a strong one.
        strong = {
            task: pair._replace(base_passed=pair.base_trials) for task, pair in self._pairs.items()
        }
        if self._difference.possible_drop < self._policy.detect and tests.can_block(strong):
            return []
        if (needed := tests.trials_needed(self._pairs)) is None:
            return [Finding.of(Code.TOO_FEW_TRIALS, why="seldom-passes")]
        why = "more-rounds" if isinstance(tests, RepeatedLooks) else "more-trials"
        return [Finding.of(Code.TOO_FEW_TRIALS, why=why, needed=needed)]

    def _no_drop(self) -> Finding:
        found = self._difference
        return Finding.of(Code.NO_DROP, difference=found.mean, possible_drop=found.possible_drop)

    def _remarks(self, blocks: list[Finding]) -> list[Finding]:
        remarks = []
        codes = {finding.code for finding in blocks}
        if self._violating and codes.isdisjoint({Code.FIRST_VIOLATION, Code.TASKS_VIOLATE}):
            tested = self._drops.get(Measure.CONSTRAINTS)
            why = "within-chance" if tested and not tested.regression else "shown"
            why = "warn" if self._policy.constraints == "warn" else why
            remarks.append(Finding.of(Code.NEW_VIOLATIONS, self._violating, why=why))
        if 0 < (compared := len(self._pairs)) < (tasks := len(self._candidate)):
            remarks.append(Finding.of(Code.PARTLY_COMPARED, compared=compared, all=tasks))
        return remarks

    def _improved(self) -> list[str]:
        """Praise blocks nothing, so it is held to the interval's looser standard."""
        # Had the errors gone the other way, the rise might be gone.
        cautious = {
            task: Pair(*pair[:2], pair.passed, pair.trials + self._candidate[task].errors).swapped()
            for task, pair in self._pairs.items()
        }
        return TaskTests(cautious).moved(2 * self._policy.alpha)

    def _figures(self, tallies: Tallies, ks: Sequence[int]) -> Figures:
        """Both rates cover the same tasks, or errors on the hardest would look like a rise."""
        whole = figures(tallies, ks)
        if len(self._pairs) in (0, len(tallies)):
            return whole
        compared = figures({task: tallies[task] for task in self._pairs}, ks)
        rates = ("pass_rate", "interval", "pass_at_k", "pass_hat_k")
        return whole.model_copy(update={name: getattr(compared, name) for name in rates})

    def _comparisons(self) -> list[TaskComparison]:
        rows = []
        for task, after in self._candidate.items():
            pair = self._retested.get(task)
            # Retests are held to the whole baseline.
            before = self._partners if pair == self._pairs.get(task) else self._baseline
            rows.append(
                TaskComparison(
                    task=task,
                    baseline=_counts_only(before[task]),
                    candidate=_counts_only(after),
                    difference=pair.rate - (before[task].rate or 0) if pair else None,
                    p_value=self._tests[Measure.PASSES].p_value(pair) if pair else None,
                )
            )
        return sorted(rows, key=lambda row: (row.difference or 0.0, row.p_value or 0.0))

    @cached_property
    def _partners(self) -> Tallies:
        """The baseline's trials that the candidate's are set against. Unpaired, that is all."""
        if not (pairing := self._pairing):
            return self._baseline
        found = {task: pairing.partners(task) for task in pairing.after}
        return self._baseline | {task: tally for task, tally in found.items() if tally.graded}

    @cached_property
    def _retested(self) -> dict[str, Pair]:
        return with_retests(self._pairs, self._candidate)

    @cached_property
    def _drops(self) -> dict[Measure, Drop]:
        drops = {}
        for measure, tests in self._tests.items() if self._pairs else ():
            candidate = measure.of(self._candidate)
            drops[measure] = tests.examine(paired(measure.of(self._baseline), candidate), candidate)
        return drops

    @cached_property
    def _difference(self) -> Difference:
        if flips := self._tests[Measure.PASSES].flips:
            difference = flips.difference(self._policy.alpha)
        else:
            difference = estimate_difference(profile_of(self._pairs), self._policy.alpha)
        drop = self._drops[Measure.PASSES]
        if drop.suite_dropped:
            return difference.given_drop(drop.p_value, self._policy.alpha)
        return difference

    @property
    def _first_violation(self) -> bool:
        blocks = self._policy.constraints == "block" and not self._violated_before
        return blocks and bool(self._violating)

    @cached_property
    def _ungraded(self) -> list[str]:
        return [
            task
            for task, before in self._baseline.items()
            if before.passed and task not in self._pairs
        ]

    @cached_property
    def _violating(self) -> list[str]:
        return [
            task
            for task, after in self._candidate.items()
            if after.violations and not self._baseline[task].violations
        ]
