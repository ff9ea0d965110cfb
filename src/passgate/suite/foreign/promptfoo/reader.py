"""Open the files that a config names, within the repository and within limits."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from wcmatch import glob

from passgate.host.files import read_text
from passgate.host.links import real
from passgate.suite.documents import FILE_LIMIT, YamlFile
from passgate.suite.foreign.promptfoo.nunjucks import Renderer, TemplateMistake
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.source import Source

FILE = "file://"
DATA = (".yaml", ".yml", ".json")
CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".rb", ".go", ".sh")
_GLOB = glob.GLOBSTAR | glob.BRACE


def names_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def is_code(name: str) -> bool:
    """A function's name may follow the file's."""
    return name.endswith(CODE) or name.rpartition(":")[0].endswith(CODE)


class Reader:
    """Of one config."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.config = Part.of(source.document)
        self._folder = source.document.path.parent
        self._allowed = (source.top.resolve(), self._folder.resolve())
        self._renderer = Renderer()
        self.name = cache(source.name)
        self.text = cache(lambda path: read_text(path, FILE_LIMIT))
        self._document = cache(lambda path: YamlFile(path, foreign=True))

    def paths(self, named: Part, folder: Path | None = None) -> list[Path]:
        """The files that a name or a glob stands for. Paths start at the config's folder."""
        written, folder = named.expect(str), folder or self._folder
        name = written.removeprefix(FILE)
        if "://" in name or "{{" in name or "\0" in name or len(name) > 1000:
            raise named.mistake(f"{written[:80]!r} is not read; name a file in the repository")
        path = folder / name
        if os.path.isfile(path) or not glob.is_magic(name, flags=_GLOB):  # noqa: PTH113
            found = [self._inside(path, named)]
        else:
            # No search starts outside.
            fixed = next(e for e in Path(name).parents if not glob.is_magic(str(e), flags=_GLOB))
            self._inside(folder / fixed, named)
            try:
                names = glob.glob(name, flags=_GLOB | glob.NODIR, root_dir=folder)
            except Exception as error:  # The library's limit has no public class.
                raise named.mistake(f"{name[:80]!r} cannot be searched: {error}") from error
            found = [self._inside(folder / each, named) for each in sorted(names)]
        if not (found and all(map(os.path.isfile, found))):
            raise named.mistake(f"there is no file {name[:100]!r}; paths start at {folder}")
        return found

    def data(self, path: Path) -> Part:
        return Part.of(self._document(path))

    def hide(self, path: Path) -> Path:
        self.source.private.add(path)
        return path

    def listed(self, part: Part) -> Iterator[Part]:
        """Its members, where a file of YAML or JSON stands for those that it holds."""
        for member in part.each():
            if not names_file(member.value):
                yield member
                continue
            for path in self.paths(member):
                if path.suffix not in DATA:
                    raise member.mistake(f"{path.name} is not read here; use YAML or JSON")
                yield from self.data(self.hide(path)).each()

    def render(self, template: Part, values: Mapping[str, Any]) -> str:
        try:
            return self._renderer.render(template.expect(str), values)
        except TemplateMistake as error:
            raise template.mistake(f"the template cannot be filled: {error}") from error

    def spend(self, part: Part, characters: int) -> None:
        try:
            self._renderer.spend(characters)
        except TemplateMistake as error:
            raise part.mistake(str(error)) from error

    def leave_out(self, part: Part, name: str, why: str, skipped: set[str]) -> None:
        """Raises InputError unless `skip` has the name."""
        if name not in self.source.skip:
            raise part.mistake(f"{why}; to leave it out, add `skip: [{name}]` beside `from`")
        skipped.add(name)

    def _inside(self, path: Path, named: Part) -> Path:
        """A pull request must not put the machine's files, or its secrets, into a task."""
        file = real(path)
        below = next((file.relative_to(e) for e in self._allowed if file.is_relative_to(e)), None)
        if below is None:
            raise named.mistake(f"{named.value[:80]!r} leads out of the repository")
        if ".git" in below.parts or file.name.startswith(".env") or file.suffix == ".env":
            raise named.mistake(f"{named.value[:80]!r} may hold secrets, so it is not read")
        return path
