"""What the sandbox shows to a task's own command, which is its `prepare` or a check."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate.host.installations import is_installation
from passgate.host.links import reached, real
from passgate.host.rooms import Needs
from passgate.suite.imports import Imports
from passgate.suite.root_paths import root_paths
from passgate.suite.suite import Project


def needs_of(project: Project, command: Sequence[str]) -> Needs:
    """The project's files that it names. If nobody asked for a sandbox, also what lies by them."""
    key, root, top = (Needs, *command), project.root, project.top
    if key not in project.memo:
        named = [each for each in root_paths(command, root) if not top.is_relative_to(each)]
        links = filter(Path.is_symlink, reached(named, top, is_installation))
        read = [*named, *(each for each in map(real, links) if not root.is_relative_to(each))]
        outputs = list(filter(project.may_be_output, named))
        if not project.config.sandbox:
            files = [each for each in named if each.is_file() and each not in outputs]
            read += _around(project, files)
        project.memo[key] = Needs(read=read, outputs=outputs)
    needs: Needs = project.memo[key]
    return needs


def _around(project: Project, scripts: Sequence[Path]) -> Iterator[Path]:
    """A script finds its helpers and data by paths that the task does not show."""
    yield from Imports(project).reached(each for each in scripts if each.suffix == ".py")
    for folder in {each.parent for each in scripts}:
        if not project.root.is_relative_to(folder):
            yield folder
        elif project.in_git:
            yield from (each for each in project.tracked if each.parent == folder)
