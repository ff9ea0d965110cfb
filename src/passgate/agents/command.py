"""An agent that is a command, started anew for each turn."""

import json
import os
from dataclasses import replace
from pathlib import Path

from passgate.agents.contract import Assignment
from passgate.agents.presets import set_up
from passgate.agents.program import Launch, Program, filled
from passgate.blame.trials import Ending, with_output
from passgate.errors import RunnerError
from passgate.host.deadline import Deadline
from passgate.host.files import with_place
from passgate.suite.agent_config import AgentConfig
from passgate.suite.suite import Project

MESSAGES = "PASSGATE_MESSAGES"


class CommandProgram(Program):
    def __init__(self, project: Project, launch: Launch) -> None:
        self._project = project
        self._agent = project.config.agent
        self._launch = launch

    @property
    def is_warm(self) -> bool:
        return False

    async def start(self, deadline: Deadline) -> None:
        """Each trial does that for itself."""

    async def renew(self) -> None:
        """Each trial has its own process."""

    async def aclose(self) -> None:
        """Nothing outlives a trial."""

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending:
        agent, prompt = self._agent, prompt_for(self._agent, assignment)
        values = {**self._launch.values, **assignment.values, "prompt": prompt}
        if agent.known:
            words, env = set_up(self._project, agent.known, assignment, values)
        else:
            words, env = [filled(word, values) for word in agent.argv], {}
        env |= {**self._launch.env, MESSAGES: self._write_messages(assignment)}
        try:
            finished = await assignment.room.run(
                words,
                env,
                deadline,
                stdin="" if agent.preset and "{prompt}" in agent.argv else prompt,
                needs=self._launch.needs,
            )
        except RunnerError as error:
            raise RunnerError(f"{error}{self._hint(assignment)}") from error
        if finished.ok:
            return Ending(finished.stdout.strip(), output=finished.stderr)
        ending = Ending.of("the agent", finished, deadline.seconds)
        if not ending.crashed:
            return ending
        what = with_output(f"the agent {finished.ending()}", finished.last_words())
        return replace(ending, trouble=what + self._hint(assignment))

    def _write_messages(self, assignment: Assignment) -> str:
        path = self._launch.messages
        try:
            path.write_text(json.dumps(assignment.messages))
        except OSError as error:
            raise RunnerError(
                f"cannot write the file for {MESSAGES}: {with_place(error)}"
            ) from error
        return str(path)

    def _hint(self, assignment: Assignment) -> str:
        """For the commonest first mistake: a script's path that starts at the project."""
        for word in self._agent.argv:
            # Unlike Path's methods, these do not raise for a word too long to be a name.
            in_root = os.path.isfile(self._project.root / word)  # noqa: PTH113
            if in_root and not os.path.lexists(assignment.workspace / word):
                return f" (it starts in the workspace, so write {{root}}/{Path(word)})"
        return ""


def prompt_for(agent: AgentConfig, assignment: Assignment) -> str:
    """A preset's program is told in words what it cannot remember."""
    known = agent.known
    if not (known and assignment.earlier) or (known.resume and assignment.turn > 1):
        return assignment.prompt
    said = "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in assignment.messages)
    return f"You are the assistant in this conversation. Answer its last message.\n\n{said}"
