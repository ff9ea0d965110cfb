"""The one loop: ask which trials are wanted, run them, and in the end say what they show.

`wanted` and `findings` are pure. Gates, shards, imports, forecasts and simulations differ only in
how they run a trial.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from passgate.gating.cover import lost_cover
from passgate.gating.drift import DriftAnswer, renamed_models, rule_out_drift
from passgate.gating.proof import prove
from passgate.gating.reference import ReferenceLooks, first_reference, with_outdated
from passgate.gating.setup import Setup, Steps
from passgate.gating.topping_up import ToppedUp, topped_up
from passgate.records import Code, Decision, Finding, Purpose, Statistics
from passgate.stats.comparison import statistics
from passgate.stats.errors import Errors
from passgate.stats.estimates import figures
from passgate.stats.floor import Floor
from passgate.stats.look import Look
from passgate.stats.trials import TESTED, Outcome, Side, Slot, Trials
from passgate.verdict.decide import decide

RunSlots = Callable[[Sequence[Slot], Trials], Awaitable[Mapping[Slot, Outcome]]]
"""Gives an outcome for every slot, in their order, even if that is only why it was not run."""


class Conclusion(NamedTuple):
    findings: list[Finding]
    statistics: Statistics
    fresh: list[str]
    """The tasks on which the base agent's trials stand in for the stored ones."""

    def decision(self, *more: Finding) -> Decision:
        return decide([*self.findings, *more], self.statistics)


async def settle(trials: Trials, setup: Setup, run: RunSlots) -> Trials:
    while slots := wanted(trials, setup):
        trials += await run(slots, trials)
    return trials


def wanted(trials: Trials, setup: Setup) -> list[Slot]:
    """The next trials. Nothing is decided before they have all ended, so their speed has no say."""
    stopped = {side for side in Side if trials.stop(side)}

    def can_run(slot: Slot) -> bool:
        if slot.purpose is Purpose.ERRORS:
            return not stopped
        if slot.side is Side.BASE:
            return setup.has_base and (slot.side not in stopped or slot.purpose is Purpose.PROOF)
        return not setup.is_finished and slot.side not in stopped

    return next(filter(None, (list(filter(can_run, step)) for step in _steps(trials, setup))), [])


def findings(trials: Trials, setup: Setup, ks: Sequence[int] = ()) -> Conclusion:
    steps = _steps(trials, setup)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        drift: DriftAnswer
        drift, whole, sure = end.value
    shown, found = with_outdated(whole, sure, drift.reference)
    if not drift.blocks_stand:
        found = [each for each in found if each not in shown.blocks]
    below_floor = any(each.code is Code.BELOW_FLOOR for each in drift.findings)
    found += [] if setup.is_finished else shown.ending(below_floor=below_floor)
    known = {each.code for each in found}
    found += (each for each in drift.findings if each.code not in known)
    found += lost_cover(whole.sides.trials, setup, drift.reference)
    if renamed_models(whole.sides):
        found.append(Finding.of(Code.MODEL_RENAMED))
    shown_figures = statistics(shown, ks)
    if not shown.sides.candidate.tallies and setup.is_finished:
        before, after = (
            figures(trials.sample(e).tallies, ks) for e in (Side.STORED, Side.CANDIDATE)
        )
        shown_figures = Statistics(baseline=before, candidate=after)
    return Conclusion(found, shown_figures, sorted(drift.reference.fresh))


def _steps(trials: Trials, setup: Setup) -> Steps[tuple[DriftAnswer, Look, Look]]:
    """It gives the last look at all tasks, and the one without those that are outdated."""
    errors, doubt = None, None
    # Errors are tested before any trial is tried again, which could hide them.
    if not TESTED.isdisjoint(trials.faults):
        stored = trials.sample(Side.STORED)
        tasks = (task for task in setup.tasks if task in stored.tallies)
        errors = Errors(setup.look(trials, stored.only(tasks), None).sides)
        yield errors.wanted()
        if errors.shared:
            doubt = yield from prove(trials, errors.shared, setup.policy.alpha)
    errors_rose = bool(errors and errors.blocks)
    yield [] if errors_rose else trials.retries()

    first = yield from first_reference(trials, setup)
    topped = ToppedUp(first) if errors_rose else (yield from topped_up(trials, setup, first))
    first = topped.reference
    looks, answer = ReferenceLooks(trials, setup, first), DriftAnswer(first)
    if not errors_rose:
        yield looks.whole(first).wanted()
        unsure = errors.open_timeouts if errors and looks.whole(first).blocks else None
        if unsure:
            # Such timeouts keep a change from passing, but a block must stand without them.
            without = ReferenceLooks(trials.with_timeouts_as_errors(), setup, first)
            if without.sure(first).blocks:
                looks = without
            else:
                answer = DriftAnswer(first, blocks_stand=False)
        if answer.blocks_stand and setup.has_base and setup.is_live and setup.policy.drift:
            answer = yield from rule_out_drift(first, looks)
        doubts = [each for each in (doubt, unsure) if each]
        doubts += topped.doubts(looks.sure(answer.reference)) if topped.short else []
        if doubts and not (answer.blocks_stand and looks.sure(answer.reference).blocks):
            answer = answer._replace(findings=[*answer.findings, *doubts])
        if topped.drifted and all(each.code is not Code.DRIFT for each in answer.findings):
            drift = Finding.of(Code.DRIFT, list(topped.drifted))
            answer = answer._replace(findings=[*answer.findings, drift])
    # One trial each shows how the tasks without a baseline do; it cannot show a regression.
    yield trials.lacking(Side.CANDIDATE, Purpose.ROUND, dict.fromkeys(setup.tasks, 1))
    whole, sure = looks.whole(answer.reference), looks.sure(answer.reference)
    if setup.policy.floor and not setup.gaps:
        is_blocked = errors_rose or bool(answer.blocks_stand and sure.blocks)
        timeouts = errors.open_timeouts if errors else None
        found = yield from _hold_to_floor(trials, setup, whole, timeouts, is_blocked=is_blocked)
        found = [each for each in found if each not in answer.findings]
        answer = answer._replace(findings=[*answer.findings, *found])
    return answer, whole, sure


def _hold_to_floor(
    trials: Trials, setup: Setup, look: Look, timeouts: Finding | None, *, is_blocked: bool
) -> Steps[list[Finding]]:
    """It comes last, so that a block by the floor also says whether the change did harm.

    Like any block, it must stand without the `timeouts` that nothing lays on the change.
    """
    most = None if look.sides.rounds is None else look.sides.most_rounds

    def floor_of(table: Trials) -> Floor:
        assert setup.policy.floor
        tallies = table.sample(Side.CANDIDATE).only(setup.tasks).tallies
        return Floor(tallies, setup.policy.floor, setup.policy, most)

    floor = floor_of(trials.with_timeouts_as_errors() if timeouts else trials)
    yield [] if is_blocked else floor.wanted(trials, free_rounds=setup.thin)
    if timeouts and not floor.blocks and floor_of(trials).blocks:
        return [timeouts]
    return floor.findings(trials.sample(Side.STORED).tallies)


def origin(slot: Slot, trials: Trials) -> Slot | None:
    """The change's trial that this one repeats, so that it goes live at the same request."""
    if slot.purpose is Purpose.ERRORS:
        faulty = [
            Slot(Side.CANDIDATE, slot.task, purpose, number, attempt)
            for purpose in (Purpose.ROUND, Purpose.RETEST)
            if (own := trials.series(Side.CANDIDATE, purpose).get(slot.task))
            for number, attempts in enumerate(own.rounds)
            for attempt, each in enumerate(attempts)
            if each.fault in TESTED
        ]
        return faulty[slot.round % len(faulty)]
    if slot.side is not Side.BASE or slot.purpose not in (Purpose.DRIFT, Purpose.RETEST):
        return None
    purpose = Purpose.RETEST if slot.purpose is Purpose.RETEST else Purpose.ROUND
    own = trials.series(Side.CANDIDATE, purpose).get(slot.task)
    if not own or slot.round >= len(own.rounds):
        return None
    ran = [n for n, each in enumerate(own.rounds[slot.round]) if each.status]
    return Slot(Side.CANDIDATE, slot.task, purpose, slot.round, ran[-1]) if ran else None


def recording_number(slot: Slot, setup: Setup) -> int | None:
    """Which of its task's recordings a trial starts from, if it repeats no other trial."""
    if slot.purpose is Purpose.RETEST:
        # Retests take the recordings that no round can need.
        return setup.policy.fixed_rounds().get(slot.task, setup.policy.max_rounds) + slot.round
    return slot.round if slot.purpose is Purpose.ROUND else None
