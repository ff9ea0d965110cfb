"""What the sandbox shows to a task's own command, which is its `prepare` or a check."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate.host.installations import is_installation
from passgate.host.links import children, reached, real
from passgate.host.rooms import Needs
from passgate.suite.root_paths import root_paths
from passgate.suite.suite import Project


def needs_of(project: Project, command: Sequence[str]) -> Needs:
    """The project's files that it names.

    If nobody asked for a sandbox, a script also finds its helpers and data, as it does offline.
    """
    key, root, top = (Needs, *command), project.root, project.top
    if key not in project.memo:
        named = [each for each in root_paths(command, root) if not top.is_relative_to(each)]
        links = filter(Path.is_symlink, reached(named, top, is_installation))
        read = [*named, *(each for each in map(real, links) if not root.is_relative_to(each))]
        outputs = list(filter(project.may_be_output, named))
        if named and not project.config.sandbox:
            read += _checkout(project, outputs)
        project.memo[key] = Needs(read=read, outputs=outputs)
    needs: Needs = project.memo[key]
    return needs


def _checkout(project: Project, outputs: Sequence[Path]) -> Iterator[Path]:
    """In parts, as what is shown is read-only, and the folders of `outputs` must not be."""
    above = (each for path in (project.root / project.path.name, *outputs) for each in path.parents)
    opened = {each for each in above if each.is_relative_to(project.top)}
    tracked = project.tracked if project.in_git else {}
    for path in (child for folder in opened for child in children(folder)):
        is_known = path in tracked or path in project.tracked_folders
        is_private = path.name.startswith(".") and not (is_known or is_installation(path))
        if not (path in opened or is_private):
            yield path
