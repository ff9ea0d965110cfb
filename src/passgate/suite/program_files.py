"""What a program of the repository needs beside itself, such as an MCP server or a hook."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from passgate.host.installations import installation_of
from passgate.host.links import plain
from passgate.suite import mentions
from passgate.suite.suite import Project


def needed_files(
    project: Project, starts: Iterable[Path], skip: Callable[[Path], bool]
) -> set[Path]:
    """Found by reading the source. Data must be tracked, as a file such as .env holds keys."""
    top, pending, found = project.top, list(starts), set[Path]()
    while pending:
        program = pending.pop()
        if program.suffix not in mentions.PROGRAMS:
            continue
        folders = [each for each in program.parents if each.is_relative_to(top)]
        for name in set(mentions.in_program(program)):
            paths = (plain(folder / name) for folder in folders)
            file = next((e for e in paths if top in e.parents and os.path.isfile(e)), None)  # noqa: PTH113
            if not file or file in found or skip(file) or installation_of(file, top):
                continue
            is_tracked = file in project.tracked and not file.name.startswith(".env")
            if is_tracked or file.suffix in mentions.PROGRAMS:
                found.add(file)
                pending.append(file)
    return found
