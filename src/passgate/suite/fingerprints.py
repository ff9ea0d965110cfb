"""Hashes that say whether a task or an agent is still the same one."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from passgate.host.files import digest, digest_tree
from passgate.records import Fingerprints
from passgate.suite.model_config import ModelConfig
from passgate.suite.suite import Suite
from passgate.suite.tasks import Task
from passgate.suite.watching import watched_files


def fingerprints(suite: Suite) -> Fingerprints:
    tasks = task_fingerprints(suite)
    return Fingerprints(suite=suite_fingerprint(tasks), agent=agent_fingerprint(suite), tasks=tasks)


def suite_fingerprint(tasks: Mapping[str, str]) -> str:
    return _hash(tasks)


def task_fingerprints(suite: Suite) -> dict[str, str]:
    """Of what is asked and how it is graded; not of scripts, samples, tags or budgets."""

    @cache
    def content(name: str) -> str:
        path = (suite.root / name).resolve()
        return _hash(digest_tree(path)) if path.is_dir() else digest(path)

    return {task.id: _task(task, suite.config.judge, content) for task in suite.tasks.values()}


def agent_fingerprint(suite: Suite) -> str:
    config = suite.project.as_written
    # That key only says how to read the evidence, so setting it costs no refresh.
    agent = config.agent.model_dump(mode="json", exclude_defaults=True, exclude={"reports_calls"})
    providers = {
        name: provider.model_dump(
            mode="json", exclude_defaults=True, exclude={"api_key_env", "price", "retries"}
        )
        for name, provider in config.providers.items()
    }
    return _hash(
        ({"providers": providers} if providers else {})
        | {
            "agent": agent,
            "model": _model(config.model),
            "timeout": config.run.timeout,
            "files": watched_files(suite),
        }
    )


def _task(task: Task, judge: ModelConfig | None, content: Callable[[str], str]) -> str:
    # Defaults are left out, so that a release that adds a key does not change every task.
    checks = [
        [aspect, check.type, check.model_dump(mode="json", exclude_defaults=True)]
        for aspect, check in task.checks()
    ]
    return _hash(
        {
            "prompt": task.prompt,
            "tools": task.tools,
            "workspace": task.workspace and content(task.workspace),
            "files": task.files,
            "prepare": task.prepare,
            "checks": checks,
            "sources": [content(name) for name in _sources(task)],
            "judge": _model(judge) if task.uses_judge else None,
        }
    )


def _sources(task: Task) -> Iterable[str]:
    named = (word.partition("{root}/")[2] for word in task.prepare or [])
    yield from (name for name in named if Path(name).suffix)
    for _, check in task.checks():
        yield from check.sources()


def _model(model: ModelConfig | None) -> Any:
    # The address is left out: a proxy or a port can change while the model stays the same.
    return model and model.model_dump(mode="json", include={"api", "name", "params"})


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
