"""Start a suite: a config, a few tasks, schemas for editors, and the workflows."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from passgate.errors import InputError, UsageError
from passgate.running.agent_code import agent_files
from passgate.suite.loading import load_project
from passgate.suite.suite import Project
from passgate.workflows.scaffold.first_tasks import FirstTasks, first_tasks
from passgate.workflows.scaffold.options import (
    AgentSetup,
    InitOptions,
    git_around,
    repository_files,
    setup_for,
)
from passgate.workflows.schemas import SCHEMAS

SCHEMA_FOLDER = ".passgate-schemas"
WORKFLOWS = ("passgate.yml", "passgate-baseline.yml", "passgate-comment.yml")

MOST_LISTED = 12
_PLAIN = re.compile(r"(?!(?:true|false|null)$)[A-Za-z_][\w./-]*", re.IGNORECASE)


@dataclass(frozen=True)
class Scaffold:
    written: list[Path]
    kept: list[Path]
    tasks: Path | None
    """None where there was a config already, which has its own tasks and agent."""
    setup: AgentSetup | None
    laid: list[str]
    """What a preset's trials are given."""
    first: FirstTasks


def scaffold(config: Path, options: InitOptions, environ: Mapping[str, str]) -> Scaffold:
    """Write the files that are not there yet."""
    folder = config.parent
    root = folder.resolve()
    setup = setup_for(options, root, environ)
    git = git_around(root, environ)
    top = git.top() or Path.cwd()
    tasks = _free_folder(folder) / "starter.yaml"
    render = partial(
        _render,
        setup=setup,
        agent=setup.agent,
        own=setup.agent["type"] != "builtin",
        env=list(dict.fromkeys(options.env)),
        model=options.model,
        judge=options.judge,
        action=options.action,
        tasks=tasks.parent.name,
        schemas=SCHEMA_FOLDER,
        config=os.path.relpath(root / config.name, top),
        branch=git.default_branch("origin") or git.branch() or "main",
    )
    is_new = not os.path.lexists(config)
    files = {config: render("config.yaml")}
    written = [config] if _create(config, files[config]) else []
    project, first = _project(config, environ), FirstTasks()
    if is_new:
        first = first_tasks(project, repository_files(root, environ)[1]) if project else first
        is_found = first.tests or (setup.offers and (first.skills or first.servers))
        files[tasks] = render("found.yaml" if is_found else "tasks.yaml", first=first)
    for name in WORKFLOWS:
        path = Path(os.path.relpath(top / ".github/workflows" / name))
        files[path] = render(name, project=project)
    for name in ("config", "task"):
        files[folder / SCHEMA_FOLDER / f"{name}.json"] = _schema(name)
    written += [path for path, text in files.items() if _create(path, text)]
    kept = [path for path in files if path not in written]
    laid = _given_files(load_project(config, environ)) if is_new and setup.preset else []
    return Scaffold(
        written, kept, tasks if is_new else None, setup if is_new else None, laid, first
    )


def _free_folder(parent: Path) -> Path:
    """A folder that the project has already holds other things, which must not be read as tasks."""
    usual = parent / "tasks"
    is_free = not os.path.lexists(usual) or (usual.is_dir() and not any(usual.iterdir()))
    return usual if is_free else parent / "passgate-tasks"


def _project(config: Path, environ: Mapping[str, str]) -> Project | None:
    """The workflows must suit a config that was there already, too."""
    try:
        return load_project(config, environ)
    except UsageError:
        return None


def _render(name: str, **values: object) -> str:
    return _templates().get_template(f"{name}.j2").render(values)


@cache
def _schema(name: str) -> str:
    return json.dumps(SCHEMAS[name](), indent=1) + "\n"


@cache
def _templates() -> Environment:
    # Workflows have their own use for {{ }}.
    templates = Environment(
        loader=PackageLoader("passgate.workflows.scaffold", "starter"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["yaml"] = _yaml
    return templates


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else json.dumps(value)


def _create(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(path, f"cannot be written: {error.strerror}") from error
    return True


def _given_files(project: Project) -> list[str]:
    """The names of the first few files that each trial is given."""
    sources = sorted(agent_files(project).sources, key=lambda each: (len(each.parts), each))
    names = [os.path.relpath(each, project.top) for each in sources]
    if len(names) <= MOST_LISTED:
        return names
    return [*names[:MOST_LISTED], f"{len(names) - MOST_LISTED} more"]
