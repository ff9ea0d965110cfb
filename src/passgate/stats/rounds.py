"""Which trials of the candidate to run: rounds of all tasks, and retests of the suspects."""

from dataclasses import replace

from passgate.records import Code, Finding, Purpose
from passgate.stats.batches import Batches
from passgate.stats.belief import Belief
from passgate.stats.estimates import has_outage
from passgate.stats.flips import Flips, Pairing, pairing_for
from passgate.stats.measures import Measure, Tallies, shares, violates
from passgate.stats.metrics import Metrics
from passgate.stats.outcomes import Outcomes
from passgate.stats.pairs import Pair, paired, profile_of, with_retests
from passgate.stats.significance import RepeatedLooks
from passgate.stats.slices import slice_tests
from passgate.stats.stopping import HOPELESS, Stop, reason_to_stop, reason_to_stop_paired
from passgate.stats.tasktests import broken_so_far, can_be_convicted, looks_broken
from passgate.stats.weighing import Weighed, weigh
from passgate.suite.config import GatePolicy


class Rounds(Batches):
    """`partners` are the baseline's trials whose recordings each round starts from."""

    def __init__(
        self, baseline: Tallies, policy: GatePolicy, partners: Outcomes | None = None
    ) -> None:
        super().__init__(sorted(baseline))
        self._policy = policy
        self._rounds = 0
        self._fixed = {t: n for t, n in policy.fixed_rounds().items() if t in self._counts}
        self._pairs: dict[Measure, dict[str, Pair]] = {}
        """As of the last complete round."""
        self._flips: dict[Measure, dict[str, Flips]] = {}
        self._recorded = partners or {}
        self._pairing: Pairing | None = None
        self.hold_to(baseline, partners)

    def hold_to(self, baseline: Tallies, partners: Outcomes | None = None) -> None:
        """Judge the trials so far against other counts of the same tasks, and go on if in doubt."""
        self._baseline = baseline
        self._shares = shares(self._policy, baseline_violates=violates(baseline))
        self._partners = partners or {}
        self._looked = False
        self._dropped = False
        self._in_doubt = False
        """Of a metric."""
        self._stop: Stop | None = None
        self._finished = self._stopped is not None

    def weigh(self, baseline: Tallies, partners: Outcomes | None = None) -> Weighed:
        """Once no more trials are asked for. `baseline` may leave tasks out."""
        self._require_end()
        rounds = max(self._rounds, 1)
        pairing = self._paired_with(partners or self._partners)
        weighed = weigh(baseline, self._tallies(), self._policy, rounds=rounds, pairing=pairing)
        if unsettled := sorted(self._abandoned.intersection(self._suspects()[1])):
            weighed = weighed.plus(Finding.of(Code.RETESTS_ERRORED, unsettled))
        if self._stopped:
            return weighed.plus(self._stopped)
        why = Stop.CLEAR if weighed.blocks else self._stop
        if why is None:
            return weighed
        retests = sum(each.retests_passed + each.retests_failed for each in self._counts.values())
        detect = self._policy.detect / (2 if pairing else 1)
        spent = {"rounds": self._rounds, "retests": retests, "detect": detect}
        return weighed.plus(Finding(code=Code.ROUNDS_RUN, figures={**spent, "why": why.value}))

    def _plan(self) -> dict[str, Purpose]:
        after_round = Purpose.RETEST not in self._batch.values()
        if after_round:
            self._abandoned.clear()
        # A slice runs all of its rounds before anything is looked at.
        behind = [task for task, due in self._fixed.items() if self._done(task) < due]
        if self._rounds and behind and not self._has_outage():
            return dict.fromkeys(behind, Purpose.ROUND)
        if self._rounds and (after_round or not self._looked):
            self._look()
        broken, suspects = self._suspects()
        if retests := [task for task in suspects if task not in self._abandoned]:
            return dict.fromkeys(retests, Purpose.RETEST)
        if broken or self._dropped or (self._rounds and self._enough()):
            return {}
        self._rounds += 1
        self._looked = False
        return {
            task: Purpose.ROUND
            for task in self._counts
            if self._done(task) < self._rounds
            if not self._pairing or len(self._recorded.get(task, ())) >= self._rounds
        } or self._plan()

    def _done(self, task: str) -> int:
        return len(self._counts[task].outcomes)

    def _has_outage(self) -> bool:
        return has_outage(self._tallies(), self._policy.max_error_rate)

    def _paired_with(self, partners: Outcomes) -> Pairing | None:
        return self._pairing and replace(self._pairing, before=partners)

    def _look(self) -> None:
        if self._rounds == 1 and self._recorded and not self._pairing:
            # It holds the very lists that later rounds add to.
            ours = {task: counts.outcomes for task, counts in self._counts.items()}
            level = self._shares[Measure.PASSES].suite
            self._pairing = pairing_for(self._recorded, ours, level, self._policy.max_rounds)
        pairing = self._paired_with(self._partners)
        self._flips = {each: pairing.by_task(each) for each in self._shares} if pairing else {}
        self._looked = True
        tallies = self._tallies()
        self._pairs = {
            measure: pairs
            for measure in self._shares
            if (pairs := paired(measure.of(self._baseline), measure.of(tallies)))
        }
        self._dropped = any(
            self._looks(measure).suite_dropped(pairs) for measure, pairs in self._pairs.items()
        )
        slices = slice_tests(self._baseline, tallies, self._policy, pairing)
        metrics = Metrics(self._baseline, tallies, self._policy)
        self._dropped |= metrics.any_worse or any(each.dropped() for each in slices)
        self._in_doubt = metrics.any_in_doubt

    def _suspects(self) -> tuple[set[str], list[str]]:
        """The tasks that are known to be broken, and those that retests could yet show to be."""
        tallies = self._tallies()
        broken: set[str] = set()
        suspects: set[str] = set()
        for measure, in_rounds in self._pairs.items():
            pairs = with_retests(in_rounds, measure.of(tallies))
            level = self._shares[measure].tasks
            broken.update(broken_so_far(pairs, level))
            suspects.update(
                task
                for task, pair in pairs.items()
                if looks_broken(pair) and can_be_convicted(pair, level / len(pairs))
                if pair != in_rounds[task] or self._lost_any(measure, task)
            )
        return broken, sorted(suspects - broken)

    def _lost_any(self, measure: Measure, task: str) -> bool:
        """A trial that fails as its recording did is no cause for a retest."""
        flips = self._flips.get(measure, {}).get(task)
        return flips is None or flips.net_loss > 0

    def _enough(self) -> bool:
        """Whether another round could not change the verdict, or is not worth its cost."""
        if not self._pairs or self._has_outage():
            return True
        looks, pairs = self._looks(Measure.PASSES), self._pairs[Measure.PASSES]
        if self._violation_stands():
            if Measure.CONSTRAINTS not in self._shares:
                return True
            if self._rounds < looks.most_rounds:
                return False
        if self._in_doubt and self._rounds < looks.most_rounds:
            return False
        if looks.flips:
            self._stop = reason_to_stop_paired(looks.flips, looks)
            return self._stop is not None
        if not looks.would_block(pairs, self._rounds) and looks.can_block(pairs):
            # No result so far could have been significant, so a pass would mean nothing yet.
            return False
        belief = Belief.fit(pair[:2] for pair in pairs.values())
        self._stop = reason_to_stop(profile_of(pairs), belief, looks)
        return self._stop is not None

    def _violation_stands(self) -> bool:
        """One in a task that had none, or more of them than the baseline leads one to expect."""
        if self._policy.constraints == "warn":
            return False
        kept = self._pairs.get(Measure.CONSTRAINTS)
        return bool(
            kept and self._looks(Measure.CONSTRAINTS).suite_p_value(kept) < HOPELESS
        ) or any(
            counts.violations and not self._baseline[task].violations
            for task, counts in self._counts.items()
        )

    def _looks(self, measure: Measure) -> RepeatedLooks:
        flips = Flips.total(self._flips[measure].values()) if self._flips else None
        most = self._pairing.rounds if self._pairing else self._policy.max_rounds
        share, rounds = self._shares[measure], max(self._rounds, 1)
        return RepeatedLooks(self._policy, share, rounds, most, flips=flips)
