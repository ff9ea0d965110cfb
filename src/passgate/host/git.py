"""Run git."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from passgate.errors import GitError

TIMEOUT_SECONDS = 600
_OUTSIDE = "not a git repository (or any"


@dataclass(frozen=True)
class Git:
    """git, run in one folder with one environment."""

    folder: Path
    environ: Mapping[str, str]

    def with_variables(self, **variables: str) -> Self:
        return replace(self, environ={**self.environ, **variables})

    def raw(self, *arguments: str, stdin: bytes = b"") -> bytes:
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
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise GitError(f"git {arguments[0]} failed: {said}")
        return done.stdout

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.raw(*arguments, stdin=stdin).decode(errors="surrogateescape").rstrip("\n")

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
