"""List a config's tests, from all of its files and scenarios and with its defaults."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from passgate.host.json_text import parse_json
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.promptfoo.reader import DATA, FILE, Reader, is_code, names_file
from passgate.suite.foreign.promptfoo.rows import tests_in_rows


@dataclass(frozen=True)
class Case:
    """One test, with one value for each variable."""

    layers: Sequence[Part]
    """The test, its scenario's entry if it has one, and `defaultTest`. The first to speak wins."""
    own: dict[str, Part]
    """The variables of all but `defaultTest`."""
    shared: dict[str, Part]
    """Those of `defaultTest` that hold. They are part of the template."""
    assertions: Sequence[Part] = ()
    is_one_of_many: bool = False
    """Its test gives other cases too."""

    @property
    def test(self) -> Part:
        return self.layers[0]

    def key(self, name: str) -> Part:
        return next(filter(None, (layer[name] for layer in self.layers)), self.test[name])

    def option(self, name: str) -> Part:
        found = [layer["options"][name] for layer in self.layers]
        return next(filter(None, found), found[0])


def cases_in(reader: Reader) -> Iterator[Case]:
    config = reader.config
    default = next(reader.listed(config["defaultTest"]), config["defaultTest"])
    if not (config["tests"].value or config["scenarios"]):
        yield from _cases(reader, [config["tests"].having({}), default])
    for test in _tests(reader, config["tests"]):
        yield from _cases(reader, [test, default])
    for scenario in reader.listed(config["scenarios"]):
        for entry in reader.listed(scenario["config"]):
            tests = scenario["tests"]
            for test in _tests(reader, tests) if tests else [entry.having({})]:
                yield from _cases(reader, [test, entry, default])


def _tests(reader: Reader, tests: Part) -> Iterator[Part]:
    for entry in tests.each():
        named = entry if isinstance(entry.value, str) else entry["path"]
        if not named:
            yield entry
            continue
        if is_code(named.expect(str)):
            raise named.mistake(
                f"{named.value!r} makes tests with code, which passgate does not run as it loads; "
                "write them to a file of YAML, JSON or CSV"
            )
        for path in reader.paths(named):
            yield from _tests_in_file(reader, reader.hide(path), named)


def _tests_in_file(reader: Reader, path: Path, named: Part) -> Iterator[Part]:
    if path.suffix in DATA:
        for test in reader.data(path).each():
            if isinstance(test.value, dict) and "tests" in test.value:
                raise test["tests"].mistake(
                    "a file of tests holds their list, with no key above it"
                )
            yield from reader.listed(test)
    elif path.suffix == ".csv":
        yield from tests_in_rows(path, reader.text(path))
    elif path.suffix == ".jsonl":
        for line, text in enumerate(reader.text(path).split("\n"), 1):
            row = Part(None, path, line=line)
            try:
                yield from [row.having(parse_json(text))] if text.strip() else []
            except ValueError as error:
                raise row.mistake(f"the line is not JSON: {error}") from error
    else:
        raise named.mistake(f"{path.name} is not read; save it as YAML, JSON, JSON Lines or CSV")


def _cases(reader: Reader, layers: list[Part]) -> Iterator[Case]:
    *nearer, default = layers
    own = {name: part for each in reversed(nearer) for name, part in _vars(reader, each).items()}
    shared = {name: part for name, part in _vars(reader, default).items() if name not in own}
    case = Case(layers, own, shared)
    asserting = nearer if case.option("disableDefaultAsserts").value is True else layers
    assertions = [each for layer in reversed(asserting) for each in reader.listed(layer["assert"])]
    case = replace(case, assertions=assertions, is_one_of_many=len(nearer) > 1)
    if case.option("disableVarExpansion").value:
        yield case
        return
    every = shared | own
    choices = {name: found for name in every if (found := _choices(reader, every[name]))}
    for chosen in itertools.product(*choices.values()):
        # A default with several values tells tests apart, as a variable of their own does.
        yield replace(
            case,
            own=own | dict(zip(choices, chosen, strict=True)),
            shared={name: part for name, part in shared.items() if name not in choices},
            is_one_of_many=case.is_one_of_many or bool(choices),
        )


def _vars(reader: Reader, test: Part) -> dict[str, Part]:
    written = test["vars"]
    if not isinstance(written.value, str | list):
        return written.entries()
    found: dict[str, Part] = {}
    for named in written.each():
        for path in reader.paths(named, test.path.parent):
            found |= reader.data(reader.hide(path)).entries()
    return found


def _choices(reader: Reader, var: Part) -> list[Part]:
    """A list of texts, or a glob, gives a test for each."""
    if isinstance(var.value, list) and var.value and isinstance(var.value[0], str):
        return list(var.each())
    if names_file(var.value) and not is_code(var.value):
        folder = reader.config.path.parent
        paths = reader.paths(var)
        if paths != [folder / var.value.removeprefix(FILE)]:
            return [var.having(FILE + os.path.relpath(each, folder)) for each in paths]
    return []
