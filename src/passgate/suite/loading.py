"""Load `passgate.yaml` and the tasks that it points to."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from passgate.errors import HoldoutError, InputError, UsageError
from passgate.host.files import read_text, unreadable, walk
from passgate.records import Split
from passgate.records.metrics import SPENDING
from passgate.suite.agent_config import AgentConfig, AgentType, tool_name
from passgate.suite.config import Config, Name
from passgate.suite.documents import FILE_LIMIT, Blame, Place, YamlFile, explain, validated
from passgate.suite.endpoints import (
    misdirects,
    model_choice,
    model_overrides,
    overridden,
    settle_role,
)
from passgate.suite.foreign import translated
from passgate.suite.foreign.source import From, Source
from passgate.suite.model_config import ModelConfig
from passgate.suite.suggestions import suggest
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import CheckTypes, Task
from passgate.suite.templates import TaskTemplate

DEFAULT_CONFIG = Path("passgate.yaml")
NAME = "PASSGATE_NAME"
TASK_LIMIT = 20_000
_HOLDOUT = re.compile(r"h[eo]ld.?out", re.IGNORECASE)


def load_project(path: Path, environ: Mapping[str, str], variant: str | None = None) -> Project:
    if not path.exists():
        raise InputError(path, "there is no such config file; `passgate init` writes one")
    document = YamlFile(path)
    root = path.parent.resolve()
    context = {"root": root}
    config = named(document.validate(Config, document.data, [], context), environ)
    model, configured = _with_defaults(config.model, config.agent), model_choice(config.model)
    if overrides := model_overrides(environ):
        model = overridden(model or ModelConfig(), overrides)
    # These are settled first, so that a variant's model meets the same judge and user.
    roles = {role: settle_role(getattr(config, role), model) for role in ("judge", "user")}
    config = config.model_copy(update={"model": model} | roles)
    variants = {name: _with_variant(config, name, document, context) for name in config.variants}
    if variant is not None and variant not in variants:
        raise UsageError(f"{path} has no variant {variant!r}; {suggest(variant, variants)}")
    chosen = config if variant is None else variants[variant]
    return Project(path, root, chosen, environ, variant, configured=configured)


def named(config: Config, environ: Mapping[str, str]) -> Config:
    """With the name that the action was given, if it was."""
    if not (name := environ.get(NAME, "").strip()):
        return config
    try:
        return config.model_copy(update={"name": TypeAdapter(Name).validate_python(name)})
    except ValidationError as error:
        raise UsageError(f"the suite's name {name!r} {explain(error)[1]}") from error


def _with_defaults(model: ModelConfig | None, agent: AgentConfig) -> ModelConfig | None:
    """A preset is always behind the gateway, and has a usual provider."""
    if not agent.known:
        return model
    written = model.model_dump(exclude_unset=True) if model else {}
    usual = agent.known.model.model_dump(exclude_unset=True)
    return ModelConfig.model_validate(usual | written)


def _with_variant(
    config: Config, name: str, document: YamlFile, context: Mapping[str, Any]
) -> Config:
    variant = config.variants[name]
    same_type = variant.agent.get("type", config.agent.type) == config.agent.type
    same_type &= not variant.agent.keys() & {"command" if config.agent.preset else "preset"}
    kept = config.agent.model_dump(
        exclude_unset=True, include=None if same_type else {"env", "set", "build", "watch", "files"}
    )
    place = ["variants", name]
    agent = document.validate(AgentConfig, kept | variant.agent, [*place, "agent"], context)
    if cause := config.model_copy(update={"agent": agent}).why_uncovered():
        raise document.mistake([*place, "agent"], f"the sandbox applies here too, and {cause}")
    model = _with_defaults(config.model, agent)
    if variant.model:
        merged = (model.model_dump(exclude_unset=True) if model else {}) | variant.model
        model = document.validate(ModelConfig, merged, [*place, "model"], context)
    if (
        config.model
        and model
        and "headers" not in variant.model
        and misdirects(config.model, model)
    ):
        cause = "it leads to another host than `model`, whose headers hold secrets; give it its own"
        raise document.mistake(place, f"{cause} `headers`")
    return config.model_copy(update={"agent": agent, "model": model})


def load_suite(project: Project, checks: CheckTypes) -> Suite:
    folder = project.path.parent / project.config.tasks
    if not folder.is_dir():
        raise YamlFile(project.path).mistake(["tasks"], f"there is no folder of tasks at {folder}")
    paths = _task_paths(folder, project)
    task_files = {path.resolve() for path in paths}
    entries = (entry for path in paths for entry in _task_data(path, project, task_files))
    if not (tasks := _checked(entries, project, checks)):
        raise InputError(folder, "no task selected: the folder holds no task in a .yaml file")
    _check_gate(tasks, project)
    return Suite(project, tasks, frozenset(task_files), tuple(tasks.values()))


def foreign_tasks(path: Path, project: Project, checks: CheckTypes) -> dict[str, Task]:
    """What a plain `from` would make of the file. Raises InputError wherever that would."""
    return _checked(translated(_source(path, project)), project, checks)


def _checked(
    entries: Iterable[tuple[Any, Blame]], project: Project, checks: CheckTypes
) -> dict[str, Task]:
    context = {"root": project.root, "checks": checks}
    tasks: dict[str, Task] = {}
    blames: dict[str, Blame] = {}
    for data, blame in entries:
        task = validated(Task, data, context, blame)
        if task.id in tasks:
            first = blames[task.id](["id"], "")
            where = f"{first.path}:{first.line}"
            raise blame(["id"], f"the id {task.id!r} is repeated; it is already at {where}")
        if len(tasks) == TASK_LIMIT:
            raise blame([], f"a suite can have at most {TASK_LIMIT:,} tasks")
        _check_tools(task, project, blame)
        _check_conversation(task, project.config.agent, blame)
        if task.stop_after and not project.has_model:
            cause = "`stop_after` counts the model's replies, so the agent must be behind the "
            raise blame(["stop_after"], f"{cause}gateway; add `model: {{}}` to the config")
        tasks[task.id], blames[task.id] = task, blame
    return tasks


def _task_paths(folder: Path, project: Project) -> list[Path]:
    """Hidden files and folders are left out: editors and other tools keep their own YAML there."""
    try:
        files = sorted(walk(folder))
    except OSError as error:
        raise unreadable(Path(error.filename), error) from error
    return [
        path
        for name, path in files
        if path.suffix.lower() in {".yaml", ".yml"}
        and "/." not in f"/{name}"
        and not (path.name == project.path.name and path.resolve() == project.path.resolve())
    ]


def _task_data(path: Path, project: Project, task_files: set[Path]) -> Iterator[tuple[Any, Blame]]:
    with _held_out_if(lambda: _HOLDOUT.search(read_text(path, FILE_LIMIT))):
        document = YamlFile(path)
    if (data := document.data) is None:
        return
    entries: list[tuple[Place, Any]] = (
        [([index], entry) for index, entry in enumerate(data)]
        if isinstance(data, list)
        else [([], data)]
    )
    for place, entry in entries:
        if isinstance(entry, dict) and "from" in entry:
            with _held_out_if(partial(_may_be_held_out, entry)):
                yield from _foreign_data(document, place, entry, project, task_files)
            continue
        if not (isinstance(entry, dict) and entry.keys() & {"rows", "template"}):
            yield entry, partial(_blame_entry, document, place, entry)
            continue
        with _held_out_if(partial(_may_be_held_out, entry)):
            template = document.validate(TaskTemplate, entry, place, {})
        rows = project.path.parent / template.rows
        if not rows.is_file():
            raise document.mistake([*place, "rows"], f"there is no file {template.rows!r}")
        task_files.add(rows.resolve())
        for line, filled in template.expand(rows):
            yield filled, partial(_blame_row, document, [*place, "template"], filled, rows, line)


def _foreign_data(
    document: YamlFile, place: Place, entry: Any, project: Project, task_files: set[Path]
) -> Iterator[tuple[Any, Blame]]:
    written = document.validate(From, entry, place, {})
    path = project.path.parent / written.file
    if not path.is_file():
        raise document.mistake([*place, "from"], f"there is no file {written.file!r}")
    source = _source(path, project, written.skip)
    for task, blame in translated(source):
        # Ids are public, and many of these quote their test.
        is_held_out = written.split is Split.HOLDOUT
        name = (
            f"holdout-{sha256(task['id'].encode()).hexdigest()[:8]}" if is_held_out else task["id"]
        )
        own = {"id": written.prefix + name, "tags": written.tags, "split": written.split}
        yield task | own, partial(_blame_test, blame, entry)
    task_files |= {each.resolve() for each in (path, *source.private)}


def _source(path: Path, project: Project, skip: Iterable[str] = ()) -> Source:
    return Source(YamlFile(path, foreign=True), project.root, project.top, frozenset(skip))


def _blame_test(blame: Blame, entry: Any, place: Place, cause: str) -> InputError:
    error = blame(place, cause)
    return HoldoutError(error.path, error.cause, error.line) if _may_be_held_out(entry) else error


def _may_be_held_out(data: Any) -> bool:
    """The mistake can be in `split` itself, so any mention counts."""
    return bool(_HOLDOUT.search(str(data)))


@contextmanager
def _held_out_if(test: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if test():
            raise HoldoutError(error.path, error.cause, error.line) from error
        raise


def _blame_entry(
    document: YamlFile, entry: Place, data: Any, place: Place, cause: str
) -> InputError:
    kind = HoldoutError if _may_be_held_out(data) else InputError
    return kind(document.path, cause, document.line([*entry, *place]))


def _blame_row(
    document: YamlFile, template: Place, data: Any, rows: Path, line: int, place: Place, cause: str
) -> InputError:
    kind = HoldoutError if _may_be_held_out(data) else InputError
    where = f"{document.path}:{document.line([*template, *place])}"
    return kind(rows, f"{cause} (through the template at {where})", line)


def _check_tools(task: Task, project: Project, blame: Blame) -> None:
    agent = project.config.agent
    # A variant may take a tool away on purpose, to see how the agent does without it.
    if not agent.is_builtin or project.variant:
        return
    known = [tool_name(tool) for tool in agent.tools]
    for index, name in enumerate(task.tools or []):
        if name not in known:
            raise blame(["tools", index], f"the agent has no tool {name!r}; {suggest(name, known)}")


def _check_conversation(task: Task, agent: AgentConfig, blame: Blame) -> None:
    if agent.type is not AgentType.HTTP or "{messages}" in str(agent.body):
        return
    if task.history:
        raise blame(["history"], 'the service would not get it: agent.body needs "{messages}"')
    if task.is_conversation and "{session}" not in str([agent.url, agent.body, agent.headers]):
        cause = 'the service could not follow a conversation: send it "{messages}" or "{session}"'
        raise blame(["turns" if task.turns else "user"], cause)


def _check_gate(tasks: Mapping[str, Task], project: Project) -> None:
    """A misspelt name would leave unguarded what it was meant to guard."""
    gate = project.as_written.gate
    scores = {check.score for task in tasks.values() for _, check in task.checks() if check.score}
    tags = {tag for task in tasks.values() for tag in task.tags}
    if name := min(gate.metrics.keys() - scores - set(SPENDING), default=None):
        cause = f"no check has score: {name}; {suggest(name, [*SPENDING, *scores])}"
        raise YamlFile(project.path).mistake(["gate", "metrics", name], cause)
    for name, part in gate.slices.items():
        if unknown := next((task for task in part.tasks if task not in tasks), None):
            cause = f"no task has the id {unknown!r}; {suggest(unknown, tasks)}"
        elif name not in tags and not part.tasks:
            cause = f"no task has the tag {name!r}; {suggest(name, tags)}"
        else:
            continue
        raise YamlFile(project.path).mistake(["gate", "slices", name], cause)
