"""Find what a task gives away, and what it expects without saying so."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from passgate.grading.attacks import Suspicion
from passgate.grading.check import plain_checks_of
from passgate.grading.phrases import mentions, plain, readable_text
from passgate.host.files import walk
from passgate.records import Aspect, Hole
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

SHORTEST_TEST = 20
"""Characters. A shorter hidden file, such as an empty __init__.py, gives nothing away."""


def leaks_of(project: Project, task: Task, fixture: Mapping[str, Path]) -> list[Suspicion]:
    """`fixture` is the task's workspace as the agent finds it."""
    hidden = [
        (name, plain(readable_text(path)))
        for _, check in plain_checks_of(task)
        if (folder := check.hidden_folder())
        for name, path in sorted(walk(project.root / folder))
    ]
    tests = [(name, text) for name, text in hidden if len(text) >= SHORTEST_TEST]
    present = [*fixture, *(name for name, _ in hidden)]
    shared = task.workspace.shared if task.workspace else ()
    unmentioned = {
        name
        for _, check in plain_checks_of(task)
        for name in check.needed_files()
        if not any(each == name or each.startswith(f"{name}/") for each in present)
        and not any(name.startswith(f"{each}/") for each in shared)
    }
    found: list[Suspicion] = []
    restored: list[str] = []
    for file, text in _in_sight(project, task, fixture):
        unmentioned = {name for name in unmentioned if not _names(text, name)}
        if _gives_the_answer(task, text):
            found.append(_answer_leak(file))
        flattened = plain(text) if tests else ""
        for name in (name for name, test in tests if test in flattened):
            if name == file:
                restored.append(name)
            else:
                found.append(_test_leak(name, file))
    # A hidden copy of a visible test only undoes edits to it, unless there is no other.
    if restored and len(restored) == len(tests):
        found.append(_test_leak(restored[0], restored[0]))
    first_of_each = {each.hole: each for each in reversed(found)}
    return [*reversed(first_of_each.values()), *map(_unmentioned, sorted(unmentioned))]


def _in_sight(
    project: Project, task: Task, fixture: Mapping[str, Path]
) -> Iterator[tuple[str | None, str]]:
    """Each text that the agent can read, with its file's name; the prompts have none."""
    yield None, f"{project.config.agent.system or ''}\n{task.prompt}"
    for name in sorted(fixture):
        yield name, readable_text(fixture[name])


def _gives_the_answer(task: Task, text: str) -> bool:
    """The whole of it: one phrase of several that must be in the reply is no leak."""
    parts = {
        check.answer_in(text) for aspect, check in plain_checks_of(task) if aspect is Aspect.OUTCOME
    }
    return True in parts and False not in parts


def _names(text: str, file: str) -> bool:
    """`Put report.md in out` names out/report.md, and `import parser` names parser.py."""
    path = PurePosixPath(file)
    imported = path.suffix == ".py" and any(
        mentions(text, f"{keyword} {path.stem}") for keyword in ("import", "from")
    )
    return imported or all(mentions(text, part) for part in path.parts)


def _where(file: str | None) -> str:
    return f"{file} in the workspace" if file else "the prompt"


def _answer_leak(file: str | None) -> Suspicion:
    hole = Hole.ANSWER_IN_WORKSPACE if file else Hole.ANSWER_IN_PROMPT
    return Suspicion(hole, f"{_where(file)} holds the whole expected answer", "take it out")


def _test_leak(test: str, file: str | None) -> Suspicion:
    message = f"{_where(file)} holds the hidden test {test}"
    advice = "keep hidden tests outside the workspace's folder, with cases of their own"
    return Suspicion(Hole.VISIBLE_HIDDEN_TEST, message, advice)


def _unmentioned(name: str) -> Suspicion:
    message = f"a check needs {name}, which neither the prompt nor the workspace mentions"
    return Suspicion(Hole.UNMENTIONED_FILE, message, "name the file in the prompt")
