"""What a task is compared with where the baseline's own trials of it cannot be trusted."""

from dataclasses import replace

from passgate.gating.aligned import Aligned
from passgate.gating.base_agent import BaseAgent
from passgate.gating.reference import Reference
from passgate.records import Run, Tally
from passgate.running.summary import outcomes, tallies, with_values
from passgate.stats.falls import fallen_tasks
from passgate.suite.config import Config


async def reference_for(
    baseline: Aligned, base: BaseAgent | None, config: Config, *, paired: bool
) -> Reference:
    stored = baseline.shared
    graded = Run(baseline.run.header, [each for each in baseline.run.trials if each.graded])
    # An edited task may rightly cost more, so its old values convict nobody.
    counts = stored | with_values(baseline.unedited, graded, config)
    reference = Reference(counts, partners=outcomes(graded) if paired else {})
    reference = await _for_edited_tasks(baseline, reference, base, config)
    # The baseline may have caught these at a bad moment, and then it would not guard them.
    unsure = {
        task
        for task, tally in stored.items()
        if task in baseline.run.header.fell or not tally.graded
    } - reference.fresh
    if not (unsure and base and await base.open()):
        return replace(reference, unguarded=unsure)
    run = await base.measure(sorted(unsure))
    fresh = _graded(run, config)
    better = {
        task: now
        for task, now in fresh.items()
        if not stored[task].graded or (now.rate or 0) > (stored[task].rate or 0)
    }
    return replace(
        _standing_in(reference, better, run),
        unguarded=unsure - fresh.keys(),
        unreachable={*reference.unreachable, *base.unreachable(run)},
    )


async def _for_edited_tasks(
    baseline: Aligned, reference: Reference, base: BaseAgent | None, config: Config
) -> Reference:
    """The base agent's trials stand in where it does about as well as before, or is proven."""
    stored, edited = baseline.shared, baseline.changes.changed
    outdated = dict.fromkeys((task for task in edited if task in stored), "")
    if not (outdated and base and await base.open()):
        return replace(reference, outdated=outdated)
    run = await base.measure(outdated)
    fresh = _graded(run, config)
    fallen = fallen_tasks(stored, fresh, config.gate.alpha)
    if fallen and await base.prove({task: fresh[task] for task in fallen}):
        # Where replays prove nothing, it can still show that it does the old tasks as it did.
        old = _graded(await base.measure_as_recorded(fallen), config)
        sound = old.keys() - fallen_tasks(stored, old, config.gate.alpha)
        fresh = {task: each for task, each in fresh.items() if task not in fallen or task in sound}
    reference = replace(
        reference,
        outdated=outdated | {each.task: each.reasons[0] for each in run.trials if each.reasons},
        unreachable=base.unreachable(run),
        base_agent_ran=True,
    )
    return _standing_in(reference, fresh, run)


def _standing_in(reference: Reference, counts: dict[str, Tally], run: Run) -> Reference:
    replayed = {each.task for each in run.trials if each.reuse and each.reuse.replies}
    return reference.with_stand_ins(counts, outcomes(run), replayed)


def _graded(run: Run, config: Config) -> dict[str, Tally]:
    """The tasks that were run in full, with few enough errors."""
    return {
        task: tally
        for task, tally in with_values(tallies(run), run, config).items()
        if tally.graded and not tally.missing
        if tally.errors <= config.gate.max_error_rate * (tally.graded + tally.errors)
    }
