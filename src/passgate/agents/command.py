"""An agent that is a command, started anew for each trial."""

import os
from dataclasses import replace
from pathlib import Path

from passgate.agents.contract import Assignment
from passgate.agents.program import Ending, Launch, Program, filled, with_output
from passgate.errors import RunnerError
from passgate.host.deadline import Deadline
from passgate.host.process import run_process
from passgate.suite.suite import Project


class Command(Program):
    def __init__(self, project: Project, launch: Launch) -> None:
        self._root = project.root
        self._command = project.config.agent.command or []
        self._launch = launch

    @property
    def is_warm(self) -> bool:
        return False

    async def start(self, deadline: Deadline) -> None:
        """Each trial does that for itself."""

    async def aclose(self) -> None:
        """Nothing outlives a trial."""

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending:
        values = {**self._launch.values, **assignment.values}
        try:
            finished = await run_process(
                [filled(word, values) for word in self._command],
                cwd=assignment.workspace,
                env=self._launch.env,
                deadline=deadline,
                stdin=assignment.prompt,
            )
        except RunnerError as error:
            raise RunnerError(f"{error}{self._hint(assignment)}") from error
        if finished.ok:
            return Ending(finished.stdout.strip())
        ending = Ending.of("the agent", finished, deadline.seconds)
        if not ending.crashed:
            return ending
        what = with_output(f"the agent {finished.ending()}", finished.last_words())
        return replace(ending, trouble=what + self._hint(assignment))

    def _hint(self, assignment: Assignment) -> str:
        """For the commonest first mistake: a script's path that starts at the project."""
        for word in self._command:
            # Unlike Path's methods, these do not raise for a word too long to be a name.
            in_root = os.path.isfile(self._root / word)  # noqa: PTH113
            if in_root and not os.path.lexists(assignment.workspace / word):
                return f" (it starts in the workspace, so write {{root}}/{Path(word)})"
        return ""
