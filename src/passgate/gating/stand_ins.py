"""What a task is compared with where the baseline's own trials of it cannot be trusted."""

from dataclasses import replace

from passgate.gating.aligned import Aligned
from passgate.gating.base_agent import BaseAgent
from passgate.gating.reference import Reference
from passgate.records import Run, Tally
from passgate.running.summary import tallies
from passgate.stats.falls import fallen_tasks
from passgate.suite.config import GatePolicy


async def reference_for(baseline: Aligned, base: BaseAgent | None, policy: GatePolicy) -> Reference:
    reference = await _for_edited_tasks(baseline, base, policy)
    stored = baseline.shared
    # The baseline may have caught these at a bad moment, and then it would not guard them.
    unsure = {
        task
        for task, tally in stored.items()
        if task in baseline.run.header.fell or not tally.graded
    } - reference.fresh
    if not (unsure and base and await base.open()):
        return replace(reference, unguarded=unsure)
    run = await base.measure(sorted(unsure))
    fresh = _graded(run, policy)
    better = {
        task: now
        for task, now in fresh.items()
        if not stored[task].graded or (now.rate or 0) > (stored[task].rate or 0)
    }
    return replace(
        reference.with_stand_ins(better),
        unguarded=unsure - fresh.keys(),
        unreachable={*reference.unreachable, *base.unreachable(run)},
    )


async def _for_edited_tasks(
    baseline: Aligned, base: BaseAgent | None, policy: GatePolicy
) -> Reference:
    """The base agent's trials stand in where it does about as well as before, or is proven."""
    stored, edited = baseline.shared, baseline.changes.changed
    outdated = dict.fromkeys((task for task in edited if task in stored), "")
    if not (outdated and base and await base.open()):
        return Reference(stored, outdated=outdated)
    run = await base.measure(outdated)
    fresh = _graded(run, policy)
    fallen = fallen_tasks(stored, fresh, policy.alpha)
    if fallen and await base.prove({task: fresh[task] for task in fallen}):
        # Where replays prove nothing, it can still show that it does the old tasks as it did.
        old = _graded(await base.measure_as_recorded(fallen), policy)
        sound = old.keys() - fallen_tasks(stored, old, policy.alpha)
        fresh = {task: each for task, each in fresh.items() if task not in fallen or task in sound}
    reference = Reference(
        stored,
        outdated=outdated | {each.task: each.reasons[0] for each in run.trials if each.reasons},
        unreachable=base.unreachable(run),
        base_agent_ran=True,
    )
    return reference.with_stand_ins(fresh)


def _graded(run: Run, policy: GatePolicy) -> dict[str, Tally]:
    """The tasks that were run in full, with few enough errors."""
    return {
        task: tally
        for task, tally in tallies(run).items()
        if tally.graded and not tally.missing
        if tally.errors <= policy.max_error_rate * (tally.graded + tally.errors)
    }
