"""The tests in a config of promptfoo."""

from collections.abc import Iterator

from passgate.suite.foreign.source import Format, Source, Translated


def _read(source: Source) -> Iterator[Translated]:
    raise source.document.mistake([], "promptfoo's tests are not read yet")


FORMAT = Format(
    "a config of promptfoo",
    ("**/promptfooconfig.{yaml,yml,json}",),
    lambda data: isinstance(data, dict) and bool(data.keys() & {"tests", "prompts", "scenarios"}),
    _read,
)
