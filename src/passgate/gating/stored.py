"""Find and open a project's stored baselines."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from passgate.baselines.branch import Branch
from passgate.baselines.commits import Commits
from passgate.baselines.refs import Refs
from passgate.baselines.store import Details, Store
from passgate.errors import InputError, UsageError
from passgate.gating.aligned import Baseline
from passgate.host.git import Git
from passgate.recordings.bundle import MAGIC, unbundled
from passgate.recordings.file import read_recordings
from passgate.recordings.packed import Packed, damaged
from passgate.records import BaselineEntry, Run, Source
from passgate.storage.runfile import read_run
from passgate.suite.suite import Project


@dataclass(frozen=True)
class Stored:
    store: Store
    entry: BaselineEntry

    def run(self) -> Run:
        return self._parsed(self._details.run or self.store.run(self.entry))

    def results(self) -> Run:
        """What the branch itself has of it, so nothing is fetched."""
        return self._parsed(self.store.run(self.entry))

    def _parsed(self, content: bytes) -> Run:
        try:
            with _as_file(content) as path:
                run = read_run(path, examples=True)
        except InputError as error:
            raise self.store.corrupt(f"in {self._place(error)}") from error
        if len(run.trials) != self.entry.trials:
            raise self.store.corrupt(f"trials are missing from the run of {self.entry.commit[:12]}")
        return run

    def baseline(self) -> Baseline:
        return Baseline(self.run(), cache(self.recordings))

    def recordings(self) -> list[Packed]:
        if (content := self._details.recordings).startswith(MAGIC):
            return unbundled(content)
        try:
            with _as_file(content) as path:
                return read_recordings(path)
        except InputError as error:
            raise damaged(f"a recording ({self._place(error)})") from error

    @cached_property
    def _details(self) -> Details:
        return self.store.details(self.entry)

    def _place(self, error: InputError) -> str:
        return f"the baseline of {self.entry.commit[:12]}, line {error.line or 1}: {error.cause}"


@contextmanager
def _as_file(content: bytes) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="passgate-") as file:
        file.write(content)
        file.flush()
        yield Path(file.name)


def open_store(project: Project, *, fetch: bool = True) -> Store:
    top = project.git.top()
    if top is None:
        raise UsageError(f"baselines are kept on a git branch, and {project.root} is not in git")
    settings = project.config.baseline
    branch = Branch(Git(top, project.environ), settings.branch, settings.remote)
    if fetch:
        branch.fetch()
    return Store(branch, Refs(branch, project.config.name, fetch=fetch), project.config.name)


def commits_of(project: Project, *, fetch: bool) -> Commits:
    remote = project.config.baseline.remote
    reachable = fetch and remote in project.git.run("remote").split()
    return Commits(project.git, remote if reachable else None)


def nearest(
    project: Project, store: Store, base: str | None, *, fetch: bool = True
) -> Stored | None:
    """The baseline of `base` (HEAD by default), or of its nearest ancestor that has one."""
    entries = {entry.commit: entry for entry in store.entries()}
    found = entries and commits_of(project, fetch=fetch).nearest(base or "HEAD", entries)
    return Stored(store, entries[found]) if found else None


def current(project: Project) -> Stored | None:
    """The baseline that HEAD would be compared with, or else the last one stored."""
    store = open_store(project)
    return nearest(project, store, None) or next((Stored(store, e) for e in store.entries()), None)


def require_storable(store: Store, source: Source) -> None:
    if source is not Source.LIVE and any(e.source is Source.LIVE for e in store.entries()):
        raise UsageError(f"a {source} run cannot replace a live baseline")
