"""Whether a changed agent still waits as long as its replies took, which instant ones hide."""

from collections.abc import Collection, Iterable

from passgate.recordings.notation import HTTP
from passgate.recordings.packed import Packed, slowest_reply
from passgate.recordings.replay import IMPATIENT
from passgate.records import Exchange, Recording, Source, Status
from passgate.running.replaying import paced
from passgate.running.runner import Runner, TrialResult, open_runner
from passgate.suite.suite import Suite

QUICK = 0.25
"""Seconds for which any agent waits."""
MOST_TRIED = 5
"""Long trials, of which the change may touch some before their time adds up."""
_NEARLY = 0.9
"""So that a reply which only just came in time does so again."""


async def is_impatient(suite: Suite, recordings: Iterable[Packed]) -> bool:
    """It replays the longest trial in real time, and the slowest reply."""
    passes = [e for e in recordings if e.status is Status.PASS and e.task in suite.tasks]
    passes = sorted((e for e in passes if e.seconds > QUICK), key=lambda each: -each.seconds)
    if not (passes and suite.project.has_model):
        return False
    longest = {each.task: each for each in reversed(passes)}
    slowest = max(passes, key=lambda each: each.slowest)
    async with open_runner(suite, Source.REPLAY) as runner:
        tried = []
        for each in sorted(longest.values(), key=lambda each: -each.seconds)[:MOST_TRIED]:
            tried.append((each, await runner.attempt(suite.tasks[each.task], 0, each.unpack())))
            if not tried[-1][1].leaves:
                break
        packed, quick = max(tried, key=lambda each: (not each[1].leaves, each[1].replies))
        recording = packed.unpack()
        replies = [e for e in recording.exchanges if e.api != HTTP and e.answered and not e.setup]
        if quick.replies and await _gives_up(runner, suite, recording, replies, quick):
            return True
        if (slowest is packed and not quick.leaves) or slowest.slowest <= QUICK:
            return False
        recording = slowest.unpack()
        reply = filter(None, [slowest_reply(recording.exchanges)])
        quick = await runner.attempt(suite.tasks[slowest.task], 0, recording)
        return await _gives_up(runner, suite, recording, list(reply), quick)


async def _gives_up(
    runner: Runner,
    suite: Suite,
    recording: Recording,
    replies: Collection[Exchange],
    quick: TrialResult,
) -> bool:
    """If it gets those replies at their own pace. `quick` is the replay in which it does not."""
    slowed = paced(recording, replies, lambda each: each.seconds * _NEARLY)
    slow = await runner.attempt(suite.tasks[recording.task], 0, slowed)
    if (slow.trial.reuse and slow.trial.reuse.step == IMPATIENT) or slow.replies < quick.replies:
        return True
    # A check that fails now and then gives the same answer another grade.
    answers = [each.trial.evidence and each.trial.evidence.response for each in (quick, slow)]
    statuses = quick.trial.status, slow.trial.status
    return statuses == (Status.PASS, Status.FAIL) and answers[0] != answers[1]
