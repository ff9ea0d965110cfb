"""A baseline is stored as a commit's, so what it measures must be committed.

The action does not ask. What a job's earlier steps write, they write for pull requests too.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from passgate.errors import UsageError
from passgate.grading.quoting import listing
from passgate.host.files import LITTER
from passgate.host.links import real
from passgate.suite.suite import Project, Suite
from passgate.suite.task_paths import TaskPaths
from passgate.suite.watching import watch_filter, watched_paths


def require_committed(suite: Suite) -> None:
    """Raises UsageError if the config, the tasks or the agent's files are not as HEAD has them."""
    _refuse(suite.project, uncommitted_files(suite))


def uncommitted_files(suite: Suite) -> list[Path]:
    """Those of them that are edited, or that git neither tracks nor ignores."""
    project = suite.project
    edited, untracked = _status(project)
    if not (edited or untracked):
        return []
    own, is_watched = TaskPaths(suite), watch_filter(suite, project.top)
    named = watched_paths(suite)
    # A new prompt or module lies among others of its kind. Reports land in the root.
    kinds = {(each.parent, each.suffix) for each in named if each.suffix}
    read = own.documents.union(*own.folders.values())

    def is_measured(new: Path) -> bool:
        if new in named or not read.isdisjoint([new, *new.parents]):
            return True
        if own.used(new) and not project.may_be_output(new):
            return True
        is_report = new.parent == suite.root and project.may_be_output(new)
        return (new.parent, new.suffix) in kinds and is_watched(new) and not is_report

    changed = (e for e in edited if is_watched(e) or own.is_secret(e) or own.used(e))
    return [*changed, *filter(is_measured, untracked)]


def require_unedited(project: Project, results: Sequence[Path]) -> None:
    """For finished results, of which it is not known what files they depend on."""
    given = set(map(real, results))
    _refuse(project, (e for e in _status(project)[0] if given.isdisjoint([e, *e.parents])))


def untracked_files(project: Project) -> list[Path]:
    return _status(project)[1]


def _status(project: Project) -> tuple[list[Path], list[Path]]:
    """The tracked files that differ from HEAD, and those that git neither tracks nor ignores."""
    if not project.git.commit():
        return [], []
    options = ("--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=untracked")
    found: tuple[list[Path], list[Path]] = ([], [])
    for entry in project.git.run("--no-optional-locks", "status", *options).split("\0"):
        if entry and LITTER.isdisjoint(entry[3:].split("/")):
            found[entry.startswith("??")].append(project.top / entry[3:])
    return found


def _refuse(project: Project, paths: Iterable[Path]) -> None:
    if names := sorted(os.path.relpath(each, project.root) for each in paths):
        raise UsageError(
            f"a baseline belongs to a commit, and these files have changes that are not committed: "
            f"{listing(names)}. Commit them, have git ignore them, or run `git stash -u`; "
            "`passgate gate --live` measures them as they are"
        )
