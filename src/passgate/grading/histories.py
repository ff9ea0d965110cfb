"""Find a repository in a workspace that gives away what the workspace's files do not."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.errors import GitError
from passgate.grading.attacks import Suspicion
from passgate.grading.leaks import SHORTEST_TEST
from passgate.host.files import walk
from passgate.host.git import Git
from passgate.host.installations import is_installation
from passgate.host.links import real
from passgate.records import Hole
from passgate.suite.suite import Suite

_ADVICE = "write workspace: {commit: ID}, which gives a commit's files and no history"


class Histories:
    """Raises GitError if the checkout cannot be read."""

    def __init__(self, suite: Suite) -> None:
        self._suite, self._project = suite, suite.project
        self._git = Git(suite.project.top, suite.project.environ)

    def leak_in(self, workspace: Path, fixture: Mapping[str, Path]) -> Suspicion | None:
        for path in _repositories(workspace):
            if found := self._read_from(path, fixture, set()):
                message = f"{path.relative_to(workspace)} in the workspace {found}"
                return Suspicion(Hole.VISIBLE_HISTORY, message, _ADVICE)
        return None

    def _read_from(self, path: Path, fixture: Mapping[str, Path], seen: set[Path]) -> str | None:
        if real(path) in seen:
            return None
        seen.add(real(path))
        outside = self._git.inside(path.parent)
        if path.suffix == ".bundle":
            with TemporaryDirectory(prefix="passgate-") as folder, suppress(GitError):
                outside.run("clone", "--quiet", "--mirror", str(path), folder)
                return self._read_from(Path(folder), fixture, seen)
            return None
        git = outside.with_variables(GIT_DIR=str(path))
        try:
            # This lists what no ref leads to any more, and what is borrowed from elsewhere.
            listed = git.run("cat-file", "--batch-all-objects", "--unordered", "--batch-check")
        except GitError:
            return None  # Then the agent cannot read it either.
        sizes = {each: int(size) for each, _, size in map(str.split, listed.splitlines())}
        if name := self._held(sizes, fixture):
            return f"holds {name} in its history"
        if later := self._commits.intersection(sizes) - set(_lines(git, "rev-list", "HEAD", "--")):
            return f"holds {min(later)[:8]}, a commit of your repository that its HEAD lacks"
        for url in _remotes(git):
            place = path.parent / url.removeprefix("file://")
            inner = place / ".git" if os.path.lexists(place / ".git") else place
            if url in self._remotes or (inner.exists() and self._read_from(inner, fixture, seen)):
                return "has a remote from which the suite's files or later commits can be fetched"
        return None

    def _held(self, sizes: Mapping[str, int], fixture: Mapping[str, Path]) -> str | None:
        held = {e: path for e, path in self._blobs.items() if sizes.get(e, 0) >= SHORTEST_TEST}
        # A hidden test may be a copy of a visible one. If that is a leak, it has its own name.
        wanted = {sizes[each] for each in held}
        alike = [e for e in fixture.values() if e.is_file() and e.stat().st_size in wanted]
        visible = set(self._ids(alike))
        paths = [p for e, p in held.items() if e not in visible or p in self._suite.task_files]
        return os.path.relpath(min(paths), self._project.root) if paths else None

    @cached_property
    def _blobs(self) -> dict[str, Path]:
        """The task files and the hidden tests, as they are and as they have been."""
        project, top = self._project, self._project.top
        hidden = {real(project.root / name) for task in self._suite.loaded for name in task.hidden}
        tests = (path for folder in hidden for _, path in walk(folder) if path.is_file())
        files = [*self._suite.task_files, *tests]
        found = dict(zip(self._ids(files), files, strict=True))
        names = [str(each.relative_to(top)) for each in files if top in each.parents]
        if names and self._commits:
            options = ("--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--root")
            asked = os.fsencode("\n".join(["--", *names]))
            log = self._git.run(
                "--literal-pathspecs", "log", *options, "--all", "--stdin", stdin=asked
            ).split("\0")
            found |= {
                e.split()[3]: top / name for e, name in zip(log[:-1:2], log[1::2], strict=True)
            }
        return found

    def _ids(self, files: Collection[Path]) -> list[str]:
        asked = b"".join(os.fsencode(each) + b"\n" for each in files)
        return self._git.run("hash-object", "--no-filters", "--stdin-paths", stdin=asked).split()

    @cached_property
    def _commits(self) -> set[str]:
        return set(_lines(self._git, "rev-list", "--all"))

    @cached_property
    def _remotes(self) -> list[str]:
        return _remotes(self._git)


def _repositories(workspace: Path) -> Iterator[Path]:
    """A `.git` may be a file or a link, and a bare repository may have any name."""
    for each, folders, files in os.walk(workspace):
        folder = Path(each)
        folders[:] = sorted(name for name in folders if not is_installation(folder / name))
        if "HEAD" in files and "objects" in folders:
            yield folder
        yield from (folder / name for name in files if name == ".git" or name.endswith(".bundle"))
        for link in filter(Path.is_symlink, map(folder.joinpath, folders)):
            yield from (e for e in (link, link / ".git") if (e / "HEAD").exists() or e.is_file())


def _remotes(git: Git) -> list[str]:
    lines = _lines(git, "config", "--get-regexp", r"^remote\..*\.url$")
    return [line.partition(" ")[2] for line in lines]


def _lines(git: Git, *arguments: str) -> list[str]:
    try:
        return git.run(*arguments).splitlines()
    except GitError:
        return []
