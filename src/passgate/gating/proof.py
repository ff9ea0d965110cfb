"""Prove the base agent: replay the baseline's recordings through its copy.

If it sends the same requests and its grades are no worse, then its code, packages, files and
services behave as they did, and a live drop of it is the provider's.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from math import ceil

from passgate.records import Recording, Run, RunHeader, Source, Status, Trial
from passgate.running.runner import TrialResult
from passgate.running.summary import tallies
from passgate.stats.falls import explains_fall, fallen_tasks
from passgate.stats.measures import Tallies

FEWEST_ROUNDS, MOST_ROUNDS = 3, 10
ENOUGH_REPLAYS = 30
"""In all, if none fails. One replay would not show a service that fails only now and then."""

ReplayOnce = Callable[[Mapping[str, Recording]], Awaitable[Mapping[str, TrialResult]]]


@dataclass(frozen=True)
class Doubt:
    """Why the base agent is not proven."""

    why: str
    details: dict[str, str] = field(default_factory=dict)
    """By task, what differed."""


async def prove(
    stored: Tallies,
    live: Tallies,
    recordings: Mapping[str, Recording],
    replay: ReplayOnce,
    alpha: float,
) -> Doubt | None:
    """`live` holds the base agent's trials of the tasks on which it fell. None is a proof."""
    usable = {
        task: recordings[task]
        for task in live
        if task in recordings
        and (recordings[task].status is Status.PASS or not stored[task].passed)
    }
    if len(usable) < len(live):
        return Doubt("no-recordings")
    enough = min(max(FEWEST_ROUNDS, ceil(ENOUGH_REPLAYS / len(live))), MOST_ROUNDS)
    trials: list[Trial] = []
    for rounds in range(1, MOST_ROUNDS + 1):
        results = await replay(usable)
        if doubt := _mismatch(results):
            return doubt
        trials += (result.trial for result in results.values())
        failures = [each for each in trials if each.status is not usable[each.task].status]
        if rounds >= enough and not failures:
            break
    replayed = tallies(Run(RunHeader(source=Source.REPLAY), trials))
    if fallen_tasks(stored, replayed, alpha) or explains_fall(stored, replayed, live):
        failed = (each for each in trials if each.status is Status.FAIL)
        return Doubt("grades-worse", {each.task: "; ".join(each.reasons) for each in failed})
    return None


def _mismatch(results: Mapping[str, TrialResult]) -> Doubt | None:
    differences = {task: each.difference or each.shortfall for task, each in results.items()}
    if details := {task: text for task, text in differences.items() if text}:
        return Doubt("requests-differ", details)
    ungraded = [each.trial for each in results.values() if not each.trial.graded]
    details = {trial.task: "; ".join(trial.reasons) for trial in ungraded}
    return Doubt("replay-failed", details) if details else None
