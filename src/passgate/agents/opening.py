"""Put together the agent that a config describes."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from passgate.agents.building import build
from passgate.agents.builtin import BuiltinAgent
from passgate.agents.command import CommandProgram
from passgate.agents.contract import Agent
from passgate.agents.function import FunctionProgram
from passgate.agents.own import OwnAgent
from passgate.agents.toolbox import Toolbox
from passgate.agents.trial_model import ModelSource
from passgate.agents.worker import NewProgram
from passgate.errors import InputError
from passgate.records import Source
from passgate.suite.agent_config import AgentConfig, AgentType
from passgate.suite.programs import agent_version
from passgate.suite.suite import Project


@asynccontextmanager
async def open_agent(
    project: Project, source: Source, *, services: bool = False
) -> AsyncIterator[Agent]:
    """With `services`, a replay calls those upstreams live that are no models.

    Raises UsageError, before anything is spent, if the agent cannot be run from `source`.
    """
    config = project.config.agent
    _require_runnable(project, source)
    async with AsyncExitStack() as stack:
        models = None
        if project.has_model:
            models = ModelSource(project, source, services=services)
            stack.push_async_callback(models.aclose)
        await build(project)
        if models and config.is_builtin:
            toolbox = Toolbox(project)
            yield BuiltinAgent(config, models, await stack.enter_async_context(aclosing(toolbox)))
        else:
            yield await stack.enter_async_context(
                aclosing(OwnAgent(project, _program(config), models))
            )


def _program(config: AgentConfig) -> NewProgram:
    if config.type is not AgentType.HTTP:
        return FunctionProgram if config.type is AgentType.FUNCTION else CommandProgram
    # An offline run of another agent need not load an HTTP client.
    from passgate.agents.service import RunningService, StartedService

    return StartedService if config.start else RunningService


def _require_runnable(project: Project, source: Source) -> None:
    agent_version(project)
    agent, model = project.config.agent, project.config.model
    words = " ".join(agent.argv or agent.start or ())
    if project.has_model:
        is_named = agent.chooses_model or (model and model.name)
        if source is Source.LIVE and "{model}" in words and not is_named:
            who = f"the preset {agent.preset}" if agent.preset else "{model}"
            raise InputError(project.path, f"{who} needs model.name or EVAL_MODEL")
    elif source is not Source.LIVE:
        remedy = "add `model: {}`" if agent.is_started_here else "give it `start` and `model: {}`"
        raise InputError(
            project.path,
            "an agent that is not behind the gateway may spend money, so it runs only with --live; "
            f"{remedy} to run it against scripts",
        )
    elif "{base_url}" in words:
        raise InputError(project.path, "{base_url} is the gateway's, which needs a `model`")
