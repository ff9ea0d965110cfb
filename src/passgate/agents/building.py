"""Run `agent.build`."""

from pathlib import Path

from passgate.agents.environment import agent_environment
from passgate.errors import RunnerError, UsageError
from passgate.host.deadline import Deadline
from passgate.host.process import run_process, tail
from passgate.suite.suite import Project

BUILD_SECONDS = 1800


async def build(project: Project) -> None:
    """Once for each copy of the agent. Raises UsageError."""
    command = project.config.agent.build
    if not command or project.root in project.built:
        return
    try:
        finished = await run_process(
            project.argv(command),
            cwd=project.root,
            env=agent_environment(project),
            deadline=Deadline(BUILD_SECONDS),
            answers=False,
        )
    except RunnerError as error:
        raise UsageError(f"agent.build: {error}") from error
    if not finished.ok:
        output = tail(finished.stderr, 1500) or "it printed nothing"
        raise UsageError(f"agent.build {finished.ending()}: {output}")
    project.built.add(project.root)


async def build_copy(copy: Project, checkout: Project) -> None:
    """A build may install its code into the shared packages, where the change must not run it."""
    before = _package_folders(checkout)
    failure = None
    try:
        await build(copy)
    except UsageError as error:
        failure = error
    if _package_folders(checkout) != before:
        checkout.built.discard(checkout.root)
        try:
            await build(checkout)
        except UsageError as error:
            raise RunnerError(f"after the base commit's build, {error}") from error
    if failure:
        raise failure


def _package_folders(project: Project) -> dict[Path, int]:
    """Python's, with the time at which a package was last put into each."""
    python = Path(project.argv(["python"])[0])
    prefixes = [
        python.parent.parent,
        *(each / name for each in (project.root, project.top) for name in (".venv", "venv")),
    ]
    found = (each for prefix in prefixes for each in prefix.glob("lib/python*/*-packages"))
    return {each: each.stat().st_mtime_ns for each in found}
