"""What a task's workspace starts from: a folder or an old commit, and shared folders."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from passgate.errors import GitError, HoldoutError, InputError, RunnerError, UsageError
from passgate.grading import CHECKS
from passgate.grading.check import checks_of
from passgate.host.bubblewrap import can_layer
from passgate.host.commits import export, find_commit, make_repository
from passgate.host.files import remove, walk
from passgate.host.git import Git
from passgate.host.lending import Lender
from passgate.host.links import real
from passgate.records import Split
from passgate.running.agent_code import agent_files, whole_suite
from passgate.suite.agent_config import IN_HOME, AgentConfig
from passgate.suite.documents import YamlFile
from passgate.suite.loading import load_project, load_suite
from passgate.suite.presets import ANYWHERE, NAMES, preset
from passgate.suite.suite import Origin, Project, Suite
from passgate.suite.task_paths import TaskPaths
from passgate.suite.tasks import Task, WorkspaceSpec


class Fixtures:
    """What is made once for all the trials of a checkout. Several threads may use it."""

    def __init__(self, git: Git, remote: str) -> None:
        self._git, self._remote = git, remote
        self._lock = threading.RLock()
        self._commits: dict[str, str] = {}
        self._trees: dict[object, Path] = {}

    @classmethod
    def of(cls, project: Project) -> "Fixtures":
        """Another commit's copy has no history and no packages of its own."""
        checkout = project.origin.project if project.origin else project
        if cls not in checkout.lasting:
            git = Git(checkout.top, checkout.environ)
            checkout.lasting[cls] = cls(git, checkout.config.baseline.remote)
        found: Fixtures = checkout.lasting[cls]
        return found

    @cached_property
    def lender(self) -> Lender:
        return Lender()

    def commit(self, written: str, *, fetch: bool = True) -> str:
        """Raises RunnerError if there is none, and GitError if the remote cannot be asked."""
        with self._lock:
            if written not in self._commits:
                found = find_commit(self._git, written, self._remote if fetch else None)
                if not found:
                    where = f"neither here nor at {self._remote}" if fetch else "not in this clone"
                    advice = "push it" if fetch else "--fetch gets it"
                    raise RunnerError(
                        f"the commit {written} is {where}; {advice}, or give more of its id if "
                        "several start so"
                    )
                self._commits[written] = found
            return self._commits[written]

    def tree(self, project: Project, agent: Project, task: Task) -> Path:
        """A repository of the commit's files, without the suite's and without the agent's.

        Another task's hidden tests stay, or adding that task would change this one.
        """
        spec = task.workspace
        assert spec and spec.commit
        with self._lock:
            if TaskPaths not in project.memo:
                project.memo[TaskPaths] = TaskPaths(whole_suite(project))
            answers = frozenset(project.memo[TaskPaths].answers_of([task]))
            commit, places = self.commit(spec.commit), _agents_places(agent)
            if (key := (commit, tuple(spec.shared), answers, *places)) not in self._trees:
                tree = real(Path(tempfile.mkdtemp(prefix="passgate-commit-")))
                weakref.finalize(self, shutil.rmtree, tree, ignore_errors=True)
                export(self._git, commit, tree := tree / "tree")
                _clear(tree, project, answers, [*spec.shared, *places])
                make_repository(tree, project.environ.get("PATH", os.defpath), spec.shared)
                self._trees[key] = tree
            return self._trees[key]


def shared_source(project: Project, spec: WorkspaceSpec, name: str) -> tuple[Path, Path]:
    """The folder, and the one around it for which the workspace stands. Raises RunnerError."""
    base = real(project.root / spec.folder) if spec.folder else project.top
    if base / name not in project.tracked_folders:
        base = project.in_checkout(base)
    source = base / name
    if not source.is_dir():
        where = spec.folder or "the top of the repository"
        raise RunnerError(f"there is no folder {name!r} to share in {where}; install it first")
    return source, base


def is_layered(project: Project, agent: Project, task: Task, source: Path) -> bool:
    """Whether the shared folder needs no copy, as all that may read it runs in a sandbox."""
    if not (project.sandbox and agent.sandbox) or agent.config.agent.is_builtin:
        return False
    if any(check.reads_outside_sandbox(source.name) for _, check in checks_of(task)):
        return False
    # A copy leaves a repository's history out, which a layer cannot.
    has_history = os.path.lexists(source / ".git")
    return not has_history and can_layer(project.environ.get("PATH", os.defpath), source)


def require_fixtures(suite: Suite, *, fetch: bool = True) -> None:
    """Raises InputError for a commit or a shared folder that cannot be used."""
    project = suite.project
    specs = [(task, e) for task in suite.tasks.values() if (e := task.workspace)]
    answers = TaskPaths(suite).answers if any(spec.shared for _, spec in specs) else set()
    for task, spec in specs:
        try:
            if spec.commit:
                Fixtures.of(project).commit(spec.commit, fetch=fetch)
            # A build may be what installs them.
            for name in () if project.config.agent.build else spec.shared:
                source = real(shared_source(project, spec, name)[0])
                if any(each.is_relative_to(source) for each in answers):
                    raise RunnerError(f"{name} holds the suite's own files, so it cannot be shared")
        except RunnerError as error:
            raise _mistake(suite, task, f"workspace: {error}") from error
        except GitError as error:
            raise GitError(f"the commit {spec.commit} cannot be fetched: {error}") from error


def _mistake(suite: Suite, task: Task, cause: str) -> InputError:
    """A task does not remember its place, and one that a template made has none to be found."""
    kind = HoldoutError if task.split is Split.HOLDOUT else InputError
    for path in sorted(suite.task_files):
        with suppress(InputError):
            document = YamlFile(Path(os.path.relpath(path)))
            is_list = isinstance(document.data, list)
            for index, entry in enumerate(document.data if is_list else [document.data]):
                if isinstance(entry, dict) and str(entry.get("id")) == task.id:
                    line = document.line([*[index] * is_list, "workspace"])
                    return kind(document.path, cause, line)
    return kind(suite.project.path.parent / suite.config.tasks, f"{task.id}: {cause}")


def _agents_places(project: Project) -> list[str]:
    """Where an old commit could hold instructions that today's agent does not have."""
    agent = project.config.agent
    places = {*_reads(agent), *agent.files}
    if agent.files or agent.known:
        files = agent_files(project)
        places |= files.laid.keys() - files.yielding
    return sorted(each for each in places if not each.startswith(IN_HOME))


def _reads(agent: AgentConfig) -> Iterable[str]:
    """Without a preset, it may be any of the coding agents."""
    if agent.known:
        return agent.known.reads
    return () if agent.is_builtin else (each for name in NAMES for each in preset(name).reads)


def _clear(tree: Path, project: Project, today: Iterable[Path], places: list[str]) -> None:
    """Take out these places, the suite's files of today and of then, and links that lead out."""
    names = [str(e.relative_to(project.top)) for e in today if project.top in e.parents]
    names += (str(e.relative_to(tree)) for e in _answers_then(tree, project) if tree in e.parents)
    folders = [Path(each).relative_to(tree) for each, _, _ in os.walk(tree)]
    for place in places:
        levels = folders if place.startswith(ANYWHERE) else [Path()]
        names += (str(level / place.removeprefix(ANYWHERE)) for level in levels)
    names += (n for n, path in walk(tree) if not real(path).is_relative_to(tree))
    for name in names:
        way = [tree / each for each in (*reversed(Path(name).parents), Path(name))]
        remove(next(filter(Path.is_symlink, way), way[-1]))
    for folder in reversed(folders[1:]):
        with suppress(OSError):
            (tree / folder).rmdir()


def _answers_then(tree: Path, project: Project) -> Iterator[Path]:
    """The suite may have lain elsewhere, and have had tasks that are now gone."""
    for config in [path for _, path in walk(tree) if path.name == project.path.name]:
        yield config
        try:
            then = replace(load_project(config, {}), origin=Origin(project, tree, {}))
            yield from TaskPaths(load_suite(then, CHECKS)).answers
        except UsageError:
            yield real(config.parent / project.config.tasks)
