"""The hidden last line of the comment: whose comment it is, and what earlier runs found."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import Field, ValidationError

from passgate.github.events import Sha
from passgate.github.repository import Comment
from passgate.github.verdicts import CommitState
from passgate.records import Amount, Record

MOST_ENTRIES = 50
"""Older commits are remembered by their statuses alone."""

_MARKER = re.compile(r"^<!-- passgate (\{.*\}) -->\r?$", re.MULTILINE)


@dataclass(frozen=True)
class LiveReport:
    """The Markdown of a live run, which later runs show again."""

    commit: str
    text: str


class ReportPlace(Record):
    """Where a live report stands in the comment. The digest tells if someone has edited it."""

    commit: Sha
    start: int
    length: int
    digest: str

    @classmethod
    def of(cls, report: LiveReport, text: str) -> Self:
        start, length = text.index(report.text), len(report.text)
        return cls(commit=report.commit, start=start, length=length, digest=_digest(report.text))


class Marker(Record):
    suite: str | None
    """None if the config was too broken to give its name."""
    config: str
    commit: Sha
    run: int = 0
    entries: dict[Sha, CommitState] = Field(default_factory=dict)
    report: ReportPlace | None = None
    paid: Amount = Field(default_factory=Amount)
    """By all jobs of the pull request."""

    def is_for(self, suite: str | None, config: str) -> bool:
        return self.suite == suite if self.suite and suite else self.config == config

    def appended_to(self, text: str) -> str:
        # With no `>` in it, no value can end the HTML comment.
        data = self.model_dump_json(exclude_defaults=True).replace(">", r"\u003e")
        return f"{text.rstrip()}\n\n<!-- passgate {data} -->"


@dataclass(frozen=True)
class StickyComment:
    """A comment of ours."""

    id: int
    text: str
    marker: Marker

    @classmethod
    def read(cls, comment: Comment) -> Self | None:
        """Only the last marker counts: whatever an agent wrote stands above ours."""
        body = comment.body or ""
        if not (found := list(_MARKER.finditer(body))):
            return None
        try:
            marker = Marker.model_validate_json(found[-1][1])
        except ValidationError:
            return None
        return cls(comment.id, body[: found[-1].start()], marker)

    @property
    def report(self) -> LiveReport | None:
        if (place := self.marker.report) is None:
            return None
        text = self.text[place.start : place.start + place.length]
        return LiveReport(place.commit, text) if _digest(text) == place.digest else None


def with_entry(
    entries: Mapping[str, CommitState], commit: str, entry: CommitState
) -> dict[str, CommitState]:
    """Oldest first, within the limit. Commits of which nothing is known take no room."""
    others = [item for item in entries.items() if item[0] != commit]
    known = [item for item in [*others, (commit, entry)] if item[1] != CommitState()]
    return dict(known[-MOST_ENTRIES:])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
