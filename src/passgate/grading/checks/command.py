"""`type: command`"""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import nullcontext

from pydantic import Field

from passgate.errors import RunnerError
from passgate.grading.check import HOLDS, Check, Context, Ruling, Stage, fails
from passgate.grading.overlay import overlaid
from passgate.grading.phrases import mentions
from passgate.host.deadline import Deadline
from passgate.host.environment import child_environment
from passgate.host.process import Finished
from passgate.host.rooms import Room
from passgate.suite.agent_config import WORKER
from passgate.suite.needs import needs_of
from passgate.suite.strict import Argv, Folder

_ROOT = "{root}"
_FILE_NAME = re.compile(r"\./[\w./-]+|\w[\w./-]*\.(py|sh|m?js|ts|rb|go|c|txt|md|json|csv|ya?ml)")


class CommandCheck(Check):
    """`run` exits with 0 in the workspace."""

    run: Argv
    """Run without a shell, and with no key in its environment. `python` is the config's, and {root}
    is the config file's folder. It fails if it prints over 1 MB. One that cannot start is an error,
    unless the agent changed that program or was asked to write it."""
    hidden: Folder | None = None
    """A folder that is copied over the workspace for this command alone. Hidden tests catch code
    that fits only the visible ones."""
    timeout: float = Field(default=120, gt=0)
    """Seconds. Running out of them is a failure: it is the agent's code that runs."""

    @property
    def stage(self) -> Stage:
        return Stage.HIDDEN_TESTS if self.hidden else Stage.CODE

    async def assess(self, context: Context) -> Ruling:
        expected = f"expected `{shlex.join(self.run)}` to {'fail' if self.negated else 'succeed'}"
        room = context.project.room(context.workspace)
        try:
            finished = await self._run(context, room)
        except RunnerError as error:
            if self._is_the_agents_program(context):
                return fails(f"{expected}, but {error}")
            raise
        if finished.ok:
            return HOLDS
        ending = f"ran for over {self.timeout:g} s" if finished.timed_out else finished.ending()
        # The folder differs from trial to trial, which would make one reason look like many.
        words = finished.last_words().replace(f"{room.workspace}/", "")
        reason = f"{expected}, but it {ending}{': ' if words else ''}{words}"
        return Ruling(False, reason, either_way=finished.timed_out or finished.flooded)

    def sources(self) -> Iterable[str]:
        scripts = [word.partition(f"{_ROOT}/")[2] for word in self.run]
        return [name for name in (self.hidden, *scripts) if name]

    def reads_outside_sandbox(self, folder: str) -> bool:
        return False

    def needed_files(self) -> Iterable[str]:
        return [os.path.normpath(word) for word in self.run if _FILE_NAME.fullmatch(word)]

    def hidden_folder(self) -> str | None:
        return self.hidden

    async def _run(self, context: Context, room: Room) -> Finished:
        project, workspace = context.project, context.workspace
        env = child_environment(project.environ) | project.numbered(context.worker)
        env[WORKER] = str(context.worker)
        argv = project.argv(self.run)
        overlay = overlaid(workspace, project.root / self.hidden) if self.hidden else nullcontext()
        async with overlay:
            return await room.run(
                argv, env, Deadline(self.timeout), needs=needs_of(project, self.run)
            )

    def _is_the_agents_program(self, context: Context) -> bool:
        """Whether the agent broke the program, or was asked to write it."""
        if "/" not in self.run[0] or self.run[0].startswith(("/", _ROOT)):
            return False
        name = os.path.normpath(self.run[0])
        return name in context.evidence.files or mentions(context.task.prompt, name)
