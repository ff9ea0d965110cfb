"""The agent of another commit, set up in a copy of it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from passgate.agents.building import build_copy
from passgate.errors import UsageError
from passgate.gating.commit_copy import copy_of, share_ignored
from passgate.gating.stored import commits_of
from passgate.host.keys import guarding
from passgate.records import RunHeader, Source
from passgate.running.runner import Runner, open_runner
from passgate.storage.scrubbing import secrets_of
from passgate.suite.model_config import Api
from passgate.suite.suite import Project, Suite


@asynccontextmanager
async def agent_of(suite: Suite, commit: str, recorded: RunHeader) -> AsyncIterator[Project]:
    """Built in a copy of that commit, with the model of a run of it. Raises UsageError."""
    with copy_of(suite.project, commit) as copy:
        if not copy.config.agent.is_started_here:
            raise UsageError(
                "its service has no `start`, so only the one that is running can be reached"
            )
        project = _with_model(copy, recorded)
        with guarding(secrets_of(suite, project)):
            await build_copy(project, suite.project)
        share_ignored(project)
        yield project


@asynccontextmanager
async def replayer_of(
    suite: Suite, commit: str, recorded: RunHeader, *, services: bool = False
) -> AsyncIterator[Runner]:
    """It replays recordings through that commit's agent. Raises UsageError or GitError."""
    commit = commits_of(suite.project, fetch=True).resolve(commit)
    async with (
        agent_of(suite, commit, recorded) as agent,
        open_runner(suite, Source.REPLAY, agent=agent, services=services) as runner,
    ):
        yield runner


def _with_model(project: Project, recorded: RunHeader) -> Project:
    """The EVAL_ variables are this run's, and a new model in them is part of the change."""
    config, model = project.config, recorded.model
    chose_its_own = recorded.source is Source.LIVE and recorded.configured is not None
    if not (config.model and (model or chose_its_own)):
        return project
    if model and model.api and Api(model.api) is not config.model.api:
        raise UsageError(f"the baseline ran on {model.api}, and only {config.model.api} is set up")
    named = config.model.model_copy(update={"name": model and model.name})
    return replace(project, config=config.model_copy(update={"model": named}))
