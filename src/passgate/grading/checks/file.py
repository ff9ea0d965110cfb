"""`type: file`"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from passgate.grading.check import HOLDS, Check, Context, Ruling, Stage, fails
from passgate.grading.phrases import composed
from passgate.grading.quoting import contrast, quote, quote_near
from passgate.host.files import MEGABYTE
from passgate.host.links import real
from passgate.host.patterns import finds
from passgate.suite.strict import Pattern, WorkspacePath, mistake_at

SIZE_LIMIT = 10 * MEGABYTE


class _Unread(Exception):
    """Nothing is known of the file's text."""


class FileCheck(Check):
    """The file at `path` meets every condition that is given."""

    path: WorkspacePath
    """In the workspace. Up to 10 MB are read, and no link out of the workspace is followed."""
    exists: bool | None = None
    """Whether the file must be there, or must not."""
    equals: str | None = None
    """The whole text. The file may have one more line break at its end."""
    contains: str | None = Field(default=None, min_length=1)
    """A text that the file holds."""
    regex: Pattern | None = None
    """A pattern that is found in the file."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.exists is None and not self._reads_text:
            raise ValueError("a file check needs one of exists, equals, contains and regex")
        if self.exists is False and self._reads_text:
            raise mistake_at("exists", "a file that must not exist has no text to check")
        return self

    @property
    def _reads_text(self) -> bool:
        return (self.equals, self.contains, self.regex) != (None, None, None)

    @property
    def stage(self) -> Stage:
        return Stage.FILES

    async def assess(self, context: Context) -> Ruling:
        path = context.workspace / self.path
        if self.exists is False:
            present = os.path.lexists(path)
            return fails(f"expected no {self.path}, but it exists") if present else HOLDS
        try:
            flaw = self._flaw(real(path), context.workspace)
        except OSError as error:
            reason = f"expected {self.path} to be readable, but got: {error.strerror}"
            return Ruling(False, reason, either_way=True)
        except _Unread as unread:
            return Ruling(False, f"expected {self.path} {unread}", either_way=True)
        return fails(f"expected {self.path} {flaw}") if flaw else HOLDS

    def needed_files(self) -> Iterable[str]:
        return () if self.exists is False else (self.path,)

    def _flaw(self, path: Path, workspace: Path) -> str | None:
        if not path.is_relative_to(workspace):
            raise _Unread("to be in the workspace, but a link leads out of it")
        if not path.exists():
            return "to exist, but it does not"
        if not self._reads_text:
            return None
        if not path.is_file():
            return "to be a plain file, but it is a folder, a pipe or the like"
        if path.stat().st_size > SIZE_LIMIT:
            raise _Unread(f"to have at most {SIZE_LIMIT // MEGABYTE} MB, but it is larger")
        text = composed(path.read_bytes().decode(errors="replace"))
        whole = self.equals and composed(self.equals)
        if whole is not None and text not in (whole, whole + "\n"):
            return f"to be {quote(whole)}, got {quote(text)}{contrast(whole, text)}"
        if self.contains is not None and composed(self.contains) not in text:
            return f"to hold {quote(self.contains)}, got {quote_near(self.contains, text)}"
        if self.regex is not None and not finds(composed(self.regex), text):
            return f"to match /{self.regex}/, got {quote_near(self.regex, text)}"
        return None
