"""A loaded suite, and the choice of tasks from it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from passgate.errors import InputError, UsageError
from passgate.host.bubblewrap import Bubblewrap, require_bubblewrap
from passgate.host.files import INSTALLED, LITTER, walk
from passgate.host.git import Git
from passgate.host.installations import installation_of
from passgate.host.links import plain
from passgate.host.rooms import OpenRoom, Room
from passgate.host.stamps import NotingRoom, Writes
from passgate.host.workers import find_python
from passgate.records import Source, Split, TaskInfo
from passgate.suite.config import Config, SandboxConfig
from passgate.suite.suggestions import suggest
from passgate.suite.tasks import Task

NO_SANDBOX = "PASSGATE_NO_SANDBOX"
"""The variable that `--no-sandbox` sets."""
_SUBMODULE_MODE = "160000"
_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".go")


class Origin(NamedTuple):
    """What git would say of another commit's copy, which is no checkout."""

    project: "Project"
    """The checkout's."""
    top: Path
    tracked: Mapping[Path, str | None]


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
    writes: Writes = field(default_factory=Writes, compare=False, repr=False)
    """What the tasks' own commands wrote. It is shared like `built`."""
    lasting: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)
    """What is made once for all trials, whatever the config says. It is shared like `built`."""
    origin: Origin | None = field(default=None, compare=False, repr=False)
    is_scripted: bool = False
    """It runs only commands that the suite's author wrote, and none of a model's."""
    memo: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    """What is looked up once for all trials. A derived project starts with an empty one."""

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

    @cached_property
    def sandbox(self) -> SandboxConfig | None:
        """The one in effect. A replay has a live trial's, as it runs the same commands."""
        if self.environ.get(NO_SANDBOX):
            return None
        return (self.config.sandbox or None) if self.is_scripted else self.config.live_sandbox

    def run_from(self, source: Source) -> Self:
        return replace(self, is_scripted=True) if source is Source.SCRIPTED else self

    def require_sandbox(self) -> None:
        """Raises UsageError if it has one, and that cannot start."""
        if self.sandbox:
            require_bubblewrap(self.environ.get("PATH", os.defpath))

    def room(
        self,
        workspace: Path,
        home: Path | None = None,
        stand_ins: Mapping[Path, Path] | None = None,
    ) -> Room:
        """For the processes of one trial."""
        if not (sandbox := self.sandbox):
            return OpenRoom(workspace, home) if home else NotingRoom(workspace, None, self.writes)
        return Bubblewrap(
            folder=workspace,
            search_path=self.environ.get("PATH", os.defpath),
            root=self.root,
            private=self.private,
            read=self.further_reads,
            stand_ins=stand_ins or {},
            # Servers keep logs and data beside their code.
            scratch=self.top if self.config.agent.servers else None,
            network=sandbox.network,
            lasting=(home, home.with_suffix(".tmp")) if home else None,
        )

    @cached_property
    def further_reads(self) -> list[Path]:
        names = self.sandbox.read if self.sandbox else []
        return [plain(self.root / Path(name).expanduser()) for name in names]

    @cached_property
    def private(self) -> tuple[Path, ...]:
        """The folders that hold a suite."""
        return (self.top, self.origin.project.top) if self.origin else (self.top,)

    @cached_property
    def _git_top(self) -> Path | None:
        return self.origin.top if self.origin else self.git.top()

    @property
    def in_git(self) -> bool:
        return self._git_top is not None

    @property
    def top(self) -> Path:
        """Of the checkout or the copy, or outside git the config's folder."""
        return self._git_top or self.root

    @cached_property
    def tracked(self) -> Mapping[Path, str | None]:
        """With its commit for a submodule. Outside git, every file but installed packages."""
        if self.origin:
            return self.origin.tracked
        if not self.in_git:
            return dict.fromkeys(sorted(path for _, path in walk(self.root, LITTER | INSTALLED)))
        return listed_files(self.git, self.top)

    def in_checkout(self, path: Path) -> Path:
        """For a path in another commit's copy."""
        if self.origin and path.is_relative_to(self.top):
            return self.origin.project.top / path.relative_to(self.top)
        return path

    @cached_property
    def tracked_folders(self) -> set[Path]:
        """Those that hold a file which git tracks, at any depth. Outside git there are none."""
        return {each for path in self.tracked for each in path.parents} if self.in_git else set()

    def ignores(self, path: Path) -> bool:
        """Whether git ignores it in the checkout. Of an ignored folder, only that is named."""
        checkout = self.origin.project if self.origin else self
        return self.in_checkout(path) in checkout._ignored

    @cached_property
    def _ignored(self) -> set[Path]:
        flags = "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--full-name"
        names = self.git.run("ls-files", *flags, ":/").split("\0")
        return {self.top / name for name in names if name}

    def may_be_output(self, file: Path) -> bool:
        """Whether a task's command may write it, as it may its report. No source is one."""
        is_program = file.suffix in _SCRIPTS or (os.path.isfile(file) and os.access(file, os.X_OK))  # noqa: PTH113
        if is_program or installation_of(file, self.top):
            return False
        # A submodule stands for all of its files.
        return not (self.in_git and any(map(self.tracked.__contains__, [file, *file.parents])))

    def numbered(self, worker: int) -> dict[str, str]:
        """The agent's variables that differ between the trials in flight."""
        own = self.config.agent.numbered(worker)
        return {name: value.replace("{root}", str(self.root)) for name, value in own.items()}

    def is_in_files(self, text: str) -> bool:
        """Whether a file that git tracks spells it out. Another commit's copy has no edits."""
        if (key := ("is_in_files", text)) not in self.memo:
            words = "grep", "-q", "-I", "-F", "-e", text, "--", ":/"
            self.memo[key] = not self.origin and self.git.ask(*words) is not None
        return bool(self.memo[key])

    def argv(self, command: Sequence[str]) -> list[str]:
        """A task's command, with {root} filled in and the config's interpreter for `python`."""
        words = [word.replace("{root}", str(self.root)) for word in command]
        if words[0] == "python":
            words[0] = find_python(self.config.python, self.root, self.environ)
        return words


def listed_files(git: Git, top: Path) -> dict[Path, str | None]:
    """Those of git's index, as paths below `top`, and for a submodule its commit."""
    listed = git.run("ls-files", "-z", "--stage", "--full-name", ":/")
    entries = (entry.split("\t", 1) for entry in listed.split("\0") if entry)
    return {
        top / name: fields.split()[1] if fields.startswith(_SUBMODULE_MODE) else None
        for fields, name in entries
    }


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
    loaded: Sequence[Task] = ()
    """Every task in those files, however few of them `tasks` is narrowed to."""
    left_out: Mapping[str, Task] = field(default_factory=dict)
    """The tasks that `select` did not choose."""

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
                split=task.split,
                source=task.source,
                tags=task.tags,
                scores=sorted({check.score for _, check in task.checks() if check.score}),
                blind=task.checks_calls and not sees_calls,
                skipped=task.skipped,
                wording=(task.wording.label, task.wording.template) if task.wording else None,
            )
            for task in self.tasks.values()
        }

    def run_from(self, source: Source) -> Self:
        return replace(self, project=self.project.run_from(source))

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
        return replace(self, tasks=tasks, left_out={**self.left_out, **rest})
