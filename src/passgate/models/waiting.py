"""Keep track of a trial's waits for the provider, so that an outage is not taken for a failure."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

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


class _Abandoned(NamedTuple):
    request: object
    trouble: Refusal | None
    silence: float
    """Zero if the wait was an ordinary one, as of an agent that loops or whose guardrail trips."""


class Waits:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._longest = 0.0
        self._wasted = 0.0
        self._ended: float | None = None
        self._abandoned: list[_Abandoned] = []
        self._offset = 0.0
        self.skipped = 0.0
        """Seconds that count as waited for recorded replies, and never passed."""

    @property
    def clock(self) -> float:
        """The agent's time so far, without what the provider's failed replies took."""
        return self._deadline.seconds - self._deadline.left - self._wasted + self._offset

    @property
    def lost(self) -> float:
        """The seconds that went on rate limits and failed replies."""
        return self._deadline.held_up + self._wasted

    def set_clock(self, seconds: float) -> None:
        """So that the times of live replies follow on from those of recorded ones."""
        self._offset += seconds - self.clock

    @property
    def is_late(self) -> bool:
        """Whether so little time is left that a quicker machine would explain it."""
        return self._deadline.left < self._deadline.seconds * _NOTABLE_SHARE

    async def skip(self, seconds: float) -> None:
        """As if the agent had waited so long. If its time runs out meanwhile, that ends this."""
        left = max(self._deadline.left, 0)
        self._longest = max(self._longest, seconds)
        self._deadline.spend(min(seconds, left))
        self.skipped += min(seconds, left)
        if seconds > left:
            await asyncio.sleep(self._deadline.seconds)

    @contextmanager
    def one(self, request: object) -> Iterator[Wait]:
        """Only a reply to an equal `request` makes up for an abandoned one.

        None stands for a request that the agent can do without, such as a probe.
        """
        wait = Wait(self._deadline)
        try:
            yield wait
        except asyncio.CancelledError:
            silence = wait.silence - (time.monotonic() - self._ended if self._ended else 0)
            is_long = silence > 2 * self._longest
            self._abandoned.append(_Abandoned(request, wait.trouble, silence if is_long else 0))
            raise
        else:
            self._abandoned = [a for a in self._abandoned if a.request not in (None, request)]
        finally:
            self._longest = max(self._longest, wait.longest)
            self._wasted += wait.wasted

    def end(self) -> None:
        """The agent has ended, and waits for nothing any more."""
        self._ended = time.monotonic()

    def excuse(self, *, timed_out: bool = False, crashed: bool = False) -> str | None:
        """How the provider is to blame, if it is, for whatever the agent did without its reply."""
        abandoned = [a for a in self._abandoned if timed_out or crashed or a.request is not None]
        if trouble := next((each.trouble for each in abandoned if each.trouble), None):
            return f"the agent stopped while waiting for the provider: {trouble}"
        notable = self._deadline.seconds * _NOTABLE_SHARE if timed_out else _SHORTEST_CLIENT_TIMEOUT
        if (silence := max((each.silence for each in abandoned), default=0)) > notable:
            return f"the provider had sent nothing for {silence:.1f} s"
        if timed_out and self._wasted > notable:
            return f"the provider's failed replies took {self._wasted:.1f} s of the agent's time"
        return None
