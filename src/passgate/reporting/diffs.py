"""Changed files as diffs."""

from typing import NamedTuple

from passgate.records import Change, Evidence
from passgate.reporting.document import Sign
from passgate.reporting.steps import Ignored, stretches

_NO_BREAK = "\N{NO-BREAK SPACE}(no line break)"


class FileVersions(NamedTuple):
    """A text is None if it was not kept."""

    change: Change
    old: str | None
    new: str | None


class DiffLine(NamedTuple):
    sign: Sign
    number: int
    """In the new text, or in the old one if the line is removed."""
    text: str


def hunks(old: str, new: str, context: int, ignored: Ignored | None = None) -> list[list[DiffLine]]:
    """The changed lines, each stretch with so many unchanged ones around it."""
    before, after = _lines(old), _lines(new)
    if old and new and old.endswith("\n") != new.endswith("\n"):
        (after if old.endswith("\n") else before)[-1] += _NO_BREAK
    keys = [[*map(ignored.hide, lines)] if ignored else lines for lines in (before, after)]

    def signed(sign: Sign, lines: list[str], span: slice) -> list[DiffLine]:
        numbered = enumerate(lines[span], span.start + 1)
        return [DiffLine(sign, number, line.replace("\r", "␍")) for number, line in numbered]

    found: list[list[DiffLine]] = [[]]
    for same, one, other in stretches(*keys):
        if not same:
            found[-1] += signed("-", before, one) + signed("+", after, other)
        elif found[-1] and other.stop - other.start <= context * (1 + (other.stop < len(after))):
            found[-1] += signed(" ", after, other)
        else:
            if found[-1]:
                found[-1] += signed(" ", after, slice(other.start, other.start + context))
            found.append(
                signed(" ", after, slice(max(other.start, other.stop - context), other.stop))
            )
    return [hunk for hunk in found if any(line.sign != " " for line in hunk)]


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def files_of(evidence: Evidence) -> dict[str, FileVersions]:
    return {
        name: FileVersions(
            file.change,
            "" if file.change is Change.CREATED else evidence.originals.get(name),
            "" if file.change is Change.DELETED else file.text,
        )
        for name, file in evidence.files.items()
    }


def end_alike(one: FileVersions | None, other: FileVersions | None, ignored: Ignored) -> bool:
    """Whether two trials left a file the same, as far as is known. None is a file left alone."""
    if not (one and other):
        return one is other
    ours, theirs = (ignored.hide(each.new or "") for each in (one, other))
    return one.change is other.change and ours == theirs
