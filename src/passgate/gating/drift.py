"""Before blocking, ask the base agent: did the provider change, or the agent?"""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from passgate.gating.candidate import Candidate
from passgate.gating.proof import Doubt
from passgate.gating.reference import Reference
from passgate.records import Code, Finding
from passgate.stats.batches import Batches
from passgate.stats.drift import FULL_RETRIAL, DriftCheck, DropCheck, drift_check
from passgate.stats.flips import Pairing
from passgate.stats.measures import Measure, Tallies
from passgate.stats.pairs import paired, with_retests
from passgate.stats.twins import Twins
from passgate.stats.weighing import Weighed
from passgate.suite.config import GatePolicy

_UNMISTAKABLE = 0.9
"""A fall of one task's rate that is no pass, even where no test can convict."""
_OF_DRIFT = {Code.DRIFT, Code.DROP_WAS_LUCK, Code.UNSETTLED_TASKS}


class Witness(Protocol):
    """What is asked of the base agent here."""

    async def open(self) -> bool: ...
    async def drive(self, check: Batches, candidate: Candidate) -> None: ...

    async def twins(self, tasks: Collection[str], candidate: Candidate) -> Twins | Finding:
        """The finding says what stopped it."""

    async def prove(self, live: Tallies) -> Doubt | None: ...


async def rule_out_drift(
    candidate: Candidate, stored: Reference, base: Witness, policy: GatePolicy
) -> tuple[Reference, Weighed]:
    """The counts that decide in the end, and what is found against them."""
    reference, weighed = await _for_drops(candidate, stored, base, policy)
    if {each.code for each in weighed.blocks} != {Code.METRIC_WORSE} or not await base.open():
        return reference, weighed
    found = await _for_metrics(weighed, candidate, reference, base, policy)
    if isinstance(found, Finding):
        stands = found.code not in (Code.CAP_REACHED, Code.BASE_AGENT_UNPROVEN)
        return reference, weighed.plus(found) if stands else weighed.put_down_to(found)
    # The rounds that were added may have shown a drop.
    reference, again = await _for_drops(candidate, found, base, policy)
    known = {each.code for each in again.findings}
    added = [each for each in weighed.findings if each.code in _OF_DRIFT - known]
    still = {each.figures["name"] for each in again.blocks if each.code is Code.METRIC_WORSE}
    added += [Finding.of(Code.BASE_AGENT_BETTER)] if still else []
    cleared = {each.figures["name"] for each in weighed.blocks} - still
    added += (Finding.of(Code.METRIC_DRIFT, name=name) for name in sorted(cleared, key=str))
    return reference, again.plus(*added)


async def _for_metrics(
    weighed: Weighed, candidate: Candidate, reference: Reference, base: Witness, policy: GatePolicy
) -> Reference | Finding:
    """The base agent repeats each of the change's trials. Its values then stand in."""
    tasks = [row.task for row in weighed.statistics.tasks]
    first = True
    while True:
        twins = await _graded_twins(tasks, candidate, base, policy)
        if isinstance(twins, Finding):
            return twins
        if first and any(twins.steady_in(each, reference.counts) for each in weighed.blocks):
            return Finding.of(Code.BASE_AGENT_STEADY)
        first, twinned = False, reference.with_values(twins.counts)
        if not await candidate.step(twinned.counts, twinned.partners, policy):
            break
    if any(each.code is Code.METRIC_WORSE for each in twinned.weigh(candidate, policy).blocks):
        return twinned
    doubt = await base.prove(twins.counts)
    return _unproven(doubt, sorted(doubt.details)) if doubt else twinned


async def _for_drops(
    candidate: Candidate, stored: Reference, base: Witness, policy: GatePolicy
) -> tuple[Reference, Weighed]:
    reference, weighed = stored, stored.weigh(candidate, policy)
    accused: set[str] = set()
    convicted: set[str] = set()
    fallen: set[str] = set()
    outcome = Code.BASE_AGENT_BETTER
    while (
        check := drift_check(weighed, policy, reference.fresh - reference.replayed)
    ) and await base.open():
        if weighed.pairing and isinstance(check, DropCheck):
            found = await _by_twins(check, weighed.pairing, candidate, reference, base, policy)
        else:
            found = await _by_retrial(check, candidate, reference, base, policy)
        if isinstance(found, Finding):
            if found.code is Code.CAP_REACHED:
                return reference, weighed.put_down_to(found)
            outcome = found.code
            weighed = weighed.plus(found)
            break
        reference = found.reference
        accused.update(reference.fresh.intersection(check.accused))
        convicted.update(task for finding in weighed.blocks for task in finding.tasks)
        fallen.update(found.fallen)
        weighed = reference.weigh(candidate, policy)
    drops = [each for each in weighed.blocks if each.code is not Code.METRIC_WORSE]
    if drops and accused and outcome is Code.BASE_AGENT_BETTER:
        weighed = weighed.plus(Finding.of(outcome))
    excused = sorted(fallen if drops else fallen or accused)
    if not excused:
        return reference, weighed
    # A pass also leans on the tasks where the base agent did only a little worse.
    lower = () if drops else _lower(stored.counts, reference.counts)
    if doubt := await base.prove({task: reference.counts[task] for task in {*excused, *lower}}):
        unproven = _unproven(doubt, excused)
        if drops:
            return reference, weighed.plus(unproven)
        return stored, stored.weigh(candidate, policy).put_down_to(unproven)
    found = Finding.of(Code.DRIFT, excused) if fallen else Finding.of(Code.DROP_WAS_LUCK)
    return reference, weighed.plus(found, *([] if drops else _unsettled(weighed, convicted)))


async def _graded_twins(
    tasks: Collection[str], candidate: Candidate, base: Witness, policy: GatePolicy
) -> Twins | Finding:
    twins = await base.twins(tasks, candidate)
    if isinstance(twins, Twins) and twins.ungraded(policy):
        return Finding.of(Code.BASE_AGENT_UNGRADED)
    return twins


def _unproven(doubt: Doubt, tasks: list[str]) -> Finding:
    figures: dict[str, int | float | str] = {"why": doubt.why}
    return Finding(
        code=Code.BASE_AGENT_UNPROVEN, tasks=tasks, figures=figures, details=doubt.details
    )


class _Retrial(NamedTuple):
    reference: Reference
    """With the base agent's trials standing in."""
    fallen: list[str]


async def _by_retrial(
    check: DriftCheck, candidate: Candidate, reference: Reference, base: Witness, policy: GatePolicy
) -> _Retrial | Finding:
    await base.drive(check, candidate)
    if check.stopped and check.stopped.code is Code.CAP_REACHED:
        return check.stopped
    if not (stand_ins := check.stand_ins()):
        return Finding.of(Code.BASE_AGENT_UNGRADED if check.ungraded else Code.BASE_AGENT_STEADY)
    # The drift may have ended the trials before a real drop beside it could show.
    reference = reference.with_stand_ins(stand_ins)
    await reference.measure(candidate, policy)
    return _Retrial(reference, check.fallen())


async def _by_twins(
    check: DropCheck,
    pairing: Pairing,
    candidate: Candidate,
    reference: Reference,
    base: Witness,
    policy: GatePolicy,
) -> _Retrial | Finding:
    """The base agent repeats each of the change's trials, and the gate goes on against those."""
    first = True
    while True:
        twins = await _graded_twins(check.scope, candidate, base, policy)
        if isinstance(twins, Finding):
            return twins
        if first and twins.steady(check, pairing):
            return Finding.of(Code.BASE_AGENT_STEADY)
        first = False
        twinned = reference.with_stand_ins(twins.counts, twins.rounds)
        if not await candidate.step(twinned.counts, twinned.partners, policy):
            return _Retrial(twinned, twins.fallen(check, pairing, policy.alpha))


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
    return [Finding.of(Code.UNSETTLED_TASKS, sorted(tasks))] if tasks else []
