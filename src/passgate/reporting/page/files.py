"""Lays out the files that a trial changed, alone or beside those of a passing one."""

from dataclasses import dataclass
from typing import NamedTuple

from passgate.records import Change, Evidence
from passgate.reporting import diffs
from passgate.reporting.page.data import shown
from passgate.reporting.steps import Ignored

MOST_FILES = 50
MOST_LINES = 400
LINE_LIMIT = 500
CONTEXT = 3
LINES_BEFORE = 6
"""Those before the first mark that stay in sight."""


class FileLine(NamedTuple):
    sign: str
    number: int
    text: str
    marked: bool
    """The other trial's file lacks it."""


@dataclass(frozen=True)
class Diff:
    change: Change
    note: str
    folded: list[FileLine | None]
    lines: list[FileLine | None]
    """None stands between two hunks."""
    before: int = 0
    after: int = 0
    """How many lines are left out at each end."""


@dataclass(frozen=True)
class ChangedFiles:
    sides: dict[str, list[Diff | None]]
    """By name: one diff, or the passing trial's and this one's. Those with two come first."""
    left_out: int


def changed_files(evidence: Evidence, passing: Evidence | None, ignored: Ignored) -> ChangedFiles:
    ours, theirs = diffs.files_of(evidence), diffs.files_of(passing or evidence)
    alike = {
        name: diffs.end_alike(ours.get(name), theirs.get(name), ignored) for name in ours | theirs
    }
    names = sorted(alike, key=lambda name: (alike[name], name))
    files = {}
    for name in names[:MOST_FILES]:
        now, then = ours.get(name), theirs.get(name)
        sides = [(now, None)] if alike[name] else [(then, now), (now, then)]
        files[name] = [_diff(file, other, ignored) if file else None for file, other in sides]
    return ChangedFiles(files, len(names) - len(files))


def _diff(file: diffs.FileVersions, other: diffs.FileVersions | None, ignored: Ignored) -> Diff:
    old, new = file.old, file.new
    if new is None:
        return Diff(file.change, "It is not plain text, or it was too large to keep.", [], [])
    note = ""
    if old is None:
        note = "Its old text was not kept" + (", so this is all of the new." if new else ".")
    own: set[int] = set()
    if other and other.new is not None:
        apart = diffs.hunks(other.new, new, 0, ignored)
        own = {line.number for hunk in apart for line in hunk if line.sign == "+"}
    lines: list[FileLine | None] = []
    for hunk in diffs.hunks(old or "", new, CONTEXT):
        lines += [None] if lines else []
        for sign, number, text in hunk:
            is_own = sign != "-" and number in own
            lines.append(
                FileLine(" " if old is None else sign, number, shown(text, LINE_LIMIT), is_own)
            )
    first = next((place for place, line in enumerate(lines) if line and line.marked), 0)
    start = max(min(first - CONTEXT, len(lines) - MOST_LINES), 0)
    in_sight = first - LINES_BEFORE if first - start > 2 * LINES_BEFORE else start
    end = min(start + MOST_LINES, len(lines))
    return Diff(
        file.change, note, lines[start:in_sight], lines[in_sight:end], start, len(lines) - end
    )
