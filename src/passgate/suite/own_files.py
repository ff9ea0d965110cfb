"""Notice a change to the suite's own files, or to the agent's, while trials run."""

import os
from pathlib import Path

from passgate.host.links import real
from passgate.host.stamps import Stamps, stamps
from passgate.suite.agent_files import AgentFiles
from passgate.suite.suite import Suite
from passgate.suite.task_paths import TaskPaths
from passgate.suite.tasks import Task


class Watch:
    """Notices a file that was written to, even if it was then put back as it had been."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._own = own = TaskPaths(suite)
        self._whole = own.documents.union(*own.folders.values())
        self._shared: dict[Path, set[str]] = {}
        """By fixture. They are too large to look through, and no trial is given the original."""
        for spec in (task.workspace for task in suite.loaded):
            if spec and spec.folder and spec.shared:
                self._shared.setdefault(real(suite.root / spec.folder), set()).update(spec.shared)
        self._stamps = {path: self._look(path) for path in self._whole.union(*own.named.values())}
        self._laid = self._look_at_agent()

    def changed(self, task: Task | None = None) -> str | None:
        """The name of one of the task's files, or else of any of the suite's or the agent's."""
        own = self._own
        differing = set() if task else {file for file, _ in self._laid ^ self._look_at_agent()}
        for path in own.folders[task.id] | own.named[task.id] if task else self._stamps:
            files = {file for file, _ in self._stamps[path] ^ self._look(path)}
            differing |= {e for e in files if path in self._whole or not self._is_output(e)}
        return os.path.relpath(min(differing), self._suite.root) if differing else None

    def _look(self, path: Path) -> Stamps:
        return stamps([path], packages=path in self._whole, without=self._shared.get(path, ()))

    def _look_at_agent(self) -> Stamps:
        return stamps(AgentFiles(self._suite, self._own).sources)

    def _is_output(self, file: Path) -> bool:
        project = self._suite.project
        return project.writes.accounts_for(file) and project.may_be_output(file)
