"""What a repository holds for a coding agent: its instructions, skills and MCP servers."""

import os
from collections.abc import Mapping
from pathlib import Path

from passgate.host.git import Git
from passgate.host.links import real
from passgate.running.agent_code import agent_files
from passgate.suite.loading import load_project
from passgate.suite.presets import Preset

_LISTED = 12


def git_around(root: Path, environ: Mapping[str, str]) -> Git:
    """`root` need not exist yet."""
    return Git(next(each for each in (root, *root.parents) if each.is_dir()), environ)


def files_to_name(known: Preset, root: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """As the value of `agent.files` in a config in `root`: only what no run would find."""
    top = git_around(root, environ).top() or root
    skills = top / "skills"
    if not (known.skills and any(skills.glob("*/SKILL.md"))):
        return {}
    is_found = real(skills) in (real(top / known.skills), root)
    return {} if is_found else {known.skills: os.path.relpath(skills, root)}


def laid_in(config: Path, environ: Mapping[str, str]) -> list[str]:
    """The names of the first few files that each trial is given."""
    project = load_project(config, environ)
    sources = sorted(agent_files(project).sources, key=lambda each: (len(each.parts), each))
    names = [os.path.relpath(each, project.top) for each in sources]
    return names if len(names) <= _LISTED else [*names[:_LISTED], f"{len(names) - _LISTED} more"]
