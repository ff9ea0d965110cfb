"""Sets of files under refs of their own, which no clone gets and a job fetches one at a time."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from uuid import uuid4

from passgate.baselines.branch import IDENTITY, NO_BUILD, QUIET_PUSH, Branch
from passgate.errors import GitError, StoreError
from passgate.host.git import QUIET_FETCH

_TRIES = 3
REFUSED, _ABSENT = "[remote rejected]", "couldn't find remote ref"
"""git's own words, whatever the host says."""
_UNDATED = {f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")}
"""So that the same files are always the same commit."""


class Refs:
    """Those of one suite, where `branch` is kept. Without `fetch`, only this clone's are read."""

    def __init__(self, branch: Branch, suite: str, *, fetch: bool = True) -> None:
        self._git = branch.git.with_variables(**IDENTITY, **_UNDATED)
        self._remote = branch.remote
        self._fetch = fetch
        plain = (re.sub(r"[^\w-]", "_", each) for each in (branch.name, suite))
        self._folder = "/".join(["refs/passgate", *plain])

    @cached_property
    def are_accepted(self) -> bool:
        """Whether the remote takes such a ref, and gives it out again."""
        # A host can also refuse a push for a moment, and much would be lost by believing that.
        return self._remote is None or any(self._tried(self._remote) for _ in range(_TRIES))

    def _tried(self, remote: str) -> bool:
        ref = f"{self._folder}/trial-{uuid4().hex[:8]}"
        try:
            self._git.run(*QUIET_PUSH, remote, f"{self._commit({})}:{ref}")
            is_listed = bool(self._git.run("ls-remote", remote, ref))
        except GitError as error:
            if REFUSED in str(error):
                return False
            raise StoreError(f"the baseline store cannot be reached: {error}") from error
        self._git.ask(*QUIET_PUSH, remote, f":{ref}")
        return is_listed

    def write(self, label: str, files: Mapping[str, bytes]) -> str:
        """It gives their name, which no other set of files has."""
        commit = self._commit(files)
        ref = self._ref(name := f"{label}-{commit[:12]}")
        try:
            if self._remote:
                self._git.run(*QUIET_PUSH, self._remote, f"{commit}:{ref}")
            self._git.run("update-ref", ref, commit)
        except GitError as error:
            raise StoreError(f"the baseline was not stored: {error}") from error
        return name

    def read(self, name: str) -> dict[str, bytes]:
        """Nothing, if they are lost or have not been fetched."""
        ref = self._ref(name)
        try:
            if not self._git.commit(ref):
                if not (self._remote and self._fetch):
                    return {}
                self._git.run(*QUIET_FETCH, self._remote, f"+{ref}:{ref}")
            names = self._git.run("ls-tree", "--full-tree", "--name-only", ref).split()
            return {each: self._git.raw("cat-file", "blob", f"{ref}:{each}") for each in names}
        except GitError as error:
            if _ABSENT in str(error):
                return {}
            raise StoreError(f"the baseline's recordings cannot be fetched: {error}") from error

    def is_stored(self, name: str) -> bool:
        """This clone may have a copy of one that the remote has lost."""
        return not self._remote or self._git.ask("ls-remote", self._remote, self._ref(name)) != ""

    def delete(self, names: Collection[str]) -> None:
        """One that stays only takes up room, so a refusal is let be."""
        refs = list(map(self._ref, names))
        with suppress(GitError):
            if refs and self._remote:
                self._git.run(*QUIET_PUSH, self._remote, *(f":{ref}" for ref in refs))
        self._forget(refs)

    def keep_only(self, names: Collection[str]) -> None:
        """Of the copies that this clone has fetched."""
        if self._remote:
            have = self._git.run("for-each-ref", "--format=%(refname)", self._folder).split()
            self._forget(set(have).difference(map(self._ref, names)))

    def _forget(self, refs: Collection[str]) -> None:
        for ref in refs:
            self._git.ask("update-ref", "-d", ref)

    def _ref(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def _commit(self, files: Mapping[str, bytes]) -> str:
        git = self._git
        blobs = {name: git.run("hash-object", "-w", "--stdin", stdin=files[name]) for name in files}
        listed = "".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items())
        tree = git.run("mktree", stdin=listed.encode())
        return git.run("commit-tree", "--no-gpg-sign", "-m", f"{NO_BUILD} Recordings", tree)
