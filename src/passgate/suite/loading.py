"""Load `passgate.yaml` and the tasks that it points to."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from passgate.errors import InputError, UsageError
from passgate.host.files import unreadable, walk
from passgate.suite.agent_config import AgentConfig, tool_name
from passgate.suite.config import Config
from passgate.suite.documents import Document, Place, explain
from passgate.suite.endpoints import model_choice, model_overrides, settle_judge
from passgate.suite.model_config import ModelConfig
from passgate.suite.suggestions import suggest
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import CheckTypes, Task
from passgate.suite.templates import TaskTemplate

DEFAULT_CONFIG = Path("passgate.yaml")
TASK_LIMIT = 20_000

Blame = Callable[[Place, str], InputError]
"""Makes the error for a cause at a place within one task."""


def load_project(path: Path, environ: Mapping[str, str], variant: str | None = None) -> Project:
    if not path.exists():
        raise InputError(path, "there is no such config file; `passgate init` writes one")
    document = Document(path)
    root = path.parent.resolve()
    context = {"root": root}
    config = document.validate(Config, document.data, [], context)
    model, configured = config.model, model_choice(config.model)
    if overrides := model_overrides(environ):
        model = (model or ModelConfig()).model_copy(update=overrides)
    # The judge is settled first, so that a variant's model is graded by the same one.
    config = config.model_copy(update={"model": model, "judge": settle_judge(config.judge, model)})
    variants = {name: _with_variant(config, name, document, context) for name in config.variants}
    if variant is not None and variant not in variants:
        raise UsageError(f"{path} has no variant {variant!r}; {suggest(variant, variants)}")
    chosen = config if variant is None else variants[variant]
    return Project(path, root, chosen, environ, variant, configured=configured)


def _with_variant(
    config: Config, name: str, document: Document, context: Mapping[str, Any]
) -> Config:
    variant = config.variants[name]
    same_type = variant.agent.get("type", config.agent.type) == config.agent.type
    kept = config.agent.model_dump(
        exclude_unset=True, include=None if same_type else {"env", "set", "build", "watch"}
    )
    place = ["variants", name]
    agent = document.validate(AgentConfig, kept | variant.agent, [*place, "agent"], context)
    model = config.model
    if variant.model:
        merged = (model.model_dump(exclude_unset=True) if model else {}) | variant.model
        model = document.validate(ModelConfig, merged, [*place, "model"], context)
    return config.model_copy(update={"agent": agent, "model": model})


def load_suite(project: Project, checks: CheckTypes) -> Suite:
    folder = project.path.parent / project.config.tasks
    if not folder.is_dir():
        raise Document(project.path).mistake(["tasks"], f"there is no folder of tasks at {folder}")
    paths = _task_paths(folder, project)
    task_files = {path.resolve() for path in paths}
    context = {"root": project.root, "checks": checks}
    tasks: dict[str, Task] = {}
    blames: dict[str, Blame] = {}
    for path in paths:
        for data, blame in _task_data(Document(path), project, task_files):
            task = _task(data, context, blame)
            if task.id in tasks:
                first = blames[task.id](["id"], "")
                where = f"{first.path}:{first.line}"
                raise blame(["id"], f"the id {task.id!r} is repeated; it is already at {where}")
            if len(tasks) == TASK_LIMIT:
                raise blame([], f"a suite can have at most {TASK_LIMIT:,} tasks")
            _check_tools(task, project, blame)
            tasks[task.id], blames[task.id] = task, blame
    if not tasks:
        raise InputError(folder, "no task selected: the folder holds no task in a .yaml file")
    return Suite(project, tasks, frozenset(task_files))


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


def _task(data: Any, context: Mapping[str, Any], blame: Blame) -> Task:
    try:
        return Task.model_validate(data, context=context)
    except ValidationError as error:
        raise blame(*explain(error)) from error
    except OSError as error:
        raise blame([], f"a path cannot be used: {error.strerror}") from error


def _task_data(
    document: Document, project: Project, task_files: set[Path]
) -> Iterator[tuple[Any, Blame]]:
    data = document.data
    entries: list[tuple[Place, Any]] = (
        [([index], entry) for index, entry in enumerate(data)]
        if isinstance(data, list)
        else [([], data)]
    )
    for place, entry in entries if data is not None else []:
        if not (isinstance(entry, dict) and entry.keys() & {"rows", "template"}):
            yield entry, partial(_blame_entry, document, place)
            continue
        template = document.validate(TaskTemplate, entry, place, {})
        rows = project.path.parent / template.rows
        if not rows.is_file():
            raise document.mistake([*place, "rows"], f"there is no file {template.rows!r}")
        task_files.add(rows.resolve())
        for line, filled in template.expand(rows):
            yield filled, partial(_blame_row, document, [*place, "template"], rows, line)


def _blame_entry(document: Document, entry: Place, place: Place, cause: str) -> InputError:
    return document.mistake([*entry, *place], cause)


def _blame_row(
    document: Document, template: Place, rows: Path, line: int, place: Place, cause: str
) -> InputError:
    where = f"{document.path}:{document.line([*template, *place])}"
    return InputError(rows, f"{cause} (through the template at {where})", line)


def _check_tools(task: Task, project: Project, blame: Blame) -> None:
    agent = project.config.agent
    # A variant may take a tool away on purpose, to see how the agent does without it.
    if not agent.is_builtin or project.variant:
        return
    known = [tool_name(tool) for tool in agent.tools]
    for index, name in enumerate(task.tools or []):
        if name not in known:
            raise blame(["tools", index], f"the agent has no tool {name!r}; {suggest(name, known)}")
