"""Before blocking on paired trials: has the base agent fallen too, from the same replies?"""

from collections.abc import Collection
from dataclasses import dataclass

from passgate.records import Finding
from passgate.stats.drift import DropCheck
from passgate.stats.estimates import has_outage
from passgate.stats.exact import at_most
from passgate.stats.flips import Flips, Pairing
from passgate.stats.measures import Tallies
from passgate.stats.metrics import Metric
from passgate.stats.outcomes import Outcomes
from passgate.suite.config import GatePolicy

_STEADY = 0.25
"""The share of the change's loss that the base agent may have lost too, by luck."""


@dataclass(frozen=True)
class Twins:
    """One trial of the base agent for each of the change's, from the same recorded replies."""

    counts: Tallies
    """Those that match retests included."""
    rounds: Outcomes

    def ungraded(self, policy: GatePolicy) -> bool:
        return has_outage(self.counts, policy.max_error_rate) or any(
            tally.errors > tally.graded for tally in self.counts.values()
        )

    def steady(self, check: DropCheck, pairing: Pairing) -> bool:
        """Whether it lost much less than the change did."""
        if not check.suite_dropped:
            return not self._fell_singly(check)
        ours = pairing.only(self.rounds).flips(check.measure).net_loss
        theirs = Flips.total(self._flips(check, pairing).values()).net_loss
        return theirs <= _STEADY * ours and not self._fell_singly(check)

    def steady_in(self, worse: Finding, baseline: Tallies) -> bool:
        """Whether a metric got much less worse for it than `worse` says it did for the change."""
        metric = Metric.of(str(worse.figures["name"]), baseline, self.counts)
        if not metric.sides:
            return True
        before, after = metric.means
        theirs = float(worse.figures["after"]) - float(worse.figures["before"])
        return (after - before) / theirs <= _STEADY

    def fallen(self, check: DropCheck, pairing: Pairing, alpha: float) -> list[str]:
        flips = self._flips(check, pairing)
        widely = at_most(Flips.total(flips.values()).p_value, alpha)
        lower = {task for task, each in flips.items() if widely and each.net_loss > 0}
        return sorted(lower.union(self._fell_singly(check, share=0.5)))

    def _flips(self, check: DropCheck, pairing: Pairing) -> dict[str, Flips]:
        return Pairing(pairing.before, self.rounds, pairing.rounds).by_task(check.measure)

    def _fell_singly(self, check: DropCheck, share: float = _STEADY) -> Collection[str]:
        """The broken tasks on which it fell by more than `share` of what the change did."""
        counts = check.measure.of(self.counts)
        return [
            task
            for task in check.broken
            if check.pairs[task].base_rate - (counts[task].rate or 0)
            > share * -check.pairs[task].difference
        ]
