"""The counts that a change is judged by: the baseline's, or the base agent's in their place."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from passgate.gating.candidate import Candidate
from passgate.records import Code, Finding, TaskComparison
from passgate.stats.falls import clearly_fell
from passgate.stats.measures import Tallies
from passgate.stats.outcomes import Outcomes
from passgate.stats.weighing import Weighed
from passgate.suite.config import GatePolicy


@dataclass(frozen=True)
class Reference:
    counts: Tallies
    fresh: frozenset[str] = frozenset()
    """The tasks on which the base agent's trials stand in."""
    outdated: Mapping[str, str] = field(default_factory=dict)
    """Edited tasks that have only the counts of their old definition, each with what was seen of
    the base agent. They can keep a change from passing, but cannot convict it."""
    unguarded: Collection[str] = ()
    """Tasks whose stored counts cannot be trusted, and for which nothing stands in."""
    unreachable: Collection[str] = ()
    """The tasks on which the provider failed the base agent."""
    base_agent_ran: bool = False
    partners: Outcomes = field(default_factory=dict)
    """The trials that the change's rounds are paired with. Empty if it reuses nothing."""
    replayed: frozenset[str] = frozenset()
    """Those of `fresh` whose stand-ins took recorded replies, and so may not show drift."""

    def with_stand_ins(
        self, stand_ins: Tallies, partners: Outcomes | None = None, replayed: Collection[str] = ()
    ) -> Self:
        theirs = {task: each for task, each in (partners or {}).items() if task in stand_ins}
        return replace(
            self,
            partners={**self.partners, **theirs} if self.partners else {},
            replayed=self.replayed.difference(stand_ins) | (stand_ins.keys() & replayed),
            counts={**self.counts, **stand_ins},
            fresh=self.fresh.union(stand_ins),
            outdated={task: why for task, why in self.outdated.items() if task not in stand_ins},
        )

    def with_values(self, others: Tallies) -> Self:
        """For the metrics alone."""
        counts = {
            task: tally.model_copy(update={"values": others[task].values})
            if task in others
            else tally
            for task, tally in self.counts.items()
        }
        return replace(self, counts=counts)

    async def measure(self, candidate: Candidate, policy: GatePolicy) -> None:
        """Run whatever trials a verdict still needs."""
        while await candidate.step(self.counts, self.partners, policy):
            pass

    def weigh(self, candidate: Candidate, policy: GatePolicy) -> Weighed:
        whole = candidate.weigh(self.counts, self.partners, policy)
        if not self.outdated:
            return whole
        current = {task: each for task, each in self.counts.items() if task not in self.outdated}
        sure = candidate.weigh(current, self.partners, policy)
        rows = [row for row in whole.statistics.tasks if row.task in self.outdated]
        to_blame = bool(whole.blocks) and not sure.blocks
        worse = [row.task for row in rows if _did_worse(row, policy, at_all=to_blame)]
        if to_blame and not worse:
            return whole
        # Where the base agent could not stand in, the stored counts are the best there is.
        unsure = self.base_agent_ran and not sure.blocks
        shown = whole if unsure else sure.with_outages_of(whole)
        if not worse:
            return shown
        why = "base-agent-fell" if self.base_agent_ran else "no-base-agent"
        details = {task: self.outdated[task] for task in worse if self.outdated[task]}
        doubt = Finding(
            code=Code.EDITED_TASKS_FELL, tasks=worse, figures={"why": why}, details=details
        )
        shown = shown.put_down_to(doubt) if unsure else shown.plus(doubt)
        unreachable = [task for task in worse if task in self.unreachable]
        return shown.plus(Finding.of(Code.BASE_AGENT_OUTAGE, unreachable)) if unreachable else shown


def _did_worse(row: TaskComparison, policy: GatePolicy, *, at_all: bool) -> bool:
    before, after = row.baseline, row.candidate
    if before.passed and not after.graded:
        return True
    violates = policy.constraints != "warn" and after.violations > 0
    if violates and (at_all or not before.violations):
        return True
    return (row.difference or 0) < 0 if at_all else clearly_fell(before, after, policy.alpha)
