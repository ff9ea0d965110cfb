"""Before blocking, ask the base agent: did the provider change, or the agent?"""

from collections.abc import Iterable, Sequence
from itertools import chain, count, islice
from typing import NamedTuple

from passgate.gating.proof import prove
from passgate.gating.reference import Reference, ReferenceLooks, unreachable
from passgate.gating.setup import Steps
from passgate.records import Code, Finding, Purpose
from passgate.stats.drift import FULL_STAND_INS, ModelDrop
from passgate.stats.estimates import error_rate, has_outage
from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.look import Look
from passgate.stats.pairs import Pair, paired, profile_of
from passgate.stats.rates import Passes, Violations
from passgate.stats.sides import Drop, Sides, Wanted
from passgate.stats.trials import Fault, Outcomes, Sample, Side, Slot, Trials

_UNMISTAKABLE = 0.9
"""A fall of one task's rate that is no pass, even where no test can convict."""


class DriftAnswer(NamedTuple):
    reference: Reference
    """The one that decides in the end."""
    findings: Sequence[Finding] = ()
    blocks_stand: bool = True
    """Otherwise they need not be the change's doing, and `findings` say why."""


def rule_out_drift(stored: Reference, looks: ReferenceLooks) -> Steps[DriftAnswer]:
    reference, first = stored, looks.sure(stored)
    look, sides = first, first.sides
    trials = sides.trials
    base = trials.sample(Side.BASE, Purpose.DRIFT).only(stored.sample.tallies)
    asked: list[Drop] = []
    answer: list[Finding] = []
    while drop := _next_drop(look, reference, asked):
        wanted = drop.screen(base)
        scope = base.only(drop.scope(base) or drop.accused)
        if not _is_ungraded(scope, sides):
            yield _slots(trials, drop.top_up(base) if wanted is None else wanted)
        if (stop := trials.stop(Side.BASE)) and stop.fault is Fault.CAPPED:
            return DriftAnswer(
                reference, [Finding.of(Code.CAP_REACHED, reason=stop.detail)], blocks_stand=False
            )
        if stop or _is_ungraded(scope, sides):
            # A key that is refused only for the base agent will be refused again.
            is_final = bool(stop and look.blocks)
            if not is_final and (outage := unreachable(trials, scope.tallies)):
                return DriftAnswer(reference, outage, blocks_stand=False)
            is_absent = stop and stop.fault is Fault.NO_AGENT
            answer = [] if is_absent else [Finding.of(Code.BASE_AGENT_UNGRADED)]
            break
        if wanted is not None:
            answer = [Finding.of(Code.BASE_AGENT_STEADY)] if look.blocks else []
            break
        asked.append(drop)
        graded = scope.only(task for task, tally in scope.tallies.items() if tally.graded)
        if drop.metric:
            reference = reference.with_values(graded)
        else:
            reference = reference.with_stand_ins(graded, scope.tallies)
        # The drift may have ended the trials before a real drop beside it could show.
        yield looks.whole(reference).wanted()
        look = looks.sure(reference)
    if not asked:
        return DriftAnswer(stored, answer)

    fallen = sorted({task for drop in asked for task in drop.fallen(base)})
    if look.blocks:
        answer = answer or [Finding.of(Code.BASE_AGENT_BETTER)]
    # A pass also leans on the tasks where the base agent did only a little worse.
    leaning = {*fallen, *(() if look.blocks else _leaned_on(asked, base))} if first.blocks else ()
    live = {task: base.tallies[task] for task in sorted(leaning)}
    if live and (doubt := (yield from prove(trials, live, sides.policy.alpha))):
        accused = sorted({task for drop in asked if not drop.metric for task in drop.accused})
        doubt = doubt.model_copy(update={"tasks": fallen or accused or sorted(doubt.details)})
        return (
            DriftAnswer(reference, [*answer, doubt])
            if look.blocks
            else DriftAnswer(stored, [doubt], blocks_stand=False)
        )
    return DriftAnswer(reference, [*answer, *_excuses(first, look, fallen)])


def renamed_models(sides: Sides) -> dict[str, str]:
    """For a model that both sides ask for, a name under which it now answers far more often."""
    then, now = sides.trials.sample(Side.STORED).outcomes, sides.candidate.outcomes
    seen = {
        each
        for own in now.values()
        for trial in own
        if trial.touched is not False
        for each in trial.models
    }
    found = {}
    for asked, name in sorted(seen):
        before, after = _without(then, asked, name), _without(now, asked, name)
        pairs = {task: Pair(*before[task], *after[task]) for task in before.keys() & after}
        is_new = all(without == trials for without, trials in before.values())
        if before and (is_new or at_most(suite_p_value(profile_of(pairs)), sides.policy.alpha)):
            found[asked] = name
    return found


def _without(outcomes: Outcomes, asked: str, name: str) -> dict[str, tuple[int, int]]:
    """By task: the trials that asked for a model and never got that name, and all that asked."""
    asking = {t: [e for e in own if asked in dict(e.models)] for t, own in outcomes.items()}
    return {
        task: (sum((asked, name) not in each.models for each in own), len(own))
        for task, own in asking.items()
        if own
    }


def _next_drop(look: Look, reference: Reference, asked: Sequence[Drop]) -> Drop | None:
    """None if nothing is in question, or if a block rests on the base agent's trials already."""
    drops, valued = look.drops(), any(drop.metric for drop in asked)
    if any(reference.live.issuperset(each.accused) or (each.metric and valued) for each in drops):
        return None
    if look.blocks:
        return next(iter(drops), None)
    is_open = look.sides.pairs.keys() - reference.live
    return ModelDrop(look.sides) if is_open and renamed_models(look.sides) else None


def _slots(trials: Trials, wanted: Wanted) -> list[Slot]:
    """It repeats the change's rounds, then its retests, and then runs rounds of its own."""
    slots = []
    for task, due in wanted.items():
        rounds, retests = (
            len(trials.outcomes(Side.CANDIDATE, task, each))
            for each in (Purpose.ROUND, Purpose.RETEST)
        )
        order = chain(
            ((Purpose.DRIFT, number) for number in range(rounds)),
            ((Purpose.RETEST, number) for number in range(retests)),
            ((Purpose.DRIFT, number) for number in count(rounds)),
        )
        slots += [
            Slot(Side.BASE, task, purpose, number)
            for purpose, number in islice(order, due)
            if number >= len(trials.outcomes(Side.BASE, task, purpose))
        ]
    return sorted(slots, key=lambda slot: slot.round)


def _is_ungraded(base: Sample, sides: Sides) -> bool:
    return (
        has_outage(base.tallies, sides.policy.max_error_rate)
        or error_rate(base.tallies) > 0.5
        or any(each.errors - each.ungradable > each.graded for each in base.tallies.values())
    )


def _leaned_on(asked: Sequence[Drop], base: Sample) -> Iterable[str]:
    for drop in asked:
        scope = base.only(drop.scope(base)).tallies
        for task, pair in paired(drop.sides.baseline.tallies, scope).items():
            more = scope[task].violations > drop.sides.baseline.tallies[task].violations
            if drop.metric or more or pair.difference < 0:
                yield task


def _excuses(first: Look, last: Look, fallen: list[str]) -> list[Finding]:
    """For what blocked against the stored trials, and no longer does."""

    def metrics(look: Look) -> set[str]:
        return {str(e.figures["name"]) for e in look.blocks if e.code is Code.METRIC_WORSE}

    found = [Finding.of(Code.METRIC_DRIFT, name=n) for n in sorted(metrics(first) - metrics(last))]
    if not first.blocks:
        return found
    if fallen:
        found.append(Finding.of(Code.DRIFT, fallen))
    elif not last.blocks and len(first.blocks) > len(metrics(first)):
        found.append(Finding.of(Code.DROP_WAS_LUCK))
    # A task can have been convicted along with drifted ones, and have too few trials by itself.
    convicted = {task for finding in first.blocks for task in finding.tasks}
    unsettled = {
        task
        for test in (*last.all(Passes), *last.all(Violations))
        for task, pair in test.retested.items()
        if task in convicted and not last.blocks
        if pair.base_trials >= FULL_STAND_INS and pair.difference <= -_UNMISTAKABLE
    }
    return [*found, Finding.of(Code.UNSETTLED_TASKS, sorted(unsettled))] if unsettled else found
