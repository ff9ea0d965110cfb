"""Before blocking, ask the base agent: did the provider change, or the agent?"""

from typing import Protocol

from passgate.gating.candidate import Candidate
from passgate.gating.proof import Doubt
from passgate.gating.reference import Reference
from passgate.records import Code, Finding
from passgate.stats.batches import Batches
from passgate.stats.drift import FULL_RETRIAL, drift_check
from passgate.stats.measures import Measure, Tallies
from passgate.stats.pairs import paired, with_retests
from passgate.stats.weighing import Weighed
from passgate.suite.config import GatePolicy

_UNMISTAKABLE = 0.9
"""A fall of one task's rate that is no pass, even where no test can convict."""


class Witness(Protocol):
    """What is asked of the base agent here."""

    async def open(self) -> bool: ...
    async def drive(self, check: Batches) -> None: ...
    async def prove(self, live: Tallies) -> Doubt | None: ...


async def rule_out_drift(
    candidate: Candidate, stored: Reference, base: Witness, policy: GatePolicy
) -> tuple[Reference, Weighed]:
    """The counts that decide in the end, and what is found against them."""
    reference, weighed = stored, stored.weigh(candidate, policy)
    accused: set[str] = set()
    convicted: set[str] = set()
    fallen: set[str] = set()
    outcome = Code.BASE_AGENT_BETTER
    while (check := drift_check(weighed, policy, reference.fresh)) and await base.open():
        await base.drive(check)
        if check.stopped and check.stopped.code is Code.CAP_REACHED:
            return reference, weighed.put_down_to(check.stopped)
        if not (stand_ins := check.stand_ins()):
            outcome = Code.BASE_AGENT_UNGRADED if check.ungraded else Code.BASE_AGENT_STEADY
            weighed = weighed.plus(Finding.of(outcome))
            break
        accused.update(stand_ins.keys() & check.accused)
        convicted.update(task for finding in weighed.blocks for task in finding.tasks)
        fallen.update(check.fallen())
        # The drift may have ended the trials before a real drop beside it could show.
        reference = reference.with_stand_ins(stand_ins)
        await candidate.measure(reference.counts, policy)
        weighed = reference.weigh(candidate, policy)
    if weighed.blocks and accused and outcome is Code.BASE_AGENT_BETTER:
        weighed = weighed.plus(Finding.of(outcome))
    excused = sorted(fallen if weighed.blocks else fallen or accused)
    if not excused:
        return reference, weighed
    # A pass also leans on the tasks where the base agent did only a little worse.
    lower = () if weighed.blocks else _lower(stored.counts, reference.counts)
    if doubt := await base.prove({task: reference.counts[task] for task in {*excused, *lower}}):
        unproven = Finding(
            code=Code.BASE_AGENT_UNPROVEN,
            tasks=excused,
            figures={"why": doubt.why},
            details=doubt.details,
        )
        if weighed.blocks:
            return reference, weighed.plus(unproven)
        return stored, stored.weigh(candidate, policy).put_down_to(unproven)
    found = Finding.of(Code.DRIFT, excused) if fallen else Finding.of(Code.DROP_WAS_LUCK)
    return reference, weighed.plus(found, *_unsettled(weighed, convicted))


def _lower(before: Tallies, after: Tallies) -> list[str]:
    return [task for task, pair in paired(before, after).items() if pair.difference < 0]


def _unsettled(weighed: Weighed, convicted: set[str]) -> list[Finding]:
    """Tasks that were convicted along with drifted ones, and have too few trials by themselves."""
    rows = [row for row in weighed.statistics.tasks if row.task in convicted]
    base = {row.task: row.baseline for row in rows}
    ours = {row.task: row.candidate for row in rows}
    tasks: set[str] = set()
    for measure in Measure:
        now = measure.of(ours)
        for task, pair in with_retests(paired(measure.of(base), now), now).items():
            if pair.base_trials >= FULL_RETRIAL and pair.difference <= -_UNMISTAKABLE:
                tasks.add(task)
    return [Finding.of(Code.UNSETTLED_TASKS, sorted(tasks))] if tasks and not weighed.blocks else []
