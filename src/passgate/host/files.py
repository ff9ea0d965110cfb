"""Read the user's files, with errors that name the file and the cause."""

import errno
import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Collection, Generator, Iterator
from datetime import UTC, datetime
from pathlib import Path

from passgate.errors import InputError

MEGABYTE = 1024 * 1024
FILE_TIME = datetime(2020, 1, 1, 12, tzinfo=UTC).timestamp()
"""Of all that is in a workspace, so that a listing is the same in every trial."""

LITTER = frozenset(
    {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"}
)
"""Names that tools leave behind by themselves. They are no part of a fixture or of a change."""
INSTALLED = frozenset({"node_modules", ".venv", "venv"})
"""Untracked folders of packages, which any copy of the code shares with the checkout."""
ABSENT = "absent"
"""The digest of a file that is not there."""

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""The errors of a write that does not fit."""

_NOT_UTF8 = "the file is not UTF-8 text; save it as UTF-8"
_UNDECODED = re.compile("[\udc80-\udcff]")


def check_size(path: Path, limit: int) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise unreadable(path, error) from error
    if size > limit:
        raise InputError(
            path, f"the file has {size / MEGABYTE:,.1f} MB, and the limit is {limit // MEGABYTE} MB"
        )


def read_text(path: Path, limit: int) -> str:
    check_size(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise unreadable(path, error) from error
    except UnicodeDecodeError as error:
        raise undecodable(path, error) from error


def text_lines(path: Path, limit: int) -> Generator[str, None, None]:
    """What `read_text` gives, a line at a time."""
    check_size(path, limit)
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for line, text in enumerate(file, start=1):
                if not text.isascii() and _UNDECODED.search(text):
                    raise InputError(path, _NOT_UTF8, line)
                yield text
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(path, f"cannot be read: {error.strerror or error}")


def with_place(error: Exception) -> str:
    """Its message. A write that finds no room names no file, and most go to temporary ones."""
    if isinstance(error, OSError) and error.errno in NO_ROOM and not error.filename:
        return f"{error.strerror}; temporary files go to {tempfile.gettempdir()} (TMPDIR)"
    return str(error)


def undecodable(path: Path, error: UnicodeDecodeError) -> InputError:
    return InputError(path, _NOT_UTF8, error.object.count(b"\n", 0, error.start) + 1)


def walk(
    folder: Path, skip: Collection[str] = LITTER, without: Collection[str] = ()
) -> Iterator[tuple[str, Path]]:
    """Everything but the folders below `folder`, with its relative name. Links are not followed.

    `skip` has names at any depth, and `without` has relative ones.
    """
    pending = [("", folder)]
    while pending:
        prefix, current = pending.pop()
        with os.scandir(current) as entries:
            for entry in entries:
                if entry.name in skip or prefix + entry.name in without:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append((f"{prefix}{entry.name}/", Path(entry.path)))
                else:
                    yield prefix + entry.name, Path(entry.path)


def digest(path: Path) -> str:
    """A hash of a file's bytes, or of where a link points."""
    if path.is_symlink():
        return f"link:{path.readlink()}"
    if not path.is_file():
        return "special" if path.exists() else ABSENT
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_tree(folder: Path, without: Collection[str] = ()) -> dict[str, str]:
    return {name: digest(path) for name, path in walk(folder, without=without)}


def remove(path: Path) -> None:
    """Whatever is there, even a folder that was made read-only. No link is followed."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return
    if not stat.S_ISDIR(mode):
        path.unlink()
        return
    path.chmod(0o700)
    for each in list(path.iterdir()):
        remove(each)
    path.rmdir()
