"""Keep track of a trial's waits for the provider, so that an outage is not taken for a failure."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from passgate.blame.refusals import Refusal
from passgate.blame.trials import NOTABLE_SHARE, Abandoned
from passgate.host.deadline import Deadline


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
        self.wasted = 0.0
        self._ended: float | None = None
        self._abandoned: list[tuple[object, Abandoned]] = []
        self._offset = 0.0
        self.skipped = 0.0
        """Seconds that count as waited for recorded replies, and never passed."""

    @property
    def clock(self) -> float:
        """The agent's time so far, without what the provider's failed replies took."""
        return self._deadline.seconds - self._deadline.left - self.wasted + self._offset

    @property
    def abandoned(self) -> list[Abandoned]:
        return [each for _, each in self._abandoned]

    @property
    def lost(self) -> float:
        """The seconds that went on rate limits and failed replies."""
        return self._deadline.held_up + self.wasted

    def set_clock(self, seconds: float) -> None:
        """So that the times of live replies follow on from those of recorded ones."""
        self._offset += seconds - self.clock

    @property
    def is_late(self) -> bool:
        """Whether so little time is left that a quicker machine would explain it."""
        return self._deadline.left < self._deadline.seconds * NOTABLE_SHARE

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
            left = Abandoned(request is not None, wait.trouble, silence if is_long else 0)
            self._abandoned.append((request, left))
            raise
        else:
            self._abandoned = [each for each in self._abandoned if each[0] not in (None, request)]
        finally:
            self._longest = max(self._longest, wait.longest)
            self.wasted += wait.wasted

    def end(self) -> None:
        """The agent has ended, and waits for nothing any more."""
        self._ended = time.monotonic()
