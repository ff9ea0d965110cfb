"""Find the folders that programs need in order to run, where those lie outside the system's."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from passgate.host.files import INSTALLED
from passgate.host.links import children, plain, real

_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
"""Of a prefix. Its `share` can be a user's own data, as in ~/.local."""
_MANAGED = ("versions", "installs")
_MANAGER_PARTS = (*_MANAGED, "bin", "lib", "libexec", "plugins", "version", "pyenv.d", "rbenv.d")
_INTERPRETERS = ("python", "python3", "node")


def is_installation(folder: Path) -> bool:
    """Whether it holds installed packages, and so nothing of the project's own."""
    marks = (folder / "pyvenv.cfg", folder / "conda-meta")
    return folder.name in INSTALLED or any(map(os.path.exists, marks))


def installation_of(path: Path, top: Path) -> Path | None:
    """The one below `top` that the path lies in."""
    below = (each for each in reversed([path, *path.parents]) if top in each.parents)
    return next(filter(is_installation, below), None)


@cache
def needed(program: str, search_path: str, private: tuple[Path, ...], home: str) -> frozenset[Path]:
    """For the program and all those on the search path.

    Of a folder that holds the home, other trials or a `private` folder, or is part of a project,
    only the programs are needed, and nothing that lies beside them.
    """
    folders = [plain(Path(e)) for e in search_path.split(os.pathsep) if e.startswith("/")]
    wanted = {each for folder in folders for each in (folder, *_around(folder))}
    wanted = wanted.union(*(_of_program(name, search_path) for name in (program, *_INTERPRETERS)))
    guarded = [*private, real(Path(home)), real(Path(tempfile.gettempdir()))]
    found: set[Path] = set()
    for path in filter(os.path.exists, wanted):
        target = real(path)
        top = next((each for each in private if target.is_relative_to(each)), None)
        if top and (packages := installation_of(target, top)):
            found |= {path, packages}
        elif path.is_file() or not (top or any(each.is_relative_to(target) for each in guarded)):
            found.add(path)
        elif path in folders:
            found |= {e for e in children(path) if e.is_file() and os.access(e, os.X_OK)}
    return frozenset(found)


@cache
def _of_program(name: str, search_path: str) -> frozenset[Path]:
    """With those of the links that lead to it, and of its interpreter."""
    program = shutil.which(name, path=search_path)
    if not (program and program.startswith("/")):
        return frozenset()
    path, found = Path(program), set[Path]()
    while path not in found:
        found |= {path, *_around(path.parent)}
        if path.is_symlink():
            path = plain(path.parent / path.readlink())
    found |= {each for each in path.parents if each.name == "node_modules"}
    with suppress(OSError), path.open("rb") as file:
        shebang = re.match(rb"#!\s*(/\S+)", file.read(256))
        if shebang and (interpreter := os.fsdecode(shebang[1])) != name:
            found |= _of_program(interpreter, search_path)
    return frozenset(found)


def _around(folder: Path) -> Iterator[Path]:
    """The installation that a folder of programs belongs to."""
    prefix = folder.parent
    if prefix.name == "node_modules":
        yield prefix
    elif folder.name == "shims" and any(os.path.isdir(prefix / e) for e in _MANAGED):  # noqa: PTH112
        yield from (prefix / part for part in _MANAGER_PARTS)
    elif folder.name in ("bin", "sbin"):
        yield folder
        yield from (prefix / part for part in _PARTS)
        with suppress(OSError):
            if base := re.search(r"^home *= *(/.+)$", (prefix / "pyvenv.cfg").read_text(), re.M):
                yield from (Path(base[1]).parent / part for part in _PARTS)
