"""JUnit XML: one report, or a folder of them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from passgate.blame.trials import is_outage
from passgate.errors import InputError
from passgate.host.files import MEGABYTE, check_size, unreadable
from passgate.importers import promptfoo
from passgate.importers.imported import Imported, ImportedGrade
from passgate.importers.options import ImportOptions
from passgate.importers.reading import Results
from passgate.records import ErrorKind, Status

NAME = "junit"
DESCRIPTION = "JUnit XML, or a folder of it"
SIZE_LIMIT = 50 * MEGABYTE

_ENDINGS = {"failure": Status.FAIL, "error": Status.ERROR}
# Surefire lists a test's other attempts inside it. Without them, a flaky test would look sound.
_RERUNS = {
    "flakyFailure": Status.FAIL,
    "rerunFailure": Status.FAIL,
    "flakyError": Status.ERROR,
    "rerunError": Status.ERROR,
}
_BEFORE_THE_TEST = ("failed on setup", "collection failure")
_NOT_RUN = {"notrun", "disabled", "skipped"}
# unittest's reporter ends each suite's name with the time of the run.
_TIME_OF_RUN = re.compile(r"-\d{14}$")

_REPEAT = re.compile(r"(?P<name>[^\[]+)\[((?P<own>.+)-)?(?P<number>\d+-\d+)\]")


class _JunitCase(NamedTuple):
    """A test's name, then longer ones for when another suite has a test of that name."""

    name: str
    in_suite: str
    in_file: str


def recognises(results: Results) -> bool:
    if results.path.is_dir():
        return bool(_reports(results.path))
    return results.head.startswith("<") and "<testsuite" in results.head


def read(results: Results, options: ImportOptions) -> Imported:
    paths = _reports(results.path) if results.path.is_dir() else [results.path]
    tests = [test for path in paths for test in _tests(path)]
    imported = Imported()
    ids = imported.name({case: case for case, _, _ in tests})
    for case, grades, seconds in tests:
        imported.expect(ids[case])
        for grade in grades:
            imported.add(ids[case], grade, duration=seconds)
    return imported


def _reports(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*.[xX][mM][lL]") if path.is_file())
    return sorted(path for path in paths if recognises(Results(path)))


def _tests(path: Path) -> Iterator[tuple[_JunitCase, list[ImportedGrade], float | None]]:
    root = _parse(path)
    if root.get("name") == "promptfoo":
        raise promptfoo.wrong_form(path, "JUnit XML numbers each repeat as a test of its own")
    pending = [(root, "")]
    retried: dict[Element, ImportedGrade] = {}
    while pending:
        element, suite = pending.pop()
        if element.tag == "testcase":
            grades = [retried[element]] if element in retried else _grades(element)
            yield _case(path, element, suite), grades, _seconds(element)
            continue
        if element.tag == "testsuite":
            suite = _joined(suite, _TIME_OF_RUN.sub("", element.get("name", "")))
            if element.get("name") == "pytest" or root.get("name") == "pytest tests":
                retried |= _retried_by_pytest(element)
                _join_repeats(element)
        pending.extend((child, suite) for child in reversed(element))


def _retried_by_pytest(suite: Element) -> dict[Element, ImportedGrade]:
    """pytest writes an attempt that it ran again just like a pass, and leaves it out of the count.

    Only its count tells these from a test that was asked for twice. An error after a test has run
    upsets that count.
    """
    tests = suite.findall("testcase")
    early = all(e.get("message", "").startswith(_BEFORE_THE_TEST) for e in suite.iter("error"))
    if early and suite.get("tests", str(len(tests))) == str(len(tests)):
        return {}
    retried: dict[Element, ImportedGrade] = {}
    later: dict[tuple[str | None, str | None], ImportedGrade] = {}
    for test in reversed(tests):
        name = test.get("classname"), test.get("name")
        ending = next(iter(_grades(test)), None)
        if ending and ending.status is not Status.PASS:
            later[name] = ending
        elif ending and name in later:
            retried[test] = later[name]
        else:
            later.setdefault(name, ImportedGrade(Status.FAIL, "it failed, and pytest ran it again"))
    return retried


def _join_repeats(suite: Element) -> None:
    """pytest-repeat numbers the names, as in test_a[1-5]. Parameters can look like that too, so
    a test's names are joined only if they are exactly the numbers from 1 to their count.
    """
    tests: dict[tuple[str | None, str], list[tuple[Element, str]]] = defaultdict(list)
    for test in suite.findall("testcase"):
        if found := _REPEAT.fullmatch(test.get("name", "")):
            name = found["name"] + (f"[{found['own']}]" if found["own"] else "")
            tests[test.get("classname"), name].append((test, found["number"]))
    for (_, name), group in tests.items():
        numbers = {number for _, number in group}
        if len(numbers) > 1 and numbers == {f"{n + 1}-{len(numbers)}" for n in range(len(numbers))}:
            for test, _ in group:
                test.set("name", name)


def _parse(path: Path) -> Element:
    check_size(path, SIZE_LIMIT)
    try:
        return ElementTree.fromstring(path.read_bytes())
    except OSError as error:
        raise unreadable(path, error) from error
    except ParseError as error:
        raise InputError(path, f"invalid XML: {error}", error.position[0]) from error
    except DefusedXmlException as error:
        raise InputError(path, "the XML declares entities, which passgate does not read") from error
    except (LookupError, ValueError) as error:
        raise InputError(path, f"invalid XML: {error}; save it as UTF-8") from error


def _case(path: Path, test: Element, suite: str) -> _JunitCase:
    name = _joined(test.get("classname", ""), test.get("name", ""))
    if not name:
        raise InputError(path, f"a testcase in the suite {suite!r} has no name")
    return _JunitCase(name, _joined(suite, name), _joined(test.get("file", ""), suite, name))


def _joined(*names: str) -> str:
    return "::".join(dict.fromkeys(filter(None, map(str.strip, names))))


def _grades(test: Element) -> list[ImportedGrade]:
    """A skipped test has none."""
    reruns = [_grade(each, _RERUNS[each.tag]) for each in test if each.tag in _RERUNS]
    for tag, status in _ENDINGS.items():
        if (ending := test.find(tag)) is not None:
            return [*reruns, _grade(ending, status)]
    if test.find("skipped") is not None or test.get("status") in _NOT_RUN:
        return reruns
    return [*reruns, ImportedGrade(Status.PASS)]


def _grade(ending: Element, status: Status) -> ImportedGrade:
    """pytest and Jest call whatever a test raises a failure, and name its type only in the text."""
    reason = ending.get("message") or (ending.text or "").strip().partition("\n")[0]
    kind, _, message = reason.partition(":")
    if ending.get("type", "Error") not in ("Error", kind):
        kind, message = ending.attrib["type"], reason
    if is_outage(kind, message):
        return ImportedGrade(Status.ERROR, reason, ErrorKind.PROVIDER)
    return ImportedGrade(status, reason)


def _seconds(test: Element) -> float | None:
    try:
        seconds = float(test.get("time", ""))
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None
