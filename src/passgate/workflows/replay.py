"""Run the checkout's agent against the baseline's recorded model traffic."""

from collections.abc import Mapping

from passgate.records import Recording, Replayed, ReplayState, Source, Status
from passgate.running.progress import progress
from passgate.running.runner import TrialResult, open_runner
from passgate.running.scheduling import for_each
from passgate.suite.suite import Suite


async def replay(suite: Suite, recordings: Mapping[str, Recording]) -> dict[str, TrialResult]:
    outcomes: dict[str, TrialResult] = {}
    async with open_runner(suite, Source.REPLAY) as runner:
        with progress("replays", len(recordings)) as bar:

            async def work(recording: Recording) -> None:
                task = suite.tasks[recording.task]
                outcomes[task.id] = await runner.attempt(task, 0, recording)
                bar.update()

            await for_each(recordings.values(), work, suite.config.run.concurrency)
    return dict(sorted(outcomes.items()))


def classify(outcome: TrialResult, recording: Recording, *, task_changed: bool) -> Replayed | None:
    """None if the replay itself went wrong, which says nothing about the agent."""
    trial = outcome.trial
    if outcome.difference:
        return Replayed(task=trial.task, state=ReplayState.STALE, detail=outcome.difference)
    if trial.status is Status.ERROR:
        return None
    if trial.status is Status.PASS or recording.status is not Status.PASS:
        if outcome.shortfall:
            return Replayed(task=trial.task, state=ReplayState.STALE, detail=outcome.shortfall)
        return Replayed(task=trial.task, state=ReplayState.SAME)
    reason = "; ".join(trial.reasons)
    if task_changed and not trial.agent_failure:
        # A stricter check fails the old answer without the agent's code being at fault.
        detail = f"the task has changed, and the recorded answer no longer passes: {reason}"
        return Replayed(task=trial.task, state=ReplayState.STALE, detail=detail)
    return Replayed(task=trial.task, state=ReplayState.BROKEN, detail=reason)
