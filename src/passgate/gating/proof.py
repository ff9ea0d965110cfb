"""Prove the base agent: replay the baseline's recordings through its copy.

If it sends the same requests and its grades are no worse, then its code, packages, files and
services behave as they did, and a live drop of it is the provider's.
"""

from collections.abc import Iterable
from math import ceil

from passgate.gating.setup import Steps
from passgate.records import Code, Finding, Purpose, Status, Tally
from passgate.stats.errors import more_errors
from passgate.stats.falls import fallen_tasks
from passgate.stats.pairs import paired
from passgate.stats.trials import Outcome, Outcomes, Side, Tallies, Trials, tally_of

FEWEST_REPLAYS, MOST_REPLAYS = 3, 10
"""Of each task. One with more recordings than that has them all replayed."""
ENOUGH_REPLAYS = 30
"""In all. One replay would not show a service that fails only now and then."""


def prove(trials: Trials, live: Tallies, alpha: float) -> Steps[Finding | None]:
    """`live` holds its trials of the tasks in question. None is a proof."""
    if _met_a_slow_spell(trials, live, alpha):
        return _doubt("slow-spell")
    stored = trials.sample(Side.STORED).tallies
    enough = min(max(FEWEST_REPLAYS, ceil(ENOUGH_REPLAYS / len(live))), MOST_REPLAYS)
    # What one replay of each task can refute needs no more.
    for due in (dict.fromkeys(live, 1), {task: max(stored[task].graded, enough) for task in live}):
        yield trials.lacking(Side.BASE, Purpose.PROOF, due)
        replays = {task: trials.outcomes(Side.BASE, task, Purpose.PROOF) for task in live}
        if doubt := _mismatch(replays):
            return doubt
    recorded = {
        task: tally_of(Outcome(each.recorded) for each in own) for task, own in replays.items()
    }
    if any(stored[task].passed and not recorded[task].passed for task in live):
        return _doubt("no-recordings")
    replayed = {task: tally_of(own) for task, own in replays.items()}
    # A recording does not say whether its trial broke a constraint.
    then = {
        task: each.model_copy(update={"violations": _scaled(stored[task], each.graded)})
        for task, each in recorded.items()
    }
    lost = -sum(pair.difference for pair in paired(recorded, replayed).values())
    fall = -sum(pair.difference for pair in paired(stored, live).values())
    if fallen_tasks(then, replayed, alpha) or (lost > 0 and lost >= fall / 2):
        flipped = {
            task: each.detail
            for task, own in replays.items()
            for each in own
            if (each.recorded, each.status) == (Status.PASS, Status.FAIL)
        }
        return _doubt("grades-worse", flipped)
    return None


def _met_a_slow_spell(trials: Trials, tasks: Iterable[str], alpha: float) -> bool:
    """Its timeouts count as failures, and the change need not have met the same."""
    now = {task: [each for each in trials.of_base_agent(task) if each.graded] for task in tasks}
    return more_errors(trials.sample(Side.STORED).outcomes, now, alpha / 2)


def _scaled(stored: Tally, trials: int) -> int:
    return ceil(stored.violations * trials / max(stored.graded, 1))


def _mismatch(replays: Outcomes) -> Finding | None:
    if not all(replays.values()):
        return _doubt("replay-failed")
    doubts = [
        (each.doubt or "replay-failed", task, each.detail)
        for task, own in replays.items()
        for each in own
        if each.doubt or not each.graded
    ]
    if not doubts:
        return None
    why = min((why for why, _, _ in doubts), key=lambda why: why == "replay-failed")
    return _doubt(why, {task: text for each, task, text in doubts if each == why and text})


def _doubt(why: str, details: dict[str, str] | None = None) -> Finding:
    return Finding(code=Code.BASE_AGENT_UNPROVEN, figures={"why": why}, details=details or {})
