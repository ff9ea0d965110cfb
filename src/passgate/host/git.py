"""Run git."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from passgate.errors import GitError

TIMEOUT_SECONDS = 600
_OUTSIDE = "not a git repository (or any"
_OF_ONE_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""git sets these for a hook."""


@dataclass(frozen=True)
class Git:
    """git, run in one folder with one environment."""

    folder: Path
    environ: Mapping[str, str]

    def with_variables(self, **variables: str) -> Self:
        return replace(self, environ={**self.environ, **variables})

    def inside(self, folder: Path) -> Self:
        """For another repository, such as a submodule."""
        kept = {name: self.environ[name] for name in self.environ.keys() - _OF_ONE_CHECKOUT}
        return replace(self, folder=folder, environ=kept)

    def raw(self, *arguments: str, stdin: bytes = b"", none_found: int = 0) -> bytes:
        """`none_found` is the exit code with which the command says so."""
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env={**self.environ, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
                input=stdin,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"cannot run git {arguments[0]}: {error}") from error
        if done.returncode not in (0, none_found):
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise GitError(f"git {arguments[0]} failed: {said}")
        return done.stdout

    def run(self, *arguments: str, stdin: bytes = b"", none_found: int = 0) -> str:
        output = self.raw(*arguments, stdin=stdin, none_found=none_found)
        return output.decode(errors="surrogateescape").rstrip("\n")

    def ask(self, *arguments: str) -> str | None:
        """The output, or None for a question that git answers by failing, as all do outside git.

        Raises GitError if git will not work in this checkout at all, which is no answer.
        """
        try:
            return self.run(*arguments)
        except GitError:
            self._require_working()
            return None

    def commit(self, revision: str = "HEAD") -> str | None:
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def branch(self) -> str | None:
        """The one that is checked out."""
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def default_branch(self, remote: str) -> str | None:
        """The remote's, as far as this clone knows it, or else one with a usual name."""
        theirs = f"refs/remotes/{remote}/"
        if head := self.ask("symbolic-ref", "--quiet", f"{theirs}HEAD"):
            return head.removeprefix(theirs)
        usual = (
            name
            for name in ("main", "master")
            if self.commit(f"refs/heads/{name}") or self.commit(theirs + name)
        )
        return next(usual, None)

    def top(self) -> Path | None:
        """The root of the checkout; None outside git."""
        top = self.ask("rev-parse", "--show-toplevel")
        return Path(top) if top else None

    def _require_working(self) -> None:
        folder = self.folder.resolve()
        if not (
            folder.is_dir() and any((up / ".git").exists() for up in (folder, *folder.parents))
        ):
            return
        try:
            self.run("rev-parse", "--git-dir")
        except GitError as error:
            if _OUTSIDE not in str(error):
                raise GitError(f"git does not work in {folder}: {error}") from error
