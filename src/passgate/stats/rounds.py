"""Which trials of the candidate to run: rounds of all tasks, and retests of the suspects."""

from passgate.records import Code, Finding, Purpose
from passgate.stats.batches import Batches
from passgate.stats.belief import Belief
from passgate.stats.exact import suite_p_value
from passgate.stats.measures import Measure, Tallies, shares, violates
from passgate.stats.pairs import Pair, paired, profile_of, with_retests
from passgate.stats.significance import RepeatedLooks
from passgate.stats.stopping import HOPELESS, Stop, reason_to_stop
from passgate.stats.tasktests import broken_so_far, can_be_convicted, looks_broken
from passgate.stats.weighing import Weighed, weigh
from passgate.suite.config import GatePolicy


class Rounds(Batches):
    def __init__(self, baseline: Tallies, policy: GatePolicy) -> None:
        super().__init__(sorted(baseline))
        self._policy = policy
        self._rounds = 0
        self._pairs: dict[Measure, dict[str, Pair]] = {}
        """As of the last complete round."""
        self.hold_to(baseline)

    def hold_to(self, baseline: Tallies) -> None:
        """Judge the trials so far against other counts of the same tasks, and go on if in doubt."""
        self._baseline = baseline
        self._shares = shares(self._policy, baseline_violates=violates(baseline))
        self._dropped = False
        self._stop: Stop | None = None
        self._finished = self._stopped is not None

    def weigh(self, baseline: Tallies) -> Weighed:
        """Once no more trials are asked for. `baseline` may leave tasks out."""
        self._require_end()
        rounds = max(self._rounds, 1)
        weighed = weigh(baseline, self._tallies(), self._policy, rounds=rounds)
        if unsettled := sorted(self._abandoned.intersection(self._suspects()[1])):
            weighed = weighed.plus(Finding.of(Code.RETESTS_ERRORED, unsettled))
        if self._stopped:
            return weighed.plus(self._stopped)
        why = Stop.CLEAR if weighed.blocks else self._stop
        if why is None:
            return weighed
        retests = sum(each.retests_passed + each.retests_failed for each in self._counts.values())
        spent = {"rounds": self._rounds, "retests": retests, "detect": self._policy.detect}
        return weighed.plus(Finding(code=Code.ROUNDS_RUN, figures={**spent, "why": why.value}))

    def _plan(self) -> dict[str, Purpose]:
        if self._rounds and Purpose.RETEST not in self._batch.values():
            self._look()
        broken, suspects = self._suspects()
        if retests := [task for task in suspects if task not in self._abandoned]:
            return dict.fromkeys(retests, Purpose.RETEST)
        if broken or self._dropped or (self._rounds and self._enough()):
            return {}
        self._rounds += 1
        return dict.fromkeys(self._counts, Purpose.ROUND)

    def _look(self) -> None:
        tallies = self._tallies()
        self._pairs = {
            measure: pairs
            for measure in self._shares
            if (pairs := paired(measure.of(self._baseline), measure.of(tallies)))
        }
        self._abandoned.clear()
        self._dropped = any(
            self._looks(measure).suite_dropped(profile_of(pairs))
            for measure, pairs in self._pairs.items()
        )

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
            )
        return broken, sorted(suspects - broken)

    def _enough(self) -> bool:
        """Whether another round could not change the verdict, or is not worth its cost."""
        errors = sum(counts.errors for counts in self._counts.values())
        if not self._pairs or (
            errors / (self._rounds * len(self._counts)) > self._policy.max_error_rate
        ):
            return True
        if self._violation_stands():
            if Measure.CONSTRAINTS not in self._shares:
                return True
            if self._rounds < self._policy.max_rounds:
                return False
        looks, pairs = self._looks(Measure.PASSES), self._pairs[Measure.PASSES]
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
        return bool(kept and suite_p_value(profile_of(kept)) < HOPELESS) or any(
            counts.violations and not self._baseline[task].violations
            for task, counts in self._counts.items()
        )

    def _looks(self, measure: Measure) -> RepeatedLooks:
        return RepeatedLooks(self._policy, self._shares[measure], max(self._rounds, 1))
