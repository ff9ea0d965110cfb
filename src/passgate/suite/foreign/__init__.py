"""Tests that were written for another tool. Each format is one module."""

from collections.abc import Iterator

from passgate.suite.foreign import promptfoo, skill_evals, skill_triggers
from passgate.suite.foreign.source import Format, Source, Translated

FORMATS: tuple[Format, ...] = (skill_evals.FORMAT, skill_triggers.FORMAT, promptfoo.FORMAT)


def translated(source: Source) -> Iterator[Translated]:
    """Raises InputError."""
    document = source.document
    if not (found := next((each for each in FORMATS if each.claims(document.data)), None)):
        names = "; ".join(each.name for each in FORMATS)
        raise document.mistake([], f"this is none of the formats that `from` reads: {names}")
    if not (tasks := list(found.read(source))):
        raise document.mistake([], "the file holds no test")
    return iter(tasks)
