"""Charge an agent the time that its recorded replies took, without waiting for it."""

import asyncio
import math
import time
from collections.abc import Sequence

from passgate.models.waiting import Waits
from passgate.records import Exchange

_PATIENCE = 1.0
"""Real seconds for an agent to do again what it did while it waited for a reply."""
_POLL = 0.002


class Pace:
    """Requests that ran side by side share their time, and are answered in the recorded order."""

    def __init__(self, exchanges: Sequence[Exchange], waits: Waits) -> None:
        self._waits = waits
        self._own = [each for each in exchanges if not each.setup]
        self._asked: set[int] = set()
        self._done: set[int] = set()
        self._reached = 0.0
        """The time in the recording up to which the agent has been charged."""
        self._in_step = True

    def leave(self) -> None:
        """The agent no longer follows the recording, so nothing in it is waited for."""
        self._own = []

    async def wait_for(self, exchange: Exchange) -> None:
        """For one that got no reply, this ends only if the agent is now more patient."""
        began = time.monotonic()
        self._asked.add(id(exchange))
        try:
            while self._in_step and not exchange.setup and self._awaits_others(exchange):
                self._in_step = time.monotonic() - began < min(exchange.seconds, _PATIENCE)
                await asyncio.sleep(_POLL)
            start = max(exchange.start, self._reached) if self._in_step else exchange.start
            self._reached = max(self._reached, 0 if exchange.setup else exchange.end)
            start = exchange.end if exchange.in_real_time else start
            await self._waits.skip(max(exchange.end - start - (time.monotonic() - began), 0))
            if not exchange.setup:
                self._waits.set_clock(self._reached + _POLL)
        finally:
            self._done.add(id(exchange))
        if not exchange.answered:
            await (self._waits.skip(math.inf) if self._waits.is_late else asyncio.sleep(_PATIENCE))

    def _awaits_others(self, exchange: Exchange) -> bool:
        return any(
            id(other) not in (self._done if other.end < exchange.end else self._asked)
            for other in self._own
            if other.start < exchange.end and exchange.start < other.end
        )
