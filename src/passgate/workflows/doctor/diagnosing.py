"""Run one trial, and replay it until it is known what differs between two runs."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from passgate.agents.environment import withheld_variables
from passgate.recordings.lookup import header_in
from passgate.recordings.matching import Difference
from passgate.records import Diagnosis, Recording, Source, Split, Volatile
from passgate.running.allowance import Allowance
from passgate.running.runner import TrialResult, open_runner
from passgate.storage.scrubbing import scrub, scrub_text, secrets_of
from passgate.suite.config import ReplayConfig
from passgate.suite.suite import Suite
from passgate.suite.tasks import Task
from passgate.workflows.doctor.masking import masks_for, of_today

MOST_REPLAYS = 8
_MOST_SHOWN = 10


async def diagnose(suite: Suite, *, live: bool) -> Diagnosis:
    """Only the first run can cost anything."""
    source, project = Source.LIVE if live else Source.SCRIPTED, suite.project
    task = min(suite.tasks.values(), key=lambda each: _rank(each, live=live))
    suite = suite.only([task.id]).run_from(source)
    Allowance(suite.config.run, source).require_enforceable(suite, project)
    async with open_runner(suite, source, record=True) as runner:
        result = await runner.attempt(task, 0)
    found = Diagnosis(
        source=source,
        trial=result.trial,
        behind_gateway=project.has_model,
        withheld=withheld_variables(project),
    )
    if result.recording and result.recording.exchanges and result.trial.graded:
        volatile, replays = await _volatile(suite, task, result.recording)
        found = found.model_copy(update={"volatile": volatile[:_MOST_SHOWN], "replays": replays})
    return scrub(found, secrets_of(project))


def _rank(task: Task, *, live: bool) -> tuple[bool, ...]:
    """The task that shows the most comes first."""
    has_calls = task.checks_calls or any(step.calls for step in task.script)
    return task.split is Split.HOLDOUT, not (live or task.script), not has_calls


async def _volatile(suite: Suite, task: Task, recording: Recording) -> tuple[list[Volatile], bool]:
    # A clock in a prompt must have moved on.
    await asyncio.sleep(1 - time.time() % 1)
    secrets, masks = secrets_of(suite.project), suite.config.masks
    found: list[Volatile] = []
    for _ in range(MOST_REPLAYS):
        result = await _replay(suite, task, recording, masks)
        before = len(masks)
        for place, *texts in result.differences:
            then, now = (scrub_text(t, secrets) if isinstance(t, str) else t for t in texts)
            new = [header] if (header := header_in(place)) else masks_for(then, now)
            if not new or not set(new) <= set(masks):
                found.append(Volatile(difference=str(Difference(place, then, now)), masks=new))
            masks += (mask for mask in new if mask not in masks)
        if len(masks) == before:
            break
    problem = (
        result.difference or result.shortfall or (result.trial.error and result.trial.error.message)
    )
    if problem and not result.differences:
        found.append(Volatile(difference=problem))
    return found + of_today(recording, masks), not problem


async def _replay(
    suite: Suite, task: Task, recording: Recording, masks: Sequence[str]
) -> TrialResult:
    config = suite.config.model_copy(update={"replay": ReplayConfig(mask=list(masks))})
    async with open_runner(
        suite, Source.REPLAY, agent=replace(suite.project, config=config)
    ) as runner:
        return await runner.attempt(task, 0, recording)
