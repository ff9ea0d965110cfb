"""Which files in a workspace its fixture's git ignores, such as a test runner's cache."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.grading.changes import covered
from passgate.grading.check import checks_of
from passgate.grading.phrases import mentions
from passgate.host.git import Git
from passgate.host.installations import installation_of
from passgate.host.links import real
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

RULES = ".gitignore"


class Ignoring:
    """The rules are read before the agent runs, so it cannot hide a change by adding one."""

    def __init__(
        self,
        project: Project,
        task: Task,
        workspace: Path,
        files: Iterable[str],
        fixture: Path | None,
    ) -> None:
        self._project, self._task, self._workspace = project, task, workspace
        own = (name for name in files if Path(name).name == RULES)
        self._rules = _read({Path(name): workspace / name for name in own})
        self._fixture = fixture and real(fixture)

    def among(self, changed: Collection[str]) -> set[str]:
        """Raises GitError. None is tracked, named by the task, or deleted outside packages."""
        place, rules = self._place(), dict[Path, bytes]()
        if place.parts:
            rules = _read(
                {each / RULES: self._project.top / each / RULES for each in place.parents}
            )
        rules |= {place / name: text for name, text in self._rules.items()}
        if not rules:
            return set()
        with TemporaryDirectory(prefix="passgate-") as folder:
            for name, text in rules.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(text)
            paths = {f"./{place / name}": name for name in changed}
            ignored = _ignored(self._project.git.inside(Path(folder)), paths)
        return set(self._not_counted((paths[each] for each in ignored), place))

    def _place(self) -> Path:
        """In the project's repository, if that tracks the fixture and so has rules for it."""
        project, fixture = self._project, self._fixture
        if fixture and fixture in project.tracked_folders:
            return fixture.relative_to(project.top)
        return Path()

    def _not_counted(self, names: Iterable[str], place: Path) -> Iterator[str]:
        task = self._task
        checks = [check for _, check in checks_of(task)]
        texts = [task.prompt, *task.turns, *(check.model_dump_json() for check in checks)]
        globs = [each for check in checks for each in check.globs()]
        for name in names:
            if (
                name in task.files
                or covered(name, list(task.copies))
                or self._is_tracked(name, place)
            ):
                continue
            path = self._workspace / name
            if not (os.path.lexists(path) or installation_of(path, self._workspace)):
                continue
            if not (covered(name, globs) or any(mentions(text, name) for text in texts)):
                yield name

    def _is_tracked(self, name: str, place: Path) -> bool:
        if self._fixture and self._task.workspace and self._task.workspace.commit:
            return os.path.lexists(self._fixture / name)
        return bool(place.parts) and self._project.top / place / name in self._project.tracked


def _read(files: dict[Path, Path]) -> dict[Path, bytes]:
    """git follows no link to its rules either."""
    plain = {name: e for name, e in files.items() if e.is_file() and not e.is_symlink()}
    return {name: file.read_bytes() for name, file in plain.items()}


def _ignored(git: Git, paths: Iterable[str]) -> list[str]:
    """By the folder's own rules alone, so that every machine agrees."""
    # This much is a repository to git, and saves each trial a `git init`.
    for name in ("objects", "refs"):
        (git.folder / ".git" / name).mkdir(parents=True)
    (git.folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    settings = ("-c", f"core.excludesFile={os.devnull}", "-c", "core.ignoreCase=false")
    asked = b"".join(os.fsencode(each) + b"\0" for each in paths)
    said = git.run(*settings, "check-ignore", "-z", "--stdin", stdin=asked, none_found=1)
    return list(filter(None, said.split("\0")))
