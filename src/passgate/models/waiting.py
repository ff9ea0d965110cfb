"""Keep track of a trial's waits for the provider, so that an outage is not taken for a failure."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from passgate.host.deadline import Deadline
from passgate.models.faults import Refusal

_NOTABLE_SHARE = 0.1
"""Of the agent's time limit."""
_SHORTEST_CLIENT_TIMEOUT = 0.5


class Wait:
    """One request's wait, over all its tries."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.trouble: Refusal | None = None
        """Why it has been held up, if no word has come since."""
        self.relayed = False
        """Whether the agent has had part of the reply, so that it is too late to try again."""
        self.longest = 0.0
        self.wasted = 0.0
        self._sent = self._last_word = time.monotonic()

    @property
    def silence(self) -> float:
        return time.monotonic() - self._last_word

    def sent(self) -> None:
        self._sent = self._last_word = time.monotonic()

    def heard(self) -> None:
        self.longest = max(self.longest, self.silence)
        self._last_word = time.monotonic()
        self.trouble = None

    def failed(self, refusal: Refusal) -> None:
        self.trouble = refusal
        self.wasted += time.monotonic() - self._sent


class Waits:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._longest = 0.0
        self._wasted = 0.0
        self._abandoned_after = 0.0
        self._abandoned_in: Refusal | None = None

    @contextmanager
    def one(self) -> Iterator[Wait]:
        wait = Wait(self._deadline)
        try:
            yield wait
        except asyncio.CancelledError:
            self._abandoned_after = max(self._abandoned_after, wait.silence)
            self._abandoned_in = wait.trouble or self._abandoned_in
            raise
        else:
            self._abandoned_after, self._abandoned_in = 0.0, None
        finally:
            self._longest = max(self._longest, wait.longest)
            self._wasted += wait.wasted

    def excuse(self, *, timed_out: bool) -> str | None:
        """How the provider is to blame, if it is, for an agent that timed out or crashed."""
        if self._abandoned_in:
            return f"the agent stopped while waiting for the provider: {self._abandoned_in}"
        notable = self._deadline.seconds * _NOTABLE_SHARE if timed_out else _SHORTEST_CLIENT_TIMEOUT
        # An agent that loops also ends in the middle of a request, but after an ordinary wait.
        if self._abandoned_after > max(notable, 2 * self._longest):
            return f"the provider had sent nothing for {self._abandoned_after:.1f} s"
        if timed_out and self._wasted > notable:
            return f"the provider's failed replies took {self._wasted:.1f} s of the agent's time"
        return None
