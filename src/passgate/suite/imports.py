"""The project's own Python modules that a task's checks import, and its agent does not."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from passgate.host.links import plain
from passgate.suite.mentions import module_files
from passgate.suite.root_paths import root_paths
from passgate.suite.suite import Project


class Imports:
    """Found by reading the source, so no code runs. What is imported by name in text is missed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folders = [
            base / each for base in (project.root, project.top) for each in ("", "src")
        ]
        self._direct = cache(self._read)

    def of_checks(self, scripts: Iterable[Path]) -> set[Path]:
        """An edit to a module that the agent uses too is an edit to the agent."""
        starts = {each for each in scripts if each.suffix == ".py"}
        found = self._reached(starts) - starts
        return found and found - self._reached(self._of_agent())

    def _of_agent(self) -> set[Path]:
        root, agent = self._project.root, self._project.config.agent
        words = [*agent.argv, *(agent.start or ())]
        files = [root / each for each in (*agent.python_files, *words)]
        # As in `python -m bot` and `uvicorn bot.app:app`.
        modules = (f"{word.partition(':')[0]}.__main__" for word in words)
        named = [file for name in modules for file in self._files(name, self._folders)]
        return {plain(e) for e in (*files, *root_paths(words, root), *named) if e.suffix == ".py"}

    def _reached(self, starts: set[Path]) -> set[Path]:
        found, pending = set(starts), list(starts)
        while pending:
            new = self._direct(pending.pop()) - found
            found |= new
            pending += new
        return found

    def _read(self, file: Path) -> set[Path]:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(file.read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            # Running it fails too, and says why.
            return set()
        found: set[Path] = set()
        usual = [file.parent, *self._folders]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found.update(path for each in node.names for path in self._files(each.name, usual))
            elif isinstance(node, ast.ImportFrom):
                folders = list(file.parents[node.level - 1 : node.level]) if node.level else usual
                names = (f"{node.module or ''}.{each.name}".strip(".") for each in node.names)
                found.update(path for name in names for path in self._files(name, folders))
        return found

    def _files(self, name: str, folders: Iterable[Path]) -> Iterator[Path]:
        """Those of the project that importing it runs."""
        files = (plain(folder / each) for folder in folders for each in module_files(name))
        return filter(self._project.tracked.__contains__, files)
