"""Rewrite a command that works in a project's folder, so that it works in a trial's workspace."""

import os
import re
import shutil
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from passgate.errors import UsageError
from passgate.suite.documents import explain
from passgate.suite.strict import Argv

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SETTING = re.compile(r"(?:[\w-]+=)?")


def rooted_command(command: str, root: Path, environ: Mapping[str, str]) -> list[str]:
    """The words of `command`, with the project's files named from {root}."""
    try:
        words = TypeAdapter[list[str]](Argv).validate_python(command)
    except ValidationError as error:
        cause = explain(error)[1] if command.strip() else "it is empty"
        raise UsageError(f"--command: {cause}") from error
    rooted = [_rooted(word, root) for word in words]
    if "/" not in words[0] and shutil.which(words[0], path=environ.get("PATH")):
        rooted[0] = words[0]
    if folder := _folder_of_module(words):
        rooted.insert(0, f"PYTHONPATH={_from_root(folder, root)}")
    # Only a shell reads NAME=value before a program.
    return ["env", *rooted] if _ASSIGNMENT.match(rooted[0]) else rooted


def _rooted(word: str, root: Path) -> str:
    """A folder counts only if it has a slash: in `npm test`, the word is no path."""
    value = _SETTING.sub("", word, count=1)
    path = Path(value)
    try:
        exists = path.is_file() or ("/" in value and path.is_dir())
    except OSError:
        return word
    if not exists or (path.is_absolute() and not path.is_relative_to(root)):
        return word
    return word.removesuffix(value) + _from_root(path, root)


def _from_root(path: Path, root: Path) -> str:
    # Not resolved: a virtual environment's python works only through its link.
    return f"{{root}}/{os.path.relpath(path, root)}".removesuffix("/.")


def _folder_of_module(words: list[str]) -> Path | None:
    """`python -m agent` finds the module through the current folder, which a trial changes."""
    for flag, module in pairwise(words):
        top = module.partition(".")[0]
        is_local = top.isidentifier() and (Path(top).is_dir() or Path(f"{top}.py").is_file())
        if flag == "-m" and is_local:
            return Path()
    return None
