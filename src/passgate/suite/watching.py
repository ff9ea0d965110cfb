"""Which files define the agent."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from passgate.host.files import digest, walk
from passgate.host.git import Git
from passgate.host.installations import installation_of, is_installation
from passgate.host.links import plain, reached, real
from passgate.suite.agent_files import AgentFiles
from passgate.suite.root_paths import ROOT, root_paths
from passgate.suite.suite import Project, Suite
from passgate.suite.task_paths import TaskPaths


def watched_files(suite: Suite) -> dict[str, str]:
    """Their digests by name, relative to the config file's folder. The config is not among them.

    A submodule counts as one file.
    """
    project = suite.project
    return {
        os.path.relpath(path, suite.root): (
            _submodule_digest(project.git.inside(path), pin)
            if (pin := project.in_git and project.tracked.get(path))
            else digest(path)
        )
        for path in sorted(_own_paths(suite) - {real(project.path)})
    }


def watched_paths(suite: Suite) -> set[Path]:
    """With the files in submodules."""
    paths, top = _own_paths(suite), suite.project.top
    submodules = [each for each in paths if suite.project.tracked.get(each)]
    return paths | reached(submodules, top, is_installation)


def named_paths(project: Project) -> list[Path]:
    """The files and folders that the agent's command and variables name."""
    named = root_paths(project.config.agent.all_words, project.root)
    return [each for each in named if each != project.root]


def _is_shown(suite: Suite) -> bool:
    """Whether a sandbox may show it its files. No flag may bear on this, as fingerprints do."""
    return bool(suite.config.agent.preset or suite.config.sandbox)


def _own_paths(suite: Suite) -> set[Path]:
    project, files = suite.project, AgentFiles(suite)
    paths: Iterable[Path] = ()
    if project.in_git:
        paths = project.tracked
    elif suite.config.agent.watch is not None:
        paths = [path for _, path in walk(suite.root)]
    named = _named_files(suite, files)
    found = named.union(filter(_filter(suite, project.top, files, named), paths))
    # A sandbox must show what the links lead to, which makes that the agent's too.
    links = list(filter(Path.is_symlink, found)) if _is_shown(suite) else []
    return found | _as_committed(suite, _files_in(suite, links))


def watch_filter(suite: Suite, top: Path) -> Callable[[Path], bool]:
    """A test for absolute paths in the checkout at `top`, whether they still exist or not."""
    files = AgentFiles(suite)
    named = _own_paths(suite) if _is_shown(suite) else _named_files(suite, files)
    # A template is the agent's even where it shares a file with tests.
    templates = {name for task in suite.loaded if task.wording for name in task.wording.files}
    return _filter(suite, top, files, named | {plain(suite.root / name) for name in templates})


def docs_filter(suite: Suite, top: Path) -> Callable[[Path], bool]:
    """For the files that are watched too, where no recording can show that the agent reads them."""
    is_default = suite.config.agent.watch is None
    return lambda path: (
        is_default and path.is_relative_to(top / "docs") and path not in suite.task_files
    )


def is_readme(path: Path, top: Path) -> bool:
    return path.parent == top and path.name.upper().startswith("README")


def _filter(suite: Suite, top: Path, files: AgentFiles, named: set[Path]) -> Callable[[Path], bool]:
    patterns = suite.config.agent.watch
    always = {real(suite.project.path), *named}
    folders = {e for each in _named_wholly(suite) for e in (each, real(each)) if top in e.parents}

    def is_named(path: Path) -> bool:
        in_folder = bool(folders) and not folders.isdisjoint([path, *path.parents])
        return path in always or files.covers(path) or (in_folder and path not in suite.task_files)

    if patterns is not None:
        whole = _matcher(suite.root, [each + tail for each in patterns for tail in ("", "/**")])
        on_the_way = _matcher(suite.root, [part for each in patterns for part in _leading(each)])
        # The only folders that git lists are submodules, and a pattern may lead into one.
        return lambda path: (
            is_named(path)
            or whole(str(path))
            or (on_the_way(str(path)) and path.is_dir() and not path.is_symlink())
        )

    def by_default(path: Path) -> bool:
        is_aside = path.relative_to(top).parts[0] in {"docs", ".github"}
        return not (is_readme(path, top) or is_aside or path in suite.task_files) or is_named(path)

    return by_default


def _matcher(root: Path, patterns: list[str]) -> Callable[[str], bool]:
    from wcmatch import glob

    anchored = [
        ("!" if pattern.startswith("!") else "")
        + os.path.normpath(f"{glob.escape(str(root))}/{pattern.removeprefix('!')}")
        for pattern in patterns
    ]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.NEGATE
    return glob.compile(anchored, flags=flags, limit=0).match


def _leading(pattern: str) -> list[str]:
    """Patterns for the folders above what `pattern` matches, or for all that it excludes."""
    if pattern.startswith("!"):
        return [pattern, f"{pattern}/**"]
    return [str(folder) for folder in PurePosixPath(os.path.normpath(pattern)).parents]


def _submodule_digest(git: Git, pin: str) -> str:
    """The same whether it is checked out or not, as long as the checkout is what is pinned."""
    edits = b""
    if (git.folder / ".git").exists():
        options = ("--patch", "--full-index", "--submodule=diff", "--ignore-submodules=untracked")
        head = git.run("rev-parse", "HEAD")
        edits = (b"" if head == pin else head.encode()) + git.raw("diff-index", *options, "HEAD")
    return f"submodule:{pin}:{hashlib.sha256(edits).hexdigest()}"


def _named_files(suite: Suite, files: AgentFiles) -> set[Path]:
    agent = suite.config.agent
    names = agent.python_files
    # Only a path that ends its word counts here, as stored fingerprints were made that way.
    names += [word.partition(ROOT)[2] for word in agent.argv if ROOT in word]
    names += [word.removeprefix(ROOT) for word in agent.start or [] if Path(word).suffix]
    paths = {plain(suite.root / name) for name in names} | set(map(real, files.sources))
    found = set(filter(os.path.isfile, paths))
    # Another agent may write to an untracked file that `set` names, such as its database.
    if _is_shown(suite):
        found |= _files_in(suite, _named_wholly(suite))
    return _as_committed(suite, found)


def _named_wholly(suite: Suite) -> list[Path]:
    """The paths of which every file is the agent's, even under docs/ or outside `watch`."""
    agent = suite.config.agent
    if _is_shown(suite):
        return named_paths(suite.project)
    return [each for each in root_paths(agent.set.values(), suite.root) if each != suite.root]


def _files_in(suite: Suite, paths: list[Path]) -> set[Path]:
    if not paths:
        return set()
    own, top = TaskPaths(suite), suite.project.top
    return reached(paths, top, lambda e: bool(installation_of(e, top)) or own.is_aside(e))


def _as_committed(suite: Suite, paths: set[Path]) -> set[Path]:
    """What a build writes is there in one checkout, and not yet in the next."""
    if not suite.config.agent.build:
        return paths
    return paths & suite.project.tracked.keys() if suite.project.in_git else set()
