"""Run one trial, and replay it as a refresh and a gate would."""

import asyncio
import html
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from passgate.agents.environment import withheld_variables
from passgate.recordings.lookup import header_in
from passgate.recordings.matching import Difference
from passgate.recordings.notation import is_of_service
from passgate.recordings.renaming import clock_dates, dated_by
from passgate.records import Diagnosis, Evidence, Recording, Role, Source, Split, Volatile
from passgate.running.agent_code import agent_files
from passgate.running.allowance import Allowance
from passgate.running.replaying import disturb_each_other, learn
from passgate.running.runner import TrialResult, open_runner
from passgate.storage.scrubbing import scrub, scrub_text, secrets_of
from passgate.suite.config import ReplayConfig
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import Task
from passgate.workflows.doctor.masking import masks_for

MOST_REPLAYS = 8
_MOST_SHOWN = 10
_TELLING = 40


async def diagnose(suite: Suite, *, live: bool) -> Diagnosis:
    """Only the first run calls a model."""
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
    if result.recording and result.recording.exchanges and found.has_run:
        unoffered = _unoffered(project, task, result.trial.evidence or Evidence())
        found = found.model_copy(update={"unoffered": unoffered})
        found = await _with_replays(found, suite, task, result.recording)
    return scrub(found, secrets_of(project))


def _unoffered(project: Project, task: Task, evidence: Evidence) -> dict[str, bool]:
    """An agent drops descriptions that do not fit its budget, and skills that it cannot read."""
    if not project.config.agent.known:
        return {}
    before_calls = takewhile(lambda each: each.role is not Role.CALL, evidence.transcript)
    sent = html.unescape(
        "\n".join(each.text.strip().removesuffix(task.prompt.strip()) for each in before_calls)
    )
    letters = _letters(sent)
    return {
        each.name: bool(re.search(rf"(?m)(^- (\S+:)?|<name>){re.escape(each.name)}(?![\w-])", sent))
        for each in agent_files(project).skills.values()
        if _letters(each.description)[:_TELLING] not in letters or not each.description
    }


def _letters(text: str) -> str:
    return re.sub(r"\\.|\W", "", text)


def _rank(task: Task, *, live: bool) -> tuple[bool, ...]:
    """The task that shows the most comes first."""
    has_calls = task.checks_calls or any(step.calls for step in task.script)
    return task.split is Split.HOLDOUT, not (live or task.script), not has_calls


async def _with_replays(
    found: Diagnosis, suite: Suite, task: Task, recording: Recording
) -> Diagnosis:
    # A clock in a prompt must have moved on.
    await asyncio.sleep(1 - time.time() % 1)
    live, masks = found.source is Source.LIVE, suite.config.masks
    recording = recording.model_copy(
        update={"dated": dated_by(recording.exchanges, recording.spoken)}
    )
    unsettled: list[Volatile] = []
    for _ in range(MOST_REPLAYS):
        known, result = await _replay(suite, task, recording, masks, live=live)
        before = len(masks)
        for each in _unsettled(result.differences, secrets_of(suite.project)):
            if not each.masks or not set(each.masks) <= set(masks):
                unsettled.append(each)
            masks += (mask for mask in each.masks if mask not in masks)
        if len(masks) == before:
            break
    error = result.trial.error.message if result.trial.error and not result.trial.checks else None
    problem = result.difference or result.shortfall or error
    problem = problem or (known.unsettled and f"a live trial pays anew from {known.unsettled}")
    if problem and not result.differences:
        unsettled.append(Volatile(difference=problem))
    renamed = [f"{kind}: {old}, then {new}" for kind, (old, new) in result.renamed.items()]
    renamed += (f"today's date: {each}" for each in clock_dates(recording.exchanges)[:1])
    async with open_runner(suite, Source.REPLAY, services=live) as runner:
        disturbed = await disturb_each_other(runner, suite, [known])
    update = {
        "volatile": unsettled[:_MOST_SHOWN],
        "renamed": renamed,
        "replays": not problem,
        "holds_for": known.dated and known.dated.reach,
        "untried_services": not live and any(map(is_of_service, recording.exchanges)),
        "disturbed": disturbed,
    }
    return found.model_copy(update=update)


def _unsettled(differences: Sequence[Difference], secrets: Sequence[str]) -> list[Volatile]:
    found = []
    for place, *texts in differences:
        then, now = (scrub_text(t, secrets) if isinstance(t, str) else t for t in texts)
        masks = [header] if (header := header_in(place)) else masks_for(then, now)
        found.append(Volatile(difference=str(Difference(place, then, now)), masks=masks))
    return found


async def _replay(
    suite: Suite, task: Task, recording: Recording, masks: Sequence[str], *, live: bool
) -> tuple[Recording, TrialResult]:
    config = suite.config.model_copy(update={"replay": ReplayConfig(mask=list(masks))})
    agent = replace(suite.project, config=config)
    async with open_runner(suite, Source.REPLAY, agent=agent, services=live) as runner:
        return await learn(runner, task, recording)
