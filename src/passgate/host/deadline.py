"""A time limit whose clock can be stopped."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Deadline:
    """Limits the time spent inside all `running()` blocks, not counting the time inside `paused()`.

    Any task may pause it, and pauses may overlap.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._left = seconds
        self._since = 0.0
        self._pauses = 0
        self._timeout: asyncio.Timeout | None = None
        self._holds = 0
        self._held = 0.0
        self._held_since = 0.0

    @property
    def held_up(self) -> float:
        """The seconds for which any `holding()` block was open."""
        return self._held + (time.monotonic() - self._held_since if self._holds else 0)

    @property
    def left(self) -> float:
        return self._left - (time.monotonic() - self._since if self._ticking() else 0)

    def spend(self, seconds: float) -> None:
        """Move the clock on."""
        with self.paused():
            self._left -= seconds

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises TimeoutError when the time is up."""
        async with asyncio.timeout(None) as self._timeout:
            self._start()
            try:
                yield
            finally:
                self._left, self._timeout = self.left, None

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self._ticking():
            self._left -= time.monotonic() - self._since
            self._schedule(None)
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._start()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """A pause for something that is not the agent's doing, and so no part of its duration."""
        if not self._holds:
            self._held_since = time.monotonic()
        self._holds += 1
        try:
            with self.paused():
                yield
        finally:
            self._holds -= 1
            if not self._holds:
                self._held += time.monotonic() - self._held_since

    def _ticking(self) -> bool:
        return self._timeout is not None and not self._pauses

    def _start(self) -> None:
        if self._ticking():
            self._since = time.monotonic()
            self._schedule(asyncio.get_running_loop().time() + self._left)

    def _schedule(self, when: float | None) -> None:
        if self._timeout is not None and not self._timeout.expired():
            self._timeout.reschedule(when)
