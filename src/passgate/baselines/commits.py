"""Look back through the project's commits, in a shallow clone too."""

from collections.abc import Collection
from dataclasses import dataclass

from passgate.errors import GitError, UsageError
from passgate.host.git import QUIET_FETCH, Git

_DEPTHS = (50, 1000, 2**31 - 1)


@dataclass(frozen=True)
class Commits:
    git: Git
    remote: str | None
    """Where missing commits are fetched from; None to stay off the network."""

    def resolve(self, revision: str) -> str:
        commit = self.git.commit(revision)
        if commit is None and self.remote and _is_commit_id(revision):
            self._fetch(revision, 1 if self._shallow() else None)
            commit = self.git.commit(revision)
        if commit is None:
            raise UsageError(f"git knows no commit {revision!r}")
        return commit

    def nearest(self, revision: str, among: Collection[str]) -> str | None:
        """`revision` itself or its nearest ancestor that is one of `among`."""
        if revision in among:
            return revision
        commit = self.resolve(revision)
        for depth in _DEPTHS:
            if (found := self._first(commit, among)) or not (self.remote and self._shallow()):
                return found
            self._fetch(commit, depth)
        return self._first(commit, among)

    def _first(self, commit: str, among: Collection[str]) -> str | None:
        ancestors = self.git.run("rev-list", "--date-order", commit, "--").split()
        return next((each for each in ancestors if each in among), None)

    def _shallow(self) -> bool:
        return self.git.run("rev-parse", "--is-shallow-repository") == "true"

    def _fetch(self, commit: str, depth: int | None) -> None:
        assert self.remote
        options = [f"--depth={depth}"] if depth else []
        try:
            self.git.run(*QUIET_FETCH, *options, self.remote, commit)
        except GitError as error:
            raise GitError(f"the history of {commit[:12]} cannot be fetched: {error}") from error


def _is_commit_id(revision: str) -> bool:
    return len(revision) in (40, 64) and set(revision) <= set("0123456789abcdef")
