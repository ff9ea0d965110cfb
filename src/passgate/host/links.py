"""Find what paths lead to, through folders and links."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from passgate.host.files import LITTER


def real(path: Path) -> Path:
    """Unlike `resolve`, it does not raise for a link that leads to itself."""
    return Path(os.path.realpath(path))


def plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(each for each in folder.iterdir() if each.name not in LITTER)
    return []


def reached(paths: Iterable[Path], top: Path, skip: Callable[[Path], bool]) -> set[Path]:
    """The files and links in these paths, and those that the links lead to, at their true places.

    `top` itself is never entered, and no folder outside it.
    """
    pending, seen, found = list(paths), set[Path](), set[Path]()
    while pending:
        path = pending.pop()
        if path in seen or top not in path.parents or skip(path):
            continue
        seen.add(path)
        way = [path, *path.parents][: len(path.parts) - len(top.parts)]
        if link := next(filter(os.path.islink, reversed(way)), None):
            found.add(link)
            pending.append(real(link) / path.relative_to(link))
        elif os.path.isfile(path):  # noqa: PTH113 (a word may be too long for a name)
            found.add(path)
        else:
            pending += children(path)
    return found


def files_through(path: Path, skip: Callable[[Path], bool], *way: Path) -> Iterator[Path]:
    """The files in it, named through its links. A link that leads back up is not followed."""
    if skip(path):
        return
    if os.path.isfile(path):  # noqa: PTH113
        yield path
    elif not any(each.is_relative_to(real(path)) for each in (*way, real(path.parent))):
        for child in children(path):
            yield from files_through(child, skip, *way, real(path))
