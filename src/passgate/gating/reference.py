"""What a change is judged by: the stored trials, and the base agent's where those cannot serve."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from passgate.gating.proof import prove
from passgate.gating.setup import Setup, Steps
from passgate.records import Code, Finding, Purpose, Status
from passgate.stats.falls import clearly_fell, fallen_tasks
from passgate.stats.look import Look
from passgate.stats.pairs import with_retests
from passgate.stats.trials import Fault, Outcome, Sample, Side, Tallies, Trials
from passgate.verdict.effects import EFFECTS, Effect


@dataclass(frozen=True)
class Reference:
    sample: Sample
    fresh: frozenset[str] = frozenset()
    """The tasks on which the base agent's trials stand in."""
    live: frozenset[str] = frozenset()
    """Those of them on which it met today's provider as much as the change did."""
    outdated: Mapping[str, str] = field(default_factory=dict)
    """Edited tasks that have only the counts of their old definition, each with what was seen of
    the base agent. They can keep a change from passing, but cannot convict it."""
    unguarded: Collection[str] = ()
    """Tasks whose stored counts cannot be trusted, and for which nothing stands in."""

    def with_stand_ins(self, base: Sample, live: Collection[str]) -> Self:
        return replace(
            self,
            sample=self.sample.replaced_by(base),
            fresh=self.fresh.union(base.tallies),
            live=self.live.union(live),
            outdated={task: why for task, why in self.outdated.items() if task not in base.tallies},
        )

    def with_values(self, base: Sample) -> Self:
        """For the metrics alone."""
        sample = self.sample._replace(values={**self.sample.values, **base.values})
        return replace(self, sample=sample)


class ReferenceLooks:
    """Sets references against the change's trials. The `first` decides whether they are paired."""

    def __init__(self, trials: Trials, setup: Setup, first: Reference) -> None:
        self._trials, self._setup = trials, setup
        self._pairing = setup.pairing(trials, first.sample)
        self._made: dict[tuple[int, bool], tuple[Reference, Look]] = {}
        """Each holds on to its reference, so that no other gets its `id`."""

    def whole(self, reference: Reference) -> Look:
        return self._look(reference, without=())

    def sure(self, reference: Reference) -> Look:
        """Without its outdated tasks, so that it can convict."""
        return self._look(reference, without=reference.outdated)

    def _look(self, reference: Reference, without: Collection[str]) -> Look:
        if (key := (id(reference), bool(without))) not in self._made:
            look = self._setup.look(self._trials, reference.sample, self._pairing, without)
            self._made[key] = reference, look
        return self._made[key][1]


def first_reference(trials: Trials, setup: Setup) -> Steps[Reference]:
    """Before the change runs, the base agent measures edited tasks and mismeasured ones."""
    stored = trials.sample(Side.STORED)
    stored = stored.only(task for task in setup.tasks if task in stored.tallies)
    before, alpha = stored.tallies, setup.policy.alpha
    edited = [task for task in setup.edited if task in before]
    unsure = {task for task, each in before.items() if task in setup.collapsed or not each.graded}
    if not (edited or unsure):
        return Reference(stored)

    now = yield from _measured(trials, setup, Purpose.ROUND, sorted({*edited, *unsure}))
    usable = {task: now[task] for task in edited if task in now}
    fallen = fallen_tasks(before, usable, alpha)
    if fallen and (yield from prove(trials, {task: now[task] for task in fallen}, alpha)):
        # Where replays prove nothing, it can still show that it does the old tasks as it did.
        former = yield from _measured(trials, setup, Purpose.FORMER, fallen)
        sound = former.keys() - fallen_tasks(before, former, alpha)
        usable = {
            task: each for task, each in usable.items() if task in sound or task not in fallen
        }
    better = (
        task
        for task in unsure & now.keys()
        if not before[task].graded or (now[task].rate or 0) > (before[task].rate or 0)
    )

    base = trials.sample(Side.BASE)
    seen = {task: [e.detail for e in base.outcomes.get(task, ()) if e.status] for task in edited}
    # An edited task may rightly cost more, so its old values convict nobody.
    stored = stored._replace(values={**stored.values, **dict.fromkeys(edited, ())})
    outdated = {task: next(filter(None, details), "") for task, details in seen.items()}
    stand_ins = base.only({*usable, *better})
    live = [task for task, own in stand_ins.outcomes.items() if not any(e.replayed for e in own)]
    reference = Reference(stored, outdated=outdated, unguarded=unsure - now.keys())
    return reference.with_stand_ins(stand_ins, live)


def _measured(
    trials: Trials, setup: Setup, purpose: Purpose, tasks: Sequence[str]
) -> Steps[Tallies]:
    """As many trials as a baseline has. It gives the tasks that have few enough errors."""
    yield trials.lacking(Side.BASE, purpose, dict.fromkeys(tasks, setup.baseline_trials))

    def timeouts(own: Sequence[Outcome]) -> int:
        return sum(each.graded and each.fault is Fault.TIMEOUT for each in own)

    def lost(task: str) -> int:
        """Timeouts beyond the baseline's may be a slow spell's, and would lower the bar."""
        now, then = trials.outcomes(Side.BASE, task, purpose), trials.outcomes(Side.STORED, task)
        return sum(not each.graded for each in now) + max(timeouts(now) - timeouts(then), 0)

    return {
        task: tally
        for task, tally in trials.sample(Side.BASE, purpose).only(tasks).tallies.items()
        if tally.graded and not tally.missing
        if lost(task) <= setup.policy.max_error_rate * (tally.graded + tally.errors)
    }


def unreachable(trials: Trials, tasks: Iterable[str]) -> list[Finding]:
    """An outage, if the provider failed the base agent on any of these tasks."""
    failed = [
        task
        for task in sorted(tasks)
        for own in [trials.of_base_agent(task)]
        if any(e.status is Status.ERROR and e.fault in (Fault.PROVIDER, Fault.TIMEOUT) for e in own)
    ]
    return [Finding.of(Code.BASE_AGENT_OUTAGE, failed)] if failed else []


def with_outdated(whole: Look, sure: Look, reference: Reference) -> tuple[Look, list[Finding]]:
    """The look to show, and its findings. `sure` leaves out the tasks that are outdated."""
    if not reference.outdated:
        return whole, whole.findings()
    trials = whole.sides.trials
    base_ran = any(
        e.status for task in reference.outdated for e in trials.outcomes(Side.BASE, task)
    )
    to_blame = bool(whole.blocks) and not sure.blocks
    tasks = sorted(reference.outdated.keys() & whole.sides.candidate.tallies)
    worse = [task for task in tasks if _did_worse(whole, task, at_all=to_blame)]
    if to_blame and not worse:
        return whole, whole.findings()
    # Where the base agent could not stand in, the stored counts are the best there is.
    shown = whole if base_ran and not sure.blocks else sure
    found = shown.findings()
    known = {each.code for each in found}
    found += (
        e for e in whole.findings() if EFFECTS[e.code] is Effect.OUTAGE and e.code not in known
    )
    if not worse:
        return shown, found
    doubt = Finding(
        code=Code.EDITED_TASKS_FELL,
        tasks=worse,
        figures={"why": "base-agent-fell" if base_ran else "no-base-agent"},
        details={task: reference.outdated[task] for task in worse if reference.outdated[task]},
    )
    kept = (each for each in found if sure.blocks or each not in whole.blocks)
    return shown, [*kept, doubt, *unreachable(trials, worse)]


def _did_worse(look: Look, task: str, *, at_all: bool) -> bool:
    sides = look.sides
    before, after = sides.partners[task], sides.candidate.tallies[task]
    if before.passed and not after.graded:
        return True
    violates = sides.policy.constraints != "warn" and after.violations > 0
    if violates and (at_all or not before.violations):
        return True
    if not at_all or task not in sides.pairs:
        return clearly_fell(sides.baseline.tallies[task], after, sides.policy.alpha)
    pair = with_retests({task: sides.pairs[task]}, sides.baseline.tallies, sides.candidate.tallies)[
        task
    ]
    return pair.difference < 0 or pair.rate < (before.rate or 0)
