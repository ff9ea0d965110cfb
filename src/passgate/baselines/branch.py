"""Files on a git branch, read and written without touching the checkout, its index or HEAD."""

import random
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from passgate.errors import GitError, StoreError
from passgate.host.git import Git

HISTORY_LIMIT = 20
"""After every so many commits the branch starts again from one, if it may be forced."""
PUSH_ATTEMPTS = 8

QUIET_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
_QUIET_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags")
_NO_BUILD = "[skip ci]"
"""For services that build every pushed branch. Some look for it only at the start."""
_EMAIL = "passgate@localhost"
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "passgate"), ("EMAIL", _EMAIL))
}

Edits = Mapping[str, bytes | None]
"""New contents by path; None deletes."""


class Branch:
    """On `remote`, or in the repository itself if that has no remote at all."""

    def __init__(self, git: Git, name: str, remote: str) -> None:
        remotes = git.run("remote").split()
        if remotes and remote not in remotes:
            raise StoreError(
                f"there is no git remote {remote!r}; set baseline.remote to {' or '.join(remotes)}"
            )
        self.name = name
        self._git = git
        self._remote = remote if remotes else None
        self._head = f"refs/heads/{name}"
        self._ref = f"refs/remotes/{remote}/{name}" if remotes else self._head
        self.tip = git.commit(self._ref)
        """As last fetched; None if there is no such branch."""

    def fetch(self) -> None:
        try:
            if self._remote is None:
                self.tip = self._git.commit(self._ref)
            elif self._head in self._git.run("ls-remote", self._remote, self._head).split():
                self._git.run(*QUIET_FETCH, self._remote, f"+{self._head}:{self._ref}")
                self.tip = self._git.commit(self._ref)
            else:
                self.tip = None
                # Or the offline check would go on using what was deleted.
                self._git.ask("update-ref", "-d", self._ref)
        except GitError as error:
            raise StoreError(f"the baseline store cannot be reached: {error}") from error

    def paths(self) -> list[str]:
        if self.tip is None:
            return []
        listed = self._git.run("ls-tree", "-r", "-z", "--full-tree", "--name-only", self.tip)
        return [path for path in listed.split("\0") if path]

    def read(self, path: str) -> bytes:
        return self._git.raw("cat-file", "blob", f"{self.tip}:{path}")

    def update(self, edit: Callable[[], Edits], message: str) -> None:
        """Commit what `edit` gives. If another writer gets in first, it is asked again."""
        for attempt in range(PUSH_ATTEMPTS):
            before = self.tip
            tree = self._tree(edit())
            try:
                self.tip = self._publish(tree, message)
            except GitError as error:
                time.sleep(random.uniform(0, 0.2 * (attempt + 1)))
                self.fetch()
                if self.tip == before and attempt:
                    raise StoreError(f"the baseline was not stored: {error}") from error
            else:
                return
        raise StoreError(f"the baseline was not stored: {self.name} kept changing")

    def require_writable(self) -> None:
        """Raises StoreError if the remote takes no push. Branch rules show only in a real one."""
        if self._remote is None:
            return
        git = self._git.with_variables(**_IDENTITY)
        commit = git.run("commit-tree", "--no-gpg-sign", "-m", "A trial push", git.run("mktree"))
        try:
            git.run(*_QUIET_PUSH, "--dry-run", self._remote, f"+{commit}:{self._head}")
        except GitError as error:
            raise StoreError(
                f"the baseline could not be stored, so nothing was run: {error}"
            ) from error

    def is_ours(self) -> bool:
        """Whether passgate has ever committed to it."""
        return bool(self._git.run("rev-list", "-1", f"--author=<{_EMAIL}>", str(self.tip), "--"))

    def command_to_delete(self) -> str:
        """Run from a stale clone or an old log, it spares a branch that has been repaired since."""
        if self._remote is None:
            return shlex.join(["git", "update-ref", "-d", self._head, str(self.tip)])
        lease = f"--force-with-lease={self.name}:{self.tip}"
        return shlex.join(["git", "push", lease, self._remote, "--delete", self.name])

    def _tree(self, edits: Edits) -> str:
        with tempfile.TemporaryDirectory(prefix="passgate-") as folder:
            git = self._git.with_variables(GIT_INDEX_FILE=str(Path(folder, "index")))
            git.run("read-tree", self.tip or "--empty")
            for path, content in edits.items():
                if content is None:
                    git.run("update-index", "--force-remove", "--", path)
                else:
                    blob = git.run("hash-object", "-w", "--stdin", stdin=content)
                    git.run("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
            return git.run("write-tree")

    def _publish(self, tree: str, message: str) -> str:
        git = self._git.with_variables(**_IDENTITY)
        make = ("commit-tree", "--no-gpg-sign", "-m", f"{_NO_BUILD} {message}", tree)
        if self.tip is None:
            return self._move_to(git.run(*make))
        if int(git.run("rev-list", "--count", self.tip)) % HISTORY_LIMIT == 0:
            # Hosts word the refusal of a forced push in many ways. Any other cause recurs below.
            with suppress(GitError):
                return self._move_to(git.run(*make))
        return self._move_to(git.run(*make, "-p", self.tip))

    def _move_to(self, commit: str) -> str:
        if self._remote is None:
            self._git.run("update-ref", self._ref, commit, self.tip or "")
            return commit
        lease = f"--force-with-lease={self._head}:{self.tip or ''}"
        self._git.run(*_QUIET_PUSH, lease, self._remote, f"{commit}:{self._head}")
        # A clone of one branch does not track others by itself.
        self._git.ask("update-ref", self._ref, commit)
        return commit
