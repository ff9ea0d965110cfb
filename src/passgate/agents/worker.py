"""One copy of the user's program, with the gateway and the evidence file that are its alone."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from passgate.agents import reported
from passgate.agents.environment import (
    agent_environment,
    at_home,
    gateway_address,
    gateway_environment,
)
from passgate.agents.program import Launch, Program
from passgate.agents.trial_model import TrialModel
from passgate.errors import RunnerError
from passgate.host.files import with_place
from passgate.host.rooms import Needs
from passgate.host.stamps import Stamps, stamps
from passgate.models.routing import Routes
from passgate.records import Exchange
from passgate.suite.suite import Project

if TYPE_CHECKING:
    from passgate.models.gateway import Gateway

NewProgram = Callable[[Project, Launch], Program]


@dataclass
class Worker:
    program: Program
    gateway: "Gateway | None"
    evidence: Path
    home: Path
    """It stays empty unless the program starts before its trials."""
    resources: AsyncExitStack
    started_with: Stamps = field(default_factory=set)
    """The files in its home once it had started."""
    loaded: tuple[float, float] | None = None
    """From when to when it started."""
    trials: int = 0
    is_halted: bool = False
    """Its last trial ended while it waited for a reply."""
    setup: list[Exchange] = field(default_factory=list)
    """What the program may have asked for only once, and kept for its later trials."""

    @property
    def is_fit(self) -> bool:
        """A program that goes on asking after its trial would do so in the next one's name.

        One that has written to its home, as to a cache, would let the next trial find that.
        """
        overran = self.is_halted or (self.gateway and self.gateway.overran)
        return self.program.is_warm and not overran and stamps([self.home]) == self.started_with

    def serving(self, model: TrialModel | None) -> AbstractAsyncContextManager[None]:
        return self.gateway.serving(model.session) if self.gateway and model else nullcontext()


async def new_worker(
    project: Project, new_program: NewProgram, model: TrialModel | None, number: int
) -> Worker:
    """The program is not started yet. Close the worker's `resources`. Raises RunnerError."""
    async with AsyncExitStack() as stack:
        try:
            folder = TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True)
            evidence = Path(stack.enter_context(folder), "evidence.jsonl")
            evidence.touch()
            (home := evidence.with_name("home")).mkdir()
        except OSError as error:
            message = f"cannot make the file for {reported.VARIABLE}: {with_place(error)}"
            raise RunnerError(message) from error
        agent = project.config.agent
        gateway, values = None, {"root": str(project.root), "worker": str(number)}
        if model:
            # The server is slow to import, and the builtin agent does without it.
            from passgate.models.gateway import open_gateway

            routes = Routes(
                project.config.providers,
                [*agent.ignore_paths, *(agent.known.ignore_paths if agent.known else ())],
            )
            gateway = await stack.enter_async_context(open_gateway(routes))
            env = gateway_environment(project, gateway.url, gateway.key, number)
            values["base_url"] = gateway_address(env, model.format.API)
            values |= {"model": model.name} if model.name else {}
        else:
            env = agent_environment(project, number)
        env = at_home(project, env, home) if agent.starts_before_trials else env
        messages = evidence.with_name("messages.json")
        needs = Needs(write=[evidence, messages], tunnel=gateway.tunnel if gateway else None)
        launch = Launch(env | {reported.VARIABLE: str(evidence)}, values, needs, messages)
        program = new_program(project, launch)
        stack.push_async_callback(program.aclose)
        return Worker(program, gateway, evidence, home, stack.pop_all())
