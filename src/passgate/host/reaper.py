"""End passgate's process groups even if passgate itself is killed outright.

Run as a script, this reads `+GROUP` and `-GROUP` lines. When its input closes, which the system
sees to however passgate ends, it kills the groups that are still listed.
"""

import os
import signal
import sys
from contextlib import suppress
from functools import cache


@cache
def _pipe() -> int:
    read, write = os.pipe()
    os.posix_spawn(
        sys.executable,
        [sys.executable, "-I", "-S", __file__],
        {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
        file_actions=[
            (os.POSIX_SPAWN_DUP2, read, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ],
        # Out of reach of a signal to passgate's group. conda-forge's Python lacks `setsid=True`.
        setpgroup=0,
    )
    os.close(read)
    return write


def watch(group: int) -> None:
    with suppress(BrokenPipeError):
        os.write(_pipe(), b"+%d\n" % group)


def end(group: int) -> None:
    """Kill a watched group now."""
    _kill(group)
    with suppress(BrokenPipeError):
        os.write(_pipe(), b"-%d\n" % group)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _serve() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        _kill(group)


if __name__ == "__main__":
    _serve()
