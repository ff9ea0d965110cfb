"""The files that belong to the agent, and are laid into each trial.

They are found anew in every run, or a change that adds one would not be measured.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from passgate.errors import InputError
from passgate.host.installations import installation_of, is_installation
from passgate.host.links import children, files_through, plain, real
from passgate.suite import mentions
from passgate.suite.agent_config import IN_HOME
from passgate.suite.documents import YamlFile
from passgate.suite.presets import ANYWHERE
from passgate.suite.program_files import needed_files
from passgate.suite.shipping import is_local, is_private
from passgate.suite.skills import SKILL, Skill, offered_places, plugin_skills
from passgate.suite.suite import Suite
from passgate.suite.task_paths import TaskPaths

_PROSE = (".md", ".txt")
_AT_SKILL = re.compile(r"(?:~/)?\.\w+/skills/([^/]+)/SKILL\.md")


class AgentFiles:
    """Raises InputError where it cannot tell whether a file is to be laid in."""

    def __init__(self, suite: Suite, own: TaskPaths | None = None) -> None:
        self._project = project = suite.project
        agent = project.config.agent
        self._named = agent.files
        self._reads = agent.reads
        self._anywhere = [e.removeprefix(ANYWHERE) for e in self._reads if ANYWHERE in e]
        self._sought: set[Path] = set()
        self.laid: dict[str, list[Path]] = {}
        """By place. Several instructions for one place are joined."""
        self.yielding: set[str] = set()
        """Places where a fixture's own file stays, such as an imported package.json."""
        self.linked: dict[str, Path] = {}
        """Folders of installed packages, by place. A trial gets a link to each."""
        if not (self._named or self._reads or agent.skills or agent.plugins):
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
        self._add_offered()

    @property
    def sources(self) -> set[Path]:
        return {source for sources in self.laid.values() for source in sources}

    @property
    def skills(self) -> dict[Path, Skill]:
        """Those that a preset should offer its model from the start, by their folders."""
        agent, root = self._project.config.agent, self._project.root
        found = {
            files[0].parent: Skill.at(files[0].parent, root)._replace(name=named[1])
            for place, files in self.laid.items()
            if (named := _AT_SKILL.fullmatch(place))
        }
        folders = (e for name in agent.plugins or () for e in plugin_skills(plain(root / name)))
        found |= {each: Skill.at(each, root) for each in folders}
        return {folder: each for folder, each in found.items() if each.is_for_model}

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
            source = self._allowed(plain(self._project.root / name), "files", place)
            self.laid |= {at: [file] for at, file in self._files(place, source)}

    def _add_offered(self) -> None:
        project, agent = self._project, self._project.config.agent
        for key in ("skills", "plugins"):
            for name in getattr(agent, key) or ():
                self._sought.add(self._allowed(plain(project.root / name), key))

        def is_out(path: Path) -> bool:
            if self._is_installed(path):
                return False
            return self._own.is_secret(path) or is_private(path, project) or is_local(path, project)

        for place, source in offered_places(agent, project.root, is_out).items():
            if self._is_installed(source) and not (source / SKILL).exists():
                self.linked[place] = source
                continue
            for at, file in self._files(place, source, shipped=True):
                self.laid.setdefault(at, [file])

    def _allowed(self, source: Path, *keys: str) -> Path:
        if self._own.is_secret(source) or real(source) in self._project.top.parents:
            name = os.path.relpath(source, self._project.root)
            cause = f"{name!r} holds the suite's own files, which the agent must not see"
            raise self._mistake(cause, *keys)
        return source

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
                    one, other = (os.path.relpath(e, self._project.root) for e in (there[0], file))
                    cause = f"both {one} and {other} would be laid in as {at}; name one in `files`"
                    raise self._mistake(cause)
                there.append(file)

    def _read_by_program(self) -> Iterator[tuple[str, Path]]:
        names = [name.removeprefix(ANYWHERE) for name in self._reads]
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

    def _files(
        self, place: str, source: Path, *, shipped: bool = False
    ) -> Iterator[tuple[str, Path]]:
        """With `shipped`, and of the whole repository, only what its users would get."""
        project, top = self._project, self._project.top
        self._sought |= {source, real(source)}
        is_whole = real(source) in self._levels

        def skip(path: Path) -> bool:
            if path != source and self._is_installed(path):
                self.linked[str(Path(place, path.relative_to(source)))] = path
                return True
            if self._own.is_aside(path) or (path != source and is_private(path, project)):
                return True
            return (shipped or is_whole) and is_local(path, project)

        # The search never enters the top, so that a link cannot lead it to the whole repository.
        starts = children(source) if is_whole else [source]
        for file in (each for start in starts for each in files_through(start, skip, top)):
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

    def _is_installed(self, path: Path) -> bool:
        return path not in self._project.tracked_folders and path.is_dir() and is_installation(path)

    def _rule(self, place: str) -> str | None:
        """The key of `files` that is nearest above the place."""
        return next((str(e) for e in (place, *Path(place).parents) if str(e) in self._named), None)

    def _follow(self, place: str, source: Path) -> None:
        """Add what the file mentions, and what that does."""
        if source.suffix in mentions.SETTINGS and place.removeprefix(IN_HOME).count("/") < 2:
            for name in mentions.in_settings(source):
                self._add_mentioned([(_within("", name), e / name) for e in self._levels])
                self._add_needed(name)
        elif place.endswith(_PROSE) or source.suffix in _PROSE:
            for name in mentions.imports(source):
                # What would lie outside the workspace is joined to the file that imports it.
                beside = _within(place, name) or place
                options: list[tuple[str | None, Path]] = [
                    *((beside, each.parent / name) for each in (source, real(source))),
                    *((_within("", name), each / name) for each in self._levels),
                ]
                self._add_mentioned(options, imported=True)

    def _add_needed(self, name: str) -> None:
        """The modules, data and packages of a program that the settings start."""
        level = next((each for each in self._levels if os.path.isfile(each / name)), None)  # noqa: PTH113
        if not (level and _within("", name)):
            return
        program, own = plain(level / name), self._own
        if packages := installation_of(program, level):
            self.linked[str(packages.relative_to(level))] = packages
            return
        needed = needed_files(
            self._project, [program], lambda e: own.is_secret(e) or bool(own.used(e))
        )
        for file in sorted(each for each in needed if level in each.parents):
            place = str(file.relative_to(level))
            rule = self._rule(place)
            if place not in self.laid and (not rule or self._named[rule]):
                self.laid[place] = [file]
                self.yielding.add(place)
                self._sought.add(file)
        if program.suffix in mentions.OF_NODE:
            above = (e / "node_modules" for e in program.parents if e.is_relative_to(level))
            self.linked |= {str(e.relative_to(level)): e for e in above if e.is_dir()}

    def _add_mentioned(
        self, options: list[tuple[str | None, Path]], *, imported: bool = False
    ) -> None:
        for place, path in options:
            file = plain(path)
            if not place or self._project.top not in file.parents or os.path.isdir(file):  # noqa: PTH112
                continue
            self._sought.add(file)
            is_aside = self._own.is_secret(file) or installation_of(file, self._project.top)
            if not os.path.isfile(file) or is_aside:  # noqa: PTH113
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
