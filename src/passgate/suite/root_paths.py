"""Read the paths that the words of a command name as {root}/..."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from passgate.host.links import plain

ROOT = "{root}/"
_END = re.compile(r"""[\s"'`\\;&|<>():,=*?\[\]${}]|\Z""")
_OPEN_ENDED = ("*", "?", "[", "$", "{")


def root_paths(words: Iterable[str], root: Path) -> list[Path]:
    """A word may be a flag, a list of paths, JSON or a whole shell script."""
    # A shell script may quote the placeholder alone.
    texts = (re.sub(r"""\{root\}["']/""", ROOT, word) for word in words)
    rests = (rest for text in texts for rest in text.split(ROOT)[1:])
    return list(dict.fromkeys(plain(root / _name(rest.lstrip("/"), root)) for rest in rests))


def _name(rest: str, root: Path) -> str:
    """The longest that exists, as a name may hold spaces too. Of a glob, its folder."""
    names = [rest[: end.start()] for end in _END.finditer(rest)]
    if found := next((name for name in reversed(names) if os.path.lexists(root / name)), None):
        return found
    is_open = rest.startswith(_OPEN_ENDED, len(names[0]))
    return names[0].rpartition("/")[0] if is_open else names[0]
