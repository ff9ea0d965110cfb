"""Find out by replays whether the agent has changed, though no watched file has."""

from contextlib import suppress

from passgate.errors import GitError, UsageError
from passgate.gating.commit_copy import changed_files
from passgate.gating.other_agent import replayer_of
from passgate.gating.stored import commits_of
from passgate.gating.survey import Replay, Survey
from passgate.running.replaying import replay
from passgate.running.runner import Runner

REPEATS = 3
"""For each agent. One that differs half the time by itself then seems changed in 1 task of 128."""


async def has_changed(survey: Survey, commit: str) -> bool:
    """Since `commit`, whose agent must follow the same recording further."""
    suite, baseline = survey.suite, survey.baseline
    suspects = [
        min(odd, key=lambda each: each.result.replies)
        for task, replays in survey.replays.items()
        if task not in baseline.changes.changed
        if (odd := [each for each in replays if _is_odd(each)])
    ]
    if not suspects:
        return False
    with suppress(UsageError, GitError):
        commit = commits_of(suite.project, fetch=True).resolve(commit)
        if not changed_files(suite.project, commit):
            return False
        async with replayer_of(suite, commit, baseline.run.header) as base:
            for each in suspects:
                if await _is_the_changes(survey, base, each):
                    return True
            return False
    # Nothing shows that it is the same agent.
    return True


def _is_odd(each: Replay) -> bool:
    return each.result.leaves or each.is_worse


async def _is_the_changes(survey: Survey, base: Runner, first: Replay) -> bool:
    packed = first.recording
    recording = packed.unpack_among(survey.baseline.recordings_of(packed.task))
    for _ in range(REPEATS):
        theirs = Replay(packed, await replay(base, survey.suite.tasks[packed.task], recording))
        if _is_odd(theirs) and theirs.result.replies <= first.result.replies:
            return False
        if not _is_odd(await survey.again(packed)):
            return False
    return True
