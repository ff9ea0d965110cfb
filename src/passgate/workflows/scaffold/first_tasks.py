"""What the first task file holds: the tests that are there already, or tasks about the agent."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from passgate.agents.program import filled
from passgate.errors import InputError
from passgate.grading import CHECKS
from passgate.host.json_text import map_text
from passgate.suite.agent_files import AgentFiles
from passgate.suite.foreign import FORMATS
from passgate.suite.loading import foreign_tasks
from passgate.suite.skills import Skill, tested_skill
from passgate.suite.suite import Project, Suite

MOST_SKILLS = 20
_LONGEST_NEED = 400


@dataclass
class FirstTasks:
    tests: dict[str, str] = field(default_factory=dict)
    """Files that `from` reads, each with its `prefix`."""
    refused: dict[str, str] = field(default_factory=dict)
    """Those that it does not, with the cause."""
    needs_judge: bool = False
    skills: list[dict[str, Any]] = field(default_factory=list)
    """Those that have no tests."""
    servers: dict[str, str] = field(default_factory=dict)
    """For each, a glob of its tools."""


def first_tasks(project: Project, files: Sequence[Path]) -> FirstTasks:
    agent, found = project.config.agent, FirstTasks()
    skills = AgentFiles(Suite(project, {}, frozenset())).skills if agent.known else {}
    ids = set[str]()
    for file in _test_files(project, files, skills):
        name = os.path.relpath(file, project.root)
        try:
            tasks = foreign_tasks(file, project, CHECKS)
        except InputError as error:
            found.refused[name] = " ".join(error.cause.split())
            continue
        found.tests[name] = "" if ids.isdisjoint(tasks) else f"{len(found.tests) + 1}/"
        found.needs_judge |= any(each.uses_judge for each in tasks.values())
        ids.update(tasks)
    folders = {tested_skill(project.root / name) for name in found.tests if "promptfoo" not in name}
    tested = {e.partition("/")[0] for e in ids} | {skills[e].name for e in skills.keys() & folders}
    named = {e.name: e for e in skills.values() if e.description and e.name not in tested}
    found.skills = [_about(each, project) for each in list(named.values())[:MOST_SKILLS]]
    if agent.known and agent.known.servers and not found.tests:
        tools = agent.known.servers.tools
        found.servers = {name: filled(tools, {"name": name}) for name in agent.servers or ()}
    return found


def _test_files(
    project: Project, files: Sequence[Path], skills: Collection[Path]
) -> Iterator[Path]:
    """Those of a skill count only if the agent has it."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
    for file in files:
        name = str(file.relative_to(project.top))
        found = next((e for e in FORMATS if glob.globmatch(name, e.usual_names, flags=flags)), None)
        if found and (not found.is_of_skill or (skills and tested_skill(file) in (*skills, None))):
            yield file


def _about(skill: Skill, project: Project) -> dict[str, Any]:
    known = project.config.agent.known
    assert known
    values = {
        "name": skill.name,
        "own_name": skill.own_name,
        "folder": f"{known.skills}/{skill.name}",
    }
    need = skill.description
    need = need if len(need) <= _LONGEST_NEED else f"{need[:_LONGEST_NEED]}..."
    prompt = f"My job fits this description. Get started, and ask me for what you lack.\n{need}"
    load = map_text(known.loads_skill, lambda text: filled(text, values))
    return {"name": skill.name, "prompt": json.dumps(prompt, ensure_ascii=False), "load": load}
