"""Free replays that say something about a recording or its agent, and nothing about a change."""

import asyncio
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice

from passgate.records import Exchange, Recording, Status
from passgate.records.recording import Dated
from passgate.running.runner import Runner, TrialResult
from passgate.running.scheduling import for_each
from passgate.stats.pairs import Pair
from passgate.suite.suite import Suite
from passgate.suite.tasks import Task

FIRST_TOGETHER, MOST_TOGETHER = 8, 24
_LEVEL = 0.005
_PAUSE, _PAUSES = 0.1, 5
"""Seconds for each of the first replies, in which another trial can get in the way."""
_REPEATS = 3
"""Of a replay that fails, to tell that from a flaky check."""


async def replay(runner: Runner, task: Task, recording: Recording) -> TrialResult:
    """A date that the model computed may or may not follow the calendar, so both are tried."""
    result = await runner.attempt(task, recording.trial or 0, recording)

    def fit(each: TrialResult) -> tuple[bool, bool]:
        return not each.leaves, each.trial.status is recording.status

    if result.is_outdated and not all(fit(result)):
        guessed = await runner.attempt(task, recording.trial or 0, recording, guesses=True)
        return max(result, guessed, key=fit)
    return result


async def learn(runner: Runner, task: Task, recording: Recording) -> tuple[Recording, TrialResult]:
    """`runner` has the agent that made the recording, in a new process."""
    result = await runner.attempt(task, 0, recording, learns=True)
    reuse = result.trial.reuse
    assert reuse
    if result.trial.error and not (result.leaves or result.trial.checks):
        return recording, result
    is_whole = reuse.live_from in (None, "judge") or recording.cut or result.is_outdated
    update = {"volatile": list(result.volatile), "unsettled": None if is_whole else reuse.step}
    recording = recording.model_copy(update=update)
    clock = next(filter(None, (each.clock for each in recording.exchanges)), None)
    if clock and result.renamed and _breaks(recording, result):
        repeats = [await runner.attempt(task, 0, recording) for _ in range(_REPEATS)]
        if all(_breaks(recording, each) for each in repeats):
            # The model has made something of a value, which no new name can follow.
            recording = recording.model_copy(update={"dated": Dated(reach="time", clock=clock)})
    return recording, result


async def disturb_each_other(runner: Runner, suite: Suite, recordings: Sequence[Recording]) -> bool:
    """The recordings may have been disturbed themselves, so replays are held to each other."""
    concurrency, sandbox = suite.config.run.concurrency, suite.project.sandbox
    if concurrency == 1 or (sandbox and not sandbox.network):
        return False
    from passgate.stats.exact import task_p_value

    slowed = list(map(_slowed, recordings))

    async def course(number: int) -> object:
        recording = slowed[number]
        result = await runner.attempt(suite.tasks[recording.task], 0, recording, learns=True)
        return result.replies, result.leaves, result.trial.status

    async def is_usual(number: int) -> bool:
        return await course(number) == usual[number]

    async def among_others(number: int) -> None:
        await asyncio.sleep(random.uniform(0, _PAUSE))
        together.append(await is_usual(number))

    usual = [await course(number) for number in range(len(slowed))]
    numbers = cycle(range(len(slowed)))
    together: list[bool] = []
    for due in (FIRST_TOGETHER, MOST_TOGETHER):
        await for_each(islice(numbers, due - len(together)), among_others, concurrency)
        if all(together):
            return False
    alone: list[bool] = []
    while task_p_value(Pair(sum(alone), len(alone), sum(together), len(together))) > _LEVEL:
        at_best = MOST_TOGETHER - alone.count(False)
        if task_p_value(Pair(at_best, MOST_TOGETHER, sum(together), len(together))) > _LEVEL:
            return False
        alone.append(await is_usual(next(numbers)))
    return True


def paced(
    recording: Recording, replies: Iterable[Exchange], seconds: Callable[[Exchange], float]
) -> Recording:
    """In its replay, those of its replies take that long."""
    chosen = set(map(id, replies))
    exchanges = [
        each.model_copy(update={"in_real_time": True, "seconds": seconds(each)})
        if id(each) in chosen
        else each
        for each in recording.exchanges
    ]
    return recording.model_copy(update={"exchanges": exchanges})


def _breaks(recording: Recording, result: TrialResult) -> bool:
    statuses = recording.status, result.trial.status
    return statuses == (Status.PASS, Status.FAIL) and not (result.leaves or result.is_outdated)


def _slowed(recording: Recording) -> Recording:
    own = [each for each in recording.exchanges if each.answered and not each.setup]
    return paced(recording, own[:_PAUSES], lambda _: _PAUSE)
