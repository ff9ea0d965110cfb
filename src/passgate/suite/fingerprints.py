"""Hashes that say whether a task or an agent is still the same one."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from passgate.host.files import ABSENT, digest, digest_tree, walk
from passgate.host.json_text import json_digest
from passgate.host.links import plain, real
from passgate.records import Fingerprints
from passgate.suite.agent_files import AgentFiles
from passgate.suite.imports import Imports
from passgate.suite.model_config import ModelConfig
from passgate.suite.programs import agent_version
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import Task, WorkspaceSpec
from passgate.suite.watching import docs_filter, watched_files

_RUN_AS = {"command", "last", "set", "settings"}
"""The keys of a preset that change what its agent does."""

_SHORTEST_ID = 7
"""Of a commit. Writing its id out in full does not change the task."""


class Content(Protocol):
    """The digest of a file or folder of the suite. Callers that share one read each only once."""

    def __call__(self, name: str, /, *without: str) -> str: ...


def fingerprints(suite: Suite, content: Content | None = None) -> Fingerprints:
    tasks = task_fingerprints(suite, content)
    project, docs = suite.project, None
    if project.in_git and not project.has_model:
        files = filter(docs_filter(suite, project.top), project.tracked)
        docs = json_digest({str(each.relative_to(project.top)): digest(each) for each in files})
    agent = agent_fingerprint(suite)
    return Fingerprints(suite=suite_fingerprint(tasks), agent=agent, docs=docs, tasks=tasks)


def suite_fingerprint(tasks: Mapping[str, str]) -> str:
    return json_digest(tasks)


def task_fingerprints(suite: Suite, content: Content | None = None) -> dict[str, str]:
    """Of what is asked and how it is graded; not of scripts, samples, tags or budgets."""
    content = content or contents(suite)
    return {task.id: _task(task, suite.project, content) for task in suite.tasks.values()}


def setup_fingerprints(suite: Suite, content: Content | None = None) -> dict[str, str]:
    """Of what is asked alone."""
    content = content or contents(suite)
    return {
        task.id: json_digest(
            [_setup(task, suite.project, content), [*map(content, _preparers(task))]]
        )
        for task in suite.tasks.values()
    }


def import_fingerprints(suite: Suite) -> dict[str, str]:
    """Of the tasks that import any module. Stored fingerprints lack these, so they stand apart."""
    imports = Imports(suite.project)

    @cache
    def of(sources: tuple[str, ...]) -> str | None:
        files = imports.of_checks(plain(suite.root / name) for name in sources)
        return json_digest(sorted(map(digest, files))) if files else None

    found = ((task.id, of(tuple(task_sources(task)))) for task in suite.tasks.values())
    return {task: mark for task, mark in found if mark}


def contents(suite: Suite) -> Content:
    """What a task's command may have written, such as its report, counts as not being there."""
    project = suite.project
    folders = {name for task in suite.loaded for name in task.folders}
    copied = {name for task in suite.loaded for name in task.copies.values()}
    files = AgentFiles(suite) if copied else None
    of_agent = {name for name in copied if files and files.covers(plain(suite.root / name))}

    def counts(file: Path) -> bool:
        return not (project.in_git and project.top in file.parents and project.may_be_output(file))

    @cache
    def content(name: str, *without: str) -> str:
        path = (suite.root / name).resolve()
        if name in of_agent:
            return "the agent's"
        if name in folders and path.is_dir():
            return json_digest(digest_tree(path, without))
        if not path.is_dir():
            return digest(path) if name in folders or counts(path) else ABSENT
        files = {each: digest(file) for each, file in walk(path) if counts(file)}
        return json_digest(files) if files else ABSENT

    return content


def agent_fingerprint(suite: Suite) -> str:
    config = suite.project.as_written
    # That key only says how to read the evidence, so setting it costs no refresh.
    agent = config.agent.model_dump(mode="json", exclude_defaults=True, exclude={"reports_calls"})
    providers = {
        name: provider.model_dump(
            mode="json", exclude_defaults=True, exclude={"api_key_env", "auth", "price", "retries"}
        )
        for name, provider in config.providers.items()
    }
    known, sandbox = config.agent.known, config.sandbox
    later_keys = {
        "providers": providers,
        "headers": config.model and config.model.headers,
        "templates": sorted({task.wording.template for task in suite.loaded if task.wording}),
        "preset": known
        and [agent_version(suite.project), known.model_dump(mode="json", include=_RUN_AS)],
        "sandbox": sandbox and [sandbox.model_dump(mode="json", exclude_defaults=True)],
    }
    return json_digest(
        {key: value for key, value in later_keys.items() if value}
        | {
            "agent": agent,
            "model": _model(config.model),
            "timeout": config.run.timeout,
            "files": watched_files(suite),
        }
    )


def _task(task: Task, project: Project, content: Content) -> str:
    # Defaults are left out, so that a release that adds a key does not change every task.
    checks = [
        [aspect, check.type, check.model_dump(mode="json", exclude_defaults=True)]
        for aspect, check in task.checks()
    ]
    return json_digest(
        _setup(task, project, content)
        | {
            "checks": checks,
            "sources": [content(name) for name in task_sources(task)],
            "judge": _model(project.config.judge) if task.uses_judge else None,
        }
    )


def _setup(task: Task, project: Project, content: Content) -> dict[str, Any]:
    later = {"history", "turns", "user", "cleanup", "stop_after"}
    later_keys = task.model_dump(include=later, exclude_defaults=True)
    copies = {place: content(name) for place, name in task.copies.items()}
    return (
        later_keys
        | ({"copies": copies} if copies else {})
        | ({"user model": _model(project.config.user)} if task.user else {})
        | {
            "prompt": task.prompt,
            "tools": task.tools,
            "workspace": task.workspace and _workspace(task.workspace, project, content),
            "files": task.files,
            "prepare": task.prepare,
        }
        | ({"prompt": task.wording.inputs, "history": None} if task.wording else {})
    )


def _workspace(spec: WorkspaceSpec, project: Project, content: Content) -> Any:
    """Of a shared folder only what git tracks counts, as an install differs between machines."""
    start = content(spec.folder, *spec.shared) if spec.folder else str(spec.commit)[:_SHORTEST_ID]
    base = real(project.root / spec.folder) if spec.folder else project.top
    shared = {name: _tracked_in(project, base / name) for name in spec.shared}
    return [start, shared] if shared else start


def _tracked_in(project: Project, folder: Path) -> str:
    if (key := (_tracked_in, folder)) not in project.memo:
        files = (each for each in project.tracked if each.is_relative_to(folder))
        project.memo[key] = json_digest(
            {str(e.relative_to(folder)): project.tracked[e] or digest(e) for e in files}
        )
    return str(project.memo[key])


def task_sources(task: Task) -> Iterable[str]:
    of_checks = (name for _, check in task.checks() for name in check.sources())
    return [*_preparers(task), *filter(_is_name, of_checks)]


def _preparers(task: Task) -> list[str]:
    """As stored fingerprints read them: the rest of the word is taken as the path."""
    named = (word.partition("{root}/")[2] for word in task.commands)
    return [name for name in named if Path(name).suffix and _is_name(name)]


def _is_name(text: str) -> bool:
    """The rest of a shell script can be too long to be looked up as one."""
    return max(map(len, text.encode().split(b"/"))) < 256 and len(text) < 4096


def _model(model: ModelConfig | None) -> Any:
    # The address is left out: a proxy or a port can change while the model stays the same.
    return model and model.model_dump(mode="json", include={"api", "name", "params"})
