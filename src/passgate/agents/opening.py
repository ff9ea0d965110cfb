"""Put together the agent that a config describes."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from passgate.agents.builtin import BuiltinAgent
from passgate.agents.command import CommandAgent, GatewayAgent
from passgate.agents.contract import Agent
from passgate.agents.environment import agent_environment
from passgate.agents.toolbox import Toolbox
from passgate.agents.trial_model import ModelSource
from passgate.errors import InputError
from passgate.records import Source
from passgate.suite.config import AgentType
from passgate.suite.suite import Project


@asynccontextmanager
async def open_agent(
    project: Project, source: Source, *, record: bool = False
) -> AsyncIterator[Agent]:
    """Raises UsageError, before anything is spent, if the agent cannot be run from `source`."""
    environment = agent_environment(project)
    if not project.has_model:
        _check_runs_alone(project, source)
        yield CommandAgent(project, environment)
        return
    async with AsyncExitStack() as stack:
        models = ModelSource(project, source, record=record)
        stack.push_async_callback(models.aclose)
        if project.config.agent.type is AgentType.BUILTIN:
            toolbox = await stack.enter_async_context(aclosing(Toolbox(project, environment)))
            yield BuiltinAgent(project.config.agent, models, toolbox)
        else:
            # The server is slow to import, and only this kind of agent needs it.
            from passgate.models.gateway import open_gateway

            gateway = await stack.enter_async_context(open_gateway())
            yield GatewayAgent(CommandAgent(project, environment), models, gateway)


def _check_runs_alone(project: Project, source: Source) -> None:
    if source is not Source.LIVE:
        raise InputError(
            project.path,
            "a command agent with no `model` may spend money, so it runs only with --live; "
            "add `model: {}` to run it against scripts",
        )
    if any("{base_url}" in word for word in project.config.agent.command or ()):
        raise InputError(project.path, "{base_url} is the gateway's, which needs a `model`")
