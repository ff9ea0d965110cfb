"""Tell what a repository gives to its users from what only lies in a checkout of it."""

from pathlib import Path

from passgate.host.links import real
from passgate.suite.skills import SKILL
from passgate.suite.suite import Project

_PARTS = (
    *(SKILL, "references", "scripts", "assets"),
    *(".claude-plugin", ".mcp.json", "skills", "hooks", "commands", "agents"),
)
"""Of a skill or a plugin. They count even before git tracks them."""


def is_private(path: Path, project: Project) -> bool:
    """Whether it holds keys, or what skill-creator keeps of a skill's tests and their results."""
    if path.name.startswith(".env"):
        return not (project.in_git and path in project.tracked)
    if (name := path.name.removesuffix("-workspace")) != path.name and name:
        return (path.with_name(name) / SKILL).is_file() and not (path / SKILL).exists()
    return path.name == "evals" and (path.parent / SKILL).is_file()


def is_local(path: Path, project: Project) -> bool:
    """Beside the config and above it lie the results of runs, so there git must track it."""
    is_beside = project.root.is_relative_to(real(path.parent))
    if is_beside and path.name.startswith((".github", ".passgate")):
        return True
    if not project.in_git or path in project.tracked or path in project.tracked_folders:
        return False
    if project.config.agent.build and path.name[0] != "." and (path.is_dir() or not is_beside):
        return False
    return project.ignores(path) or (is_beside and path.name not in _PARTS)
