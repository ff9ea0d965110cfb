"""Open a suite, and describe a run of it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from passgate.agents.environment import withheld_variables
from passgate.errors import UsageError
from passgate.grading import CHECKS
from passgate.records import ModelInfo, Plan, RunHeader, Source
from passgate.suite.agent_config import AgentConfig
from passgate.suite.config import Config
from passgate.suite.endpoints import address_digest, model_choice
from passgate.suite.fingerprints import (
    contents,
    fingerprints,
    import_fingerprints,
    setup_fingerprints,
    task_fingerprints,
)
from passgate.suite.loading import DEFAULT_CONFIG, load_project, load_suite, named
from passgate.suite.programs import agent_version
from passgate.suite.suite import Project, Selection, Suite


def open_suite(
    config: Path,
    environ: Mapping[str, str],
    *,
    variant: str | None = None,
    selection: Selection | None = None,
) -> Suite:
    project = load_project(config, environ, variant)
    suite = load_suite(project, CHECKS)
    return suite.select(selection) if selection else suite


def open_settings(config: Path, environ: Mapping[str, str]) -> Project:
    """For work on results, which needs no config: without one, the defaults hold."""
    if config == DEFAULT_CONFIG and not config.exists():
        return Project(config, Path.cwd(), named(Config(agent=AgentConfig()), environ), environ)
    return load_project(config, environ)


def runnable(suite: Suite, source: Source) -> Suite:
    """The part of the suite that can be run from `source`."""
    if source is Source.LIVE:
        return suite
    if not suite.project.has_model:
        raise UsageError(
            "an agent without a `model`, or a service without `start`, cannot be scripted, and is "
            "never run offline; pass --live to run it"
        )
    scripted = {task.id: task for task in suite.tasks.values() if task.script}
    if not scripted:
        raise UsageError("no task selected has a script; pass --live to run the agent")
    return replace(suite, tasks=scripted)


def header_for(suite: Suite, source: Source, plan: Plan) -> RunHeader:
    project = suite.project
    model = suite.config.model if source is Source.LIVE and project.has_model else None
    in_effect = model_choice(model)
    content = contents(suite)
    setups, imports = setup_fingerprints(suite, content), import_fingerprints(suite)
    return RunHeader(
        source=source,
        suite=suite.config.name,
        commit=suite.project.git.commit(),
        created=datetime.now(UTC).replace(microsecond=0),
        fingerprints=fingerprints(suite, content),
        model=ModelInfo(name=model.name, api=model.api) if model and model.name else None,
        address=address_digest(model),
        configured=dict(project.configured),
        overridden=[
            key for key, value in project.configured.items() if in_effect.get(key, value) != value
        ],
        withheld=withheld_variables(project),
        agent_version=agent_version(project),
        variant=suite.project.variant,
        left_out=task_fingerprints(replace(suite, tasks=suite.left_out), content),
        constrained=any(task.constraints for task in suite.tasks.values()),
        plan=plan,
        tasks={
            t: info.model_copy(update={"setup": setups[t], "imports": imports.get(t)})
            for t, info in suite.infos().items()
        },
        settings=suite.project.as_written.settings(),
        masks=[re.escape(str(project.root)) + r"(?![\w-])", *suite.config.masks],
    )
