"""Files on a git branch, read and written without touching the checkout, its index or HEAD."""

import random
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from passgate.errors import GitError, StoreError
from passgate.host.git import QUIET_FETCH, Git

HISTORY_LIMIT = 20
"""After every so many commits the branch starts again from one, if it may be forced."""
PUSH_ATTEMPTS = 8

QUIET_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags")
NO_BUILD = "[skip ci]"
"""For services that build every pushed branch. Some look for it only at the start."""
_EMAIL = "passgate@localhost"
IDENTITY = {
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
        self.git = git
        self.remote = remote if remotes else None
        self._head = f"refs/heads/{name}"
        self._ref = f"refs/remotes/{remote}/{name}" if remotes else self._head
        self.tip = git.commit(self._ref)
        """As last fetched; None if there is no such branch."""

    def fetch(self) -> None:
        try:
            if self.remote is None:
                self.tip = self.git.commit(self._ref)
            elif self._head in self.git.run("ls-remote", self.remote, self._head).split():
                self.git.run(*QUIET_FETCH, self.remote, f"+{self._head}:{self._ref}")
                self.tip = self.git.commit(self._ref)
            else:
                self.tip = None
                # Or the offline check would go on using what was deleted.
                self.git.ask("update-ref", "-d", self._ref)
        except GitError as error:
            raise StoreError(f"the baseline store cannot be reached: {error}") from error

    def paths(self) -> list[str]:
        if self.tip is None:
            return []
        listed = self.git.run("ls-tree", "-r", "-z", "--full-tree", "--name-only", self.tip)
        return [path for path in listed.split("\0") if path]

    def read(self, path: str) -> bytes:
        return self.git.raw("cat-file", "blob", f"{self.tip}:{path}")

    def update(self, edit: Callable[[], Edits], message: str, *, anew: bool = False) -> None:
        """Commit what `edit` gives. If another writer gets in first, it is asked again.

        `anew` drops the branch's history, if it may be forced.
        """

        def push() -> None:
            self.tip = self._publish(self._tree(edit()), message, anew=anew)

        self._until_it_lands(push, "the baseline was not stored")

    def require_writable(self, empty: Edits) -> None:
        """Raises StoreError if the remote takes no push. `empty` is what a new branch holds.

        A branch's rules show only in a real push. So it makes one that changes nothing, and takes
        that back if it may.
        """
        if self.remote is None:
            return
        parents: list[str | None] = []

        def push() -> None:
            parents.append(self.tip)
            git, tree = self.git.with_variables(**IDENTITY), self._tree({} if self.tip else empty)
            make = ("commit-tree", "--no-gpg-sign", "-m", f"{NO_BUILD} Try a push", tree)
            self.tip = self._move_to(git.run(*make, *(["-p", self.tip] if self.tip else [])))

        otherwise = "the baseline could not be stored, so nothing was run"
        self._until_it_lands(push, otherwise)
        try:
            self.tip = self._move_to(parents[-1])
        except GitError:
            if parents[-1] is None:
                # It has rules, and one may let it be created but not updated.
                self._until_it_lands(push, otherwise)

    def is_ours(self) -> bool:
        """Whether passgate has ever committed to it."""
        return bool(self.git.run("rev-list", "-1", f"--author=<{_EMAIL}>", str(self.tip), "--"))

    def command_to_delete(self) -> str:
        """Run from a stale clone or an old log, it spares a branch that has been repaired since."""
        if self.remote is None:
            return shlex.join(["git", "update-ref", "-d", self._head, str(self.tip)])
        lease = f"--force-with-lease={self.name}:{self.tip}"
        return shlex.join(["git", "push", lease, self.remote, "--delete", self.name])

    def _until_it_lands(self, push: Callable[[], None], otherwise: str) -> None:
        """Two refreshes can run at once, and the one that loses the race is stored too."""
        for attempt in range(PUSH_ATTEMPTS):
            before = self.tip
            try:
                return push()
            except GitError as error:
                time.sleep(random.uniform(0, 0.2 * (attempt + 1)))
                self.fetch()
                # Another writer's trial push comes and goes.
                if self.tip == before and attempt and "stale info" not in str(error):
                    raise StoreError(f"{otherwise}: {error}") from error
        raise StoreError(f"{otherwise}: {self.name} kept changing")

    def _tree(self, edits: Edits) -> str:
        with tempfile.TemporaryDirectory(prefix="passgate-") as folder:
            git = self.git.with_variables(GIT_INDEX_FILE=str(Path(folder, "index")))
            git.run("read-tree", self.tip or "--empty")
            for path, content in edits.items():
                if content is None:
                    git.run("update-index", "--force-remove", "--", path)
                else:
                    blob = git.run("hash-object", "-w", "--stdin", stdin=content)
                    git.run("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
            return git.run("write-tree")

    def _publish(self, tree: str, message: str, *, anew: bool) -> str | None:
        git = self.git.with_variables(**IDENTITY)
        make = ("commit-tree", "--no-gpg-sign", "-m", f"{NO_BUILD} {message}", tree)
        if self.tip is None:
            return self._move_to(git.run(*make))
        if anew or int(git.run("rev-list", "--count", self.tip)) >= HISTORY_LIMIT:
            # Hosts word the refusal of a forced push in many ways. Any other cause recurs below.
            with suppress(GitError):
                return self._move_to(git.run(*make))
        return self._move_to(git.run(*make, "-p", self.tip))

    def _move_to(self, commit: str | None) -> str | None:
        """None deletes the branch."""
        update = ("update-ref", self._ref, commit) if commit else ("update-ref", "-d", self._ref)
        if self.remote is None:
            self.git.run(*update, self.tip or "")
            return commit
        lease = f"--force-with-lease={self._head}:{self.tip or ''}"
        self.git.run(*QUIET_PUSH, lease, self.remote, f"{commit or ''}:{self._head}")
        # A clone of one branch does not track others by itself.
        self.git.ask(*update)
        return commit
