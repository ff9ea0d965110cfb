"""What a trial is given of the agent's repository: its files, and a copy of its own code."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.errors import InputError, RunnerError, UsageError
from passgate.grading import CHECKS
from passgate.host.files import INSTALLED, with_place
from passgate.host.installations import installation_of, needed
from passgate.host.links import reached, real
from passgate.suite.agent_files import AgentFiles
from passgate.suite.documents import YamlFile
from passgate.suite.loading import load_suite
from passgate.suite.program_files import needed_files
from passgate.suite.shipping import is_private
from passgate.suite.suite import Project, Suite
from passgate.suite.task_paths import TaskPaths
from passgate.suite.watching import named_paths, watched_paths


def agent_files(project: Project) -> AgentFiles:
    """Found once, and again after a build."""
    key = AgentFiles, project.root in project.built
    if key not in project.memo:
        project.memo[key] = AgentFiles(whole_suite(project))
    found: AgentFiles = project.memo[key]
    return found


@contextmanager
def agent_code(project: Project) -> Iterator[dict[Path, Path]]:
    """For each place in the sandbox, the folder to show there. Raises UsageError."""
    agent = project.config.agent
    try:
        if agent.files or agent.preset:
            agent_files(project)
        chosen = _choose(whole_suite(project)) if project.sandbox else None
    except InputError as error:
        # A mistake in another commit is not one that the user can mend in this one.
        raise (UsageError(error.cause) if project.origin else error) from None
    if not chosen:
        yield {}
        return
    files, shown = chosen
    with TemporaryDirectory(prefix="passgate-code-") as folder:
        try:
            _copy(files, shown, project, Path(folder))
        except OSError as error:
            cause = f"cannot copy the agent's code for the sandbox: {with_place(error)}"
            raise RunnerError(cause) from error
        yield {project.top: Path(folder)} | shown


def whole_suite(project: Project) -> Suite:
    """Loaded anew, as a run may be of a few tasks, or of another commit's."""
    if Suite not in project.memo:
        try:
            project.memo[Suite] = load_suite(project, CHECKS)
        except InputError:
            if not project.origin:
                raise
            # The change may be the one that mends its tasks, and has them in the same places.
            theirs = whole_suite(project.origin.project)
            files = (project.root / os.path.relpath(e, theirs.root) for e in theirs.task_files)
            ours = frozenset(map(real, files))
            project.memo[Suite] = replace(theirs, project=project, task_files=ours)
    suite: Suite = project.memo[Suite]
    return suite


def _choose(suite: Suite) -> tuple[set[Path], dict[Path, Path]]:
    """The files and links to copy, and what is shown as it is, by its place."""
    project, agent, own = suite.project, suite.config.agent, TaskPaths(suite)
    top, named = project.top, named_paths(project)
    shown = _further(project, own)
    words = " ".join(agent.all_words)

    def is_for_tasks(path: Path) -> bool:
        return own.is_secret(path) or bool(own.used(path))

    files: set[Path] = set()
    if not agent.is_builtin and (not agent.preset or "{root}" in words):
        files = {e for e in watched_paths(suite) if not is_for_tasks(e)}
        files = {e for e in files if not any(is_private(p, project) for p in e.parents)}
    for path in named:
        files |= _in_named(path, own, top, shown)
    if agent.servers:
        # A build's output is not tracked, and so not among the watched files.
        files |= needed_files(project, named, is_for_tasks)
    files -= {each for each in files if each.is_dir() and not each.is_symlink()}
    folders = {top, project.root, *(each for path in files for each in path.parents)}
    beside = [each / name for each in folders for name in INSTALLED] if files else []
    program = project.argv(agent.argv)[0] if agent.argv else "sh"
    environ = project.environ
    programs = needed(program, environ.get("PATH", ""), project.private, environ.get("HOME", "/"))
    linked = agent_files(project).linked.values() if agent.files or agent.preset else ()
    for path in (*beside, *linked, *named, *programs, *filter(Path.is_symlink, files)):
        if (packages := installation_of(path, top)) and packages.exists():
            shown[packages] = packages
    # A copy's packages are links to the checkout's.
    for path in [e for e in shown if project.origin and installation_of(e, top) == e]:
        if (theirs := project.in_checkout(path)).exists():
            shown[theirs] = theirs
    files |= {e for e in programs if e.is_file() and not is_for_tasks(e)}
    outside = (real(e) for e in named if os.path.exists(e) and top not in real(e).parents)  # noqa: PTH110
    shown |= {each: each for each in outside if not top.is_relative_to(each)}
    return {each for each in files if top in each.parents}, shown


def _in_named(path: Path, own: TaskPaths, top: Path, shown: Collection[Path]) -> set[Path]:
    """A file that the agent's command names is the agent's, whoever else names it."""
    is_file = os.path.isfile(path)  # noqa: PTH113
    files = reached(
        [path], top, lambda e: bool(installation_of(e, top)) or (not is_file and own.is_aside(e))
    )
    for file in files:
        if (used := own.used(file, path)) and not any(map(file.is_relative_to, shown)):
            raise own.shared(used, "move it, or list it in sandbox.read to show it")
    return files


def _further(project: Project, own: TaskPaths) -> dict[Path, Path]:
    """Those of `sandbox.read`. Another commit's copy gets the checkout's untracked ones."""
    shown = {}
    for index, path in enumerate(project.further_reads):
        source, cause = path, None
        if not os.path.exists(path) and project.origin:  # noqa: PTH110
            theirs = project.in_checkout(path)
            if not any(each.is_relative_to(theirs) for each in project.origin.project.tracked):
                source = theirs
        name = os.path.relpath(path, project.root) if project.top in path.parents else path
        if not os.path.exists(source):  # noqa: PTH110
            cause = f"there is no file or folder {name}; paths start at the config's folder"
        elif own.is_secret(path) or any(e.is_relative_to(real(path)) for e in own.secret):
            cause = f"{name} holds the suite's own files, which the agent must not see"
        if cause:
            raise YamlFile(project.path).mistake(["sandbox", "read", index], cause)
        shown[path] = source
    return shown


def _copy(files: set[Path], shown: dict[Path, Path], project: Project, folder: Path) -> None:
    top = project.top
    (folder / project.root.relative_to(top)).mkdir(parents=True, exist_ok=True)
    # The copy is read-only, so it must hold the places of what is shown inside it.
    done = {each for each in shown if top in each.parents}
    for path in done:
        place = folder / path.relative_to(top)
        place.parent.mkdir(parents=True, exist_ok=True)
        place.mkdir(exist_ok=True) if shown[path].is_dir() else place.touch()
    for path in sorted(files):
        place = folder / path.relative_to(top)
        # Nothing may be written through a link, which leads into the checkout.
        if not done.isdisjoint(path.parents) or os.path.lexists(place):
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() and (real(path) in files or not path.is_file()):
            place.symlink_to(real(path))
            done.add(path)
        elif path.is_file():
            shutil.copy2(path, place)
