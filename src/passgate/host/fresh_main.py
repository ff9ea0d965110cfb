"""The part of `worker_main.py` that gives each trial the state that the user's import left.

The worker forks for each trial, where the copy is as good as a new process. Like that script, this
can import nothing outside the standard library, and must work on Python 3.9.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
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
_MOST_BYTES = 2**20


def watch_seeds() -> None:
    """A generator that the import seeds is to repeat itself, and any other is not."""
    seed = random.Random.seed

    def noting(self: random.Random, a: Any = None, *more: Any, **named: Any) -> None:
        (_UNSEEDED.add if a is None else _UNSEEDED.discard)(self)
        seed(self, a, *more, **named)

    random.Random.seed = noting  # type: ignore[method-assign]
    random.seed = random._inst.seed


class Forks:
    """Made before the user's import, so that what that leaves can be told."""

    def __init__(self) -> None:
        self._own = _descriptors()
        self._written = _Written()
        self._last_words = mmap.mmap(-1, _MOST_BYTES)
        self._began_with: tuple[set[str], object] | None = None
        """In a child, its modules and its settings."""

    def next_trial(self) -> bool:
        """Returns in a new child, or with False where the state cannot be had again."""
        if self._began_with:
            self._end_trial(*self._began_with)
        is_safe, state = self._is_safe(), random.getstate()
        files = self._written.stamps()
        while is_safe:
            gc.freeze()
            if not (child := os.fork()):
                random.setstate(state)
                _reseed()
                _load_certificates_late()
                self._began_with = set(sys.modules), _settings()
                return True
            libraries = self._wait_for(child)
            if self._written.stamps() != files:
                # Only another import puts them back.
                os._exit(0)
            for name in libraries:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            is_safe = not libraries or self._is_safe()
        return False

    def _end_trial(self, modules: set[str], settings: object) -> None:
        """The libraries that it imported on the way are imported once for all later trials."""
        new = [name for name in list(sys.modules) if name not in modules and _is_library(name)]
        words = json.dumps(new if settings == _settings() else []).encode() + b"\n"
        self._last_words.seek(0)
        self._last_words.write(words if len(words) < _MOST_BYTES else b"[]\n")
        os._exit(0)

    def _wait_for(self, child: int) -> list[str]:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if not self._last_words[0]:
            _end_with(code)
        self._last_words.seek(0)
        libraries: list[str] = json.loads(self._last_words.readline())
        self._last_words[0] = 0
        # What the trial started is a part of its state.
        handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        signal.signal(signal.SIGTERM, handler)
        return libraries

    def _is_safe(self) -> bool:
        """Whether a fork is as good as a new process. Only Linux shows that."""
        if not (_OWN / "task").is_dir() or _descriptors() - self._own or _has_own_generator():
            return False
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
            return False
        # NumPy's threads end at the first fork, and start again when they are needed.
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        return len(list((_OWN / "task").iterdir())) == 1


def _descriptors() -> set[str]:
    """The open ones that could carry anything from a trial to the next. A log cannot."""
    found = set()
    for each in (_OWN / "fd").glob("*"):
        with contextlib.suppress(OSError):
            flags = int((_OWN / "fdinfo" / each.name).read_text().split()[3], 8)
            if not (flags & os.O_APPEND or str(each.readlink()).startswith("/dev/")):
                found.add(each.name)
    return found


class _Written:
    """The files and folders that the import writes, such as a mock store. Logs do not count."""

    def __init__(self) -> None:
        self._paths: set[Path] = set()
        self._logs: set[Path] = set()
        self._is_importing = True
        sys.addaudithook(self._note)

    def stamps(self) -> set[tuple[Path, int, int]]:
        self._is_importing, found = False, set()
        for path in {each for own in self._paths for each in (own, *own.rglob("*"))} - self._logs:
            with contextlib.suppress(OSError):
                if path.is_file():
                    found.add((path, path.stat().st_size, path.stat().st_mtime_ns))
        return found

    def _note(self, event: str, given: tuple[Any, ...]) -> None:
        if self._is_importing and event in ("open", "os.mkdir", "sqlite3.connect"):
            flags = given[2] if event == "open" else os.O_RDWR
            if flags & (os.O_WRONLY | os.O_RDWR) and isinstance(given[0], (str, os.PathLike)):
                path = Path(given[0]).absolute()
                # `mkdir` is also tried on folders that are there, which may hold anything.
                if not path.is_dir():
                    (self._logs if flags & os.O_APPEND else self._paths).add(path)


def _load_certificates_late() -> None:
    """Each client that a trial makes would take 25 ms for them, and the gateway has no TLS."""
    if not (ssl := sys.modules.get("ssl")):
        return
    load = ssl.SSLContext.load_verify_locations

    def later(context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if cafile and Path(cafile).is_file():
            vars(context).setdefault("_unloaded", []).append((cafile, capath, cadata))
        else:
            load(context, cafile, capath, cadata)

    def loading_first(method: Any) -> Any:
        def loaded(context: Any, *given: Any, **named: Any) -> Any:
            while unloaded := vars(context).get("_unloaded"):
                load(context, *unloaded[0])
                del unloaded[:1]
            return method(context, *given, **named)

        return loaded

    ssl.SSLContext.load_verify_locations = later
    for name in ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats"):
        setattr(ssl.SSLContext, name, loading_first(getattr(ssl.SSLContext, name)))


def _settings() -> object:
    """On which an import can depend."""
    return dict(os.environ), list(sys.path)


def _is_library(name: str) -> bool:
    file = str(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
    return "-packages/" in file or file.startswith(str(Path(os.__file__).parent))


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
    held = gc.get_referents(*gc.get_objects())
    return any(type(each) in kinds and each is not numpy.mtrand._rand for each in held)
