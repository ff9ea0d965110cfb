"""Set a trial up and take it down: its number, its workspace, `prepare` and `cleanup`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from passgate.agents.environment import agent_environment
from passgate.errors import CleanupError, GitError, RunnerError
from passgate.host.cancelling import uninterrupted
from passgate.host.deadline import Deadline
from passgate.host.files import with_place
from passgate.host.links import plain
from passgate.host.threads import in_thread
from passgate.running.agent_code import agent_files
from passgate.running.fixtures import Fixtures, is_layered, shared_source
from passgate.running.workspace import Workspace
from passgate.suite.needs import needs_of
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

_POLL_SECONDS = 0.005
_workers: set[int] = set()
"""The numbers of the trials in flight, whichever agent's they are."""


@asynccontextmanager
async def open_workspace(
    project: Project, task: Task, agent: Project | None = None
) -> AsyncIterator[Workspace]:
    """The task's fixture, files and `prepare` step, and the agent's files. Raises RunnerError."""
    agent = agent or project
    known = agent.config.agent.known
    has_home = bool(agent.sandbox) or agent.config.agent.has_home_for_each_trial
    async with AsyncExitStack() as stack:
        worker = await _free_worker(project.config.run.concurrency)
        stack.callback(_workers.discard, worker)
        workspace = await stack.enter_async_context(aclosing(Workspace(worker)))
        run = partial(_run, project, agent, workspace)
        if task.cleanup:
            stack.push_async_callback(
                lambda: uninterrupted(_clean_up(run("cleanup", task.cleanup)))
            )
        try:
            workspace.litter = known.litter if known else ()
            if has_home:
                workspace.make_home()
            if task.workspace:
                await _start_from(task, project, agent, workspace)
            for place, name in task.copies.items():
                await in_thread(workspace.copy, _to_copy(name, project, agent), place)
            workspace.write(task.files)
            if task.prepare:
                await in_thread(workspace.fix_times)
                await run("prepare", task.prepare)
            if agent.config.agent.files or known:
                await in_thread(workspace.lay, agent_files(agent))
            await workspace.remember(project, task)
        except (OSError, GitError) as error:
            raise RunnerError(f"cannot set up the workspace: {with_place(error)}") from error
        yield workspace


async def _free_worker(concurrency: int) -> int:
    while len(_workers) >= concurrency:
        await asyncio.sleep(_POLL_SECONDS)
    _workers.add(worker := next(each for each in count() if each not in _workers))
    return worker


def _to_copy(name: str, project: Project, agent: Project) -> Path:
    """Each agent has its own file, or the base agent would share the harm of an edit to it."""
    own = plain(agent.root / name)
    is_agents = agent.root != project.root and own.exists() and agent_files(agent).covers(own)
    return own if is_agents else project.root / name


async def _start_from(task: Task, project: Project, agent: Project, workspace: Workspace) -> None:
    fixtures, spec = Fixtures.of(project), task.workspace
    assert spec
    if spec.folder:
        await in_thread(workspace.copy, project.root / spec.folder, without=spec.shared)
    else:
        tree = await in_thread(fixtures.tree, project, agent, task)
        await in_thread(workspace.copy, tree, skip=())
    for name in spec.shared:
        source, base = shared_source(project, spec, name)
        lender = None if is_layered(project, agent, task, source) else fixtures.lender
        await in_thread(workspace.share, source, base, lender)


async def _run(
    project: Project, agent: Project, workspace: Workspace, key: str, command: Sequence[str] | None
) -> None:
    assert command
    with suppress(OSError):
        workspace.path.mkdir(parents=True, exist_ok=True)  # The agent may have removed it.
    finished = await project.room(workspace.path).run(
        project.argv([word.replace("{worker}", str(workspace.worker)) for word in command]),
        agent_environment(agent, workspace.worker),
        Deadline(project.config.run.timeout),
        needs=needs_of(project, list(command)),
    )
    if not finished.ok:
        raise RunnerError(f"{key} {finished.ending()}: {finished.last_words()}".rstrip(": "))


async def _clean_up(cleanup: Awaitable[None]) -> None:
    try:
        await cleanup
    except RunnerError as error:
        raise CleanupError(f"{error}; later trials would meet what this one left") from error
