"""The files that belong to the agent, and are laid into each trial.

They are found anew in every run, or a change that adds one would not be measured.
"""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from passgate.errors import InputError
from passgate.host.links import files_through, plain, real
from passgate.suite import mentions
from passgate.suite.agent_config import IN_HOME
from passgate.suite.documents import YamlFile
from passgate.suite.suite import Suite
from passgate.suite.task_paths import TaskPaths

_ANYWHERE = "**/"
_PROSE = (".md", ".txt")


class AgentFiles:
    """Raises InputError where it cannot tell whether a file is to be laid in."""

    def __init__(self, suite: Suite, own: TaskPaths | None = None) -> None:
        self._project = project = suite.project
        agent = project.config.agent
        self._named = agent.files
        self._reads = agent.known.reads if agent.known else []
        self._anywhere = [e.removeprefix(_ANYWHERE) for e in self._reads if _ANYWHERE in e]
        self._sought: set[Path] = set()
        self.laid: dict[str, list[Path]] = {}
        """By place. Several instructions for one place are joined."""
        self.yielding: set[str] = set()
        """Places where a fixture's own file stays, such as an imported package.json."""
        if not (self._named or self._reads):
            return
        self._own = own or TaskPaths(suite)
        root, top = project.root, project.top
        # The workspace stands for all of these, as the program looks upwards from where it starts.
        self._levels = [each for each in (root, *root.parents) if each.is_relative_to(top)]
        self._add_named()
        self._add_found()
        if agent.known:
            for place, sources in list(self.laid.items()):
                for source in list(sources):
                    self._follow(place, source)

    @property
    def sources(self) -> set[Path]:
        return {source for sources in self.laid.values() for source in sources}

    def covers(self, path: Path) -> bool:
        """Whether a file there would be laid in, if there were one."""
        if not self._sought:
            return False
        is_sought = not self._sought.isdisjoint([path, *path.parents])
        return (is_sought or bool(self._nested(path))) and not self._own.is_secret(path)

    def _add_named(self) -> None:
        for place in sorted(self._named, key=len):
            if not (name := self._named[place]):
                continue
            source = plain(self._project.root / name)
            if self._own.is_secret(source) or self._project.top.is_relative_to(real(source)):
                cause = f"{name!r} holds the suite's own files, which the agent must not see"
                raise self._mistake(cause, "files", place)
            self.laid |= {at: [file] for at, file in self._files(place, source)}

    def _add_found(self) -> None:
        named, taken = set(self.laid), self.sources
        for place, source in self._read_by_program():
            for at, file in self._files(place, source):
                if at in named or file in taken:
                    continue
                taken.add(file)
                there = self.laid.setdefault(at, [])
                if real(file) in map(real, there):
                    continue
                if there and file.suffix not in _PROSE:
                    one, other = (os.path.relpath(e, self._project.root) for e in (*there, file))
                    cause = f"both {one} and {other} would be laid in as {at}; name one in `files`"
                    raise self._mistake(cause)
                there.append(file)

    def _read_by_program(self) -> Iterator[tuple[str, Path]]:
        names = [name.removeprefix(_ANYWHERE) for name in self._reads]
        yield from ((name, level / name) for level in reversed(self._levels) for name in names)
        nested = filter(None, map(self._nested, self._project.tracked if self._anywhere else ()))
        for path in dict.fromkeys(nested):
            if not self._own.used(path.parent):
                level = next(filter(path.is_relative_to, self._levels))
                yield str(path.relative_to(level)), path

    def _nested(self, path: Path) -> Path | None:
        """The instructions or the folder of skills, at any depth, that this is or lies in."""
        start = len(str(self._project.top))
        for name in self._anywhere:
            if (index := f"{path}/".find(f"/{name}/", start)) >= 0:
                return Path(str(path)[:index], name)
        return None

    def _files(self, place: str, source: Path) -> Iterator[tuple[str, Path]]:
        top = self._project.top
        self._sought |= {source, real(source)}
        for file in files_through(source, self._own.is_aside, top):
            at = str(Path(place, file.relative_to(source)))
            rule = self._rule(at)
            if rule and (not self._named[rule] or (len(rule) > len(place) and rule == at)):
                continue
            if used := self._own.used(file, source):
                if rule and len(rule) > len(place):
                    continue
                remedy = f"in `files`, give {at} its path to lay it in, or null to leave it out"
                raise self._own.shared(used, remedy)
            self._sought.add(real(file.parent) if file != source else file)
            yield at, file

    def _rule(self, place: str) -> str | None:
        """The key of `files` that is nearest above the place."""
        return next((str(e) for e in (place, *Path(place).parents) if str(e) in self._named), None)

    def _follow(self, place: str, source: Path) -> None:
        """Add what the file mentions, and what that does."""
        if source.suffix in mentions.SETTINGS and place.removeprefix(IN_HOME).count("/") < 2:
            for name in mentions.in_settings(source):
                self._add_mentioned([(_within("", name), e / name) for e in self._levels])
        elif place.endswith(_PROSE) or source.suffix in _PROSE:
            for name in mentions.imports(source):
                # What would lie outside the workspace is joined to the file that imports it.
                beside = _within(place, name) or place
                options: list[tuple[str | None, Path]] = [
                    *((beside, each.parent / name) for each in (source, real(source))),
                    *((_within("", name), each / name) for each in self._levels),
                ]
                self._add_mentioned(options, imported=True)

    def _add_mentioned(
        self, options: list[tuple[str | None, Path]], *, imported: bool = False
    ) -> None:
        for place, path in options:
            file = plain(path)
            if not place or self._project.top not in file.parents or os.path.isdir(file):  # noqa: PTH112
                continue
            self._sought.add(file)
            if not os.path.isfile(file) or self._own.is_secret(file):  # noqa: PTH113
                continue
            if (rule := self._rule(place)) and not self._named[rule]:
                return
            there = self.laid.get(place, [])
            is_prose = place.endswith(_PROSE)
            if real(file) in map(real, there) or (there and not (imported and is_prose)):
                return
            if self._named.get(place) and real(file).name == Path(place).name:
                return
            self.laid[place] = [*there, file]
            if imported and not is_prose:
                self.yielding.add(place)
            self._follow(place, file)
            return

    def _mistake(self, cause: str, *keys: str) -> InputError:
        return YamlFile(self._project.path).mistake(["agent", *keys], cause)


def _within(place: str, name: str) -> str | None:
    """The place that a relative name leads to from another, unless it leads outside."""
    lead = IN_HOME if place.startswith(IN_HOME) else ""
    found = posixpath.normpath(Path(place.removeprefix(lead)).parent / name)
    return None if found.partition("/")[0] == ".." else lead + found
