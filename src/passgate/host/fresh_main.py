"""The part of `worker_main.py` that gives each trial the state that the user's import left.

The worker forks for each trial, where the copy is as good as a new process. Like that script, this
can import nothing outside the standard library, and must work on Python 3.9.
"""

from __future__ import annotations

import contextlib
import gc
import mmap
import os
import random
import signal
import sys
import weakref
from pathlib import Path
from typing import Any

_UNSEEDED: weakref.WeakSet[random.Random] = weakref.WeakSet([random._inst])
_OWN = Path("/proc/self")


def watch_seeds() -> None:
    """A generator that the import seeds is to repeat itself, and any other is not."""
    seed = random.Random.seed

    def noting(self: random.Random, a: Any = None, *more: Any, **named: Any) -> None:
        (_UNSEEDED.add if a is None else _UNSEEDED.discard)(self)
        seed(self, a, *more, **named)

    random.Random.seed = noting  # type: ignore[method-assign]
    random.seed = random._inst.seed


def descriptors() -> set[str]:
    """The open ones that could carry anything from a trial to the next. A log cannot."""
    found = set()
    for each in (_OWN / "fd").glob("*"):
        with contextlib.suppress(OSError):
            flags = int((_OWN / "fdinfo" / each.name).read_text().split()[3], 8)
            if not (flags & os.O_APPEND or str(each.readlink()).startswith("/dev/")):
                found.add(each.name)
    return found


def can_fork(own: set[str]) -> bool:
    """`own` are the descriptors from before the import. Only Linux shows what it left."""
    if not (_OWN / "task").is_dir() or descriptors() - own or _has_own_generator():
        return False
    with contextlib.suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
        return False
    # NumPy's threads end at the first fork, and start again when they are needed.
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    return len(list((_OWN / "task").iterdir())) == 1


def fork_for_each_trial() -> mmap.mmap:
    """Returns in one child after another. A child that is to be followed writes to the result."""
    state, is_over = random.getstate(), mmap.mmap(-1, 1)
    gc.freeze()
    while child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if not is_over[0]:
            _end_with(code)
        is_over[0] = 0
        # What the trial started is a part of its state.
        handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        signal.signal(signal.SIGTERM, handler)
    random.setstate(state)
    _reseed()
    return is_over


def _end_with(code: int) -> None:
    if code < 0:
        with contextlib.suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _reseed() -> None:
    for each in list(_UNSEEDED):
        each.seed()
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    if numpy and getattr(numpy.mtrand._rand._bit_generator, "_seed_seq", True) is not None:
        numpy.seed()
    if torch:
        torch.seed()


def _has_own_generator() -> bool:
    """One of NumPy's, which would draw the same numbers in every trial."""
    if not (numpy := sys.modules.get("numpy.random")):
        return False
    kinds = numpy.Generator, numpy.RandomState
    return any(type(each) in kinds and each is not numpy.mtrand._rand for each in gc.get_objects())
