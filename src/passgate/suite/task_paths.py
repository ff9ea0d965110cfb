"""Which paths are the suite's own, and so not the agent's."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from passgate.errors import InputError
from passgate.host.installations import installation_of, is_installation
from passgate.host.links import children, reached, real
from passgate.suite.documents import YamlFile
from passgate.suite.root_paths import ROOT, root_paths
from passgate.suite.suite import Suite
from passgate.suite.tasks import Task


class TaskPaths:
    """Of every task that was loaded, whichever of them are run. All have their links resolved."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._project = project = suite.project
        self._behind = cache(self._link_targets)
        self.documents = {real(project.path), *suite.task_files}
        self.folders = {task.id: self._folders(task) for task in suite.loaded}
        """Each task's fixture and hidden tests."""
        self.named = {task.id: self._named(task) for task in suite.loaded}
        """What its commands and checks name, and what links in all of those lead to."""
        others = {real(project.root / project.config.tasks), real(project.top / ".git")}
        # What a task copies is no answer, and may be the agent's own, such as a skill's example.
        own = (e for task in suite.loaded for e in task.folders if e not in task.copies.values())
        secret = self.documents.union(others, (real(project.root / each) for each in own))
        self.secret = {each for each in secret if not project.root.is_relative_to(each)}
        self._used = set[Path]().union(*self.named.values())

    @property
    def answers(self) -> set[Path]:
        return self.answers_of(self._suite.loaded)

    def answers_of(self, tasks: Sequence[Task]) -> set[Path]:
        """What says how they are graded: the task files, hidden tests, and the checks' scripts.

        A fixture, or a folder that a check names, may well be the project's own code.
        """
        root = self._project.root
        sources = (
            ROOT + e for task in tasks for _, check in task.checks() for e in check.sources()
        )
        scripts = filter(os.path.isfile, root_paths(sources, root))
        folders = (self._project.config.tasks, *(name for task in tasks for name in task.hidden))
        found = self.documents.union(map(real, [*scripts, *map(root.joinpath, folders)]))
        top = self._project.top
        return {e for e in found if not (root.is_relative_to(e) or installation_of(e, top))}

    def is_secret(self, path: Path) -> bool:
        return not self.secret.isdisjoint(_way(path))

    def used(self, path: Path, claim: Path | None = None) -> Path | None:
        """The path at or above this one that a task names. An agent's `claim` wins from its own
        level up, as `{root}/src` in a task does not take `src/agent.py` from it."""
        given = _way(claim) if claim else []
        return next((e for e in _way(path) if e in self._used and e not in given), None)

    def is_aside(self, path: Path) -> bool:
        """Whether to pass it by in a folder of the agent's. The config may lie beside a skill."""
        is_root = real(path) == self._project.root
        return not any(path.rglob("SKILL.md")) if is_root else self.is_secret(path)

    def shared(self, path: Path, remedy: str) -> InputError:
        """Shown, it may give the answer away. Left out, an edit to it would not be measured."""
        name = os.path.relpath(path, self._project.root)
        cause = f"a task uses {name}, which lies among the agent's files; {remedy}"
        return YamlFile(self._project.path).mistake(["agent"], cause)

    def _folders(self, task: Task) -> set[Path]:
        return {real(self._project.root / name) for name in task.folders}

    def _named(self, task: Task) -> set[Path]:
        root, folders = self._project.root, self.folders[task.id]
        sources = (ROOT + name for _, check in task.checks() for name in check.sources())
        named = set(map(real, root_paths([*task.commands, *sources], root)))
        paths = named.union(*map(self._behind, named | folders)) - folders
        return {each for each in paths if not (root.is_relative_to(each) or is_installation(each))}

    def _link_targets(self, path: Path) -> Iterable[Path]:
        found = reached(children(path), self._project.top, is_installation)
        return [real(each) for each in found if each.is_symlink()]


def _way(path: Path) -> list[Path]:
    found = real(path)
    return [found, *found.parents]
