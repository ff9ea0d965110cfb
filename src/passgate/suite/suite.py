"""A loaded suite, and the choice of tasks from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from passgate.errors import InputError, UsageError
from passgate.host.git import Git
from passgate.host.workers import find_python
from passgate.records import Split, TaskInfo
from passgate.suite.config import Config
from passgate.suite.suggestions import suggest
from passgate.suite.tasks import Task


@dataclass(frozen=True)
class Project:
    """A config file in its folder: all that is needed to start its agent."""

    path: Path
    root: Path
    """The absolute folder of the config file, at which relative paths start."""
    config: Config
    """With the EVAL_ variables and any variant applied."""
    environ: Mapping[str, str] = field(repr=False)
    variant: str | None = None
    written: Config | None = None
    """The config as the change has it, where `config` holds the base commit's stricter settings."""
    configured: Mapping[str, str] = field(default_factory=dict)
    """The model that the file names, whatever the EVAL_ variables say."""
    built: set[Path] = field(default_factory=set, compare=False)
    """The roots in which `agent.build` has run. Projects derived from this one share it."""

    @property
    def as_written(self) -> Config:
        return self.written or self.config

    @property
    def git(self) -> Git:
        return Git(self.root, self.environ)

    @property
    def has_model(self) -> bool:
        """Whether passgate sees the agent's model traffic, and so can script and replay it."""
        config, agent = self.config, self.config.agent
        return agent.is_builtin or (
            agent.is_started_here and bool(config.model or config.providers)
        )

    def argv(self, command: Sequence[str]) -> list[str]:
        """A task's command, with {root} filled in and the config's interpreter for `python`."""
        words = [word.replace("{root}", str(self.root)) for word in command]
        if words[0] == "python":
            words[0] = find_python(self.config.python, self.root, self.environ)
        return words


@dataclass(frozen=True)
class Selection:
    """A task must match one of the ids, one of the tags and the split, where those are given."""

    ids: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    split: Split | None = None

    def __bool__(self) -> bool:
        return bool(self.ids or self.tags or self.split)

    def matches(self, task: Task) -> bool:
        return (
            (not self.ids or task.id in self.ids)
            and (not self.tags or not set(self.tags).isdisjoint(task.tags))
            and self.split in (None, task.split)
        )

    def __str__(self) -> str:
        flags = [f"--task {each}" for each in self.ids] + [f"--tag {each}" for each in self.tags]
        return " ".join([*flags, f"--split {self.split}"] if self.split else flags)


@dataclass(frozen=True)
class Suite:
    project: Project
    tasks: Mapping[str, Task]
    task_files: frozenset[Path]
    """Every file that tasks were read from, as absolute paths."""
    selection: Selection = field(default_factory=Selection)
    left_out: Mapping[str, Task] = field(default_factory=dict)
    """The tasks that the selection did not choose."""

    @property
    def config(self) -> Config:
        return self.project.config

    @property
    def root(self) -> Path:
        return self.project.root

    def infos(self) -> dict[str, TaskInfo]:
        sees_calls = self.project.has_model or self.config.agent.reports_calls
        return {
            task.id: TaskInfo(
                split=task.split, source=task.source, blind=task.checks_calls and not sees_calls
            )
            for task in self.tasks.values()
        }

    def only(self, ids: Collection[str]) -> Self:
        return replace(self, tasks={name: task for name, task in self.tasks.items() if name in ids})

    def select(self, selection: Selection) -> Self:
        for wanted in selection.ids:
            if wanted not in self.tasks:
                hint = suggest(wanted, self.tasks)
                raise UsageError(f"no task selected by --task {wanted}; {hint}")
        tasks = {task.id: task for task in self.tasks.values() if selection.matches(task)}
        if not tasks:
            raise InputError(self.project.path, f"no task selected by {selection}")
        rest = {name: task for name, task in self.tasks.items() if name not in tasks}
        return replace(self, tasks=tasks, selection=selection, left_out={**self.left_out, **rest})
