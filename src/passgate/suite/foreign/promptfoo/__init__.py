"""The tests in a config of promptfoo. What each key means follows its release 0.126."""

from collections.abc import Iterator

from passgate.suite.foreign.source import Format, Source, Translated


def _read(source: Source) -> Iterator[Translated]:
    # Most suites have no such file, and commands must start quickly.
    from passgate.suite.foreign.promptfoo.tasks import tasks_in

    return tasks_in(source)


FORMAT = Format(
    "a config of promptfoo",
    ("**/promptfooconfig.{yaml,yml,json}",),
    lambda data: isinstance(data, dict) and bool(data.keys() & {"tests", "prompts", "scenarios"}),
    _read,
)
