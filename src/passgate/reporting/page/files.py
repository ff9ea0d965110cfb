"""Lays out the files that a trial changed, alone or beside those of a passing one."""

from passgate.records import Evidence
from passgate.reporting import diffs
from passgate.reporting.page.data import Json, shown
from passgate.reporting.steps import Ignored

MOST_FILES = 50
MOST_LINES = 400
LINE_LIMIT = 500
CONTEXT = 3


def changed_files(evidence: Evidence, passing: Evidence | None, ignored: Ignored) -> list[Json]:
    """A file has two sides if the trials left it differently, and those files come first."""
    ours, theirs = diffs.files_of(evidence), diffs.files_of(passing or evidence)
    alike = {
        name: diffs.end_alike(ours.get(name), theirs.get(name), ignored) for name in ours | theirs
    }
    names = sorted(alike, key=lambda name: (alike[name], name))
    files: list[Json] = []
    for name in names[:MOST_FILES]:
        now, then = ours.get(name), theirs.get(name)
        sides = [(now, None)] if alike[name] else [(then, now), (now, then)]
        laid_out = [file and _diff(file, other, ignored) for file, other in sides]
        files.append({"name": shown(name), "sides": laid_out})
    return files + ([{"leftOut": len(names) - MOST_FILES}] if len(names) > MOST_FILES else [])


def _diff(file: diffs.FileVersions, other: diffs.FileVersions | None, ignored: Ignored) -> Json:
    """A line is its sign, its number, its text, and whether the `other` side lacks it."""
    old, new = file.old, file.new
    found: Json = {"change": file.change, "lines": []}
    if new is None:
        return found | {"note": "It is not plain text, or it was too large to keep."}
    if old is None:
        found["note"] = "Its old text was not kept" + (
            ", so this is all of the new." if new else "."
        )
    own: set[int] = set()
    if other and other.new is not None:
        apart = diffs.hunks(other.new, new, 0, ignored)
        own = {line.number for hunk in apart for line in hunk if line.sign == "+"}
    lines: list[list[object] | None] = []
    first = None
    for hunk in diffs.hunks(old or "", new, CONTEXT):
        lines += [None] if lines else []
        for sign, number, text in hunk:
            is_own = sign != "-" and number in own
            first = len(lines) if is_own and first is None else first
            lines.append([" " if old is None else sign, number, shown(text, LINE_LIMIT), is_own])
    start = max(min((first or 0) - CONTEXT, len(lines) - MOST_LINES), 0)
    left_out = {"before": start, "after": max(len(lines) - start - MOST_LINES, 0)}
    return found | {"lines": lines[start : start + MOST_LINES]} | left_out
