"""Do many things, a few at a time."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from passgate.host.descriptors import affordable

Item = TypeVar("Item")

_STAGGER_SECONDS = 0.001
"""Workers that start together stay in step: all wait for the provider, then all need the CPU."""


async def for_each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[object]], concurrency: int
) -> None:
    """Start them in order. The first exception cancels the rest, and is raised as it is."""
    pending = deque(items)

    async def worker() -> None:
        while pending:
            await work(pending.popleft())
            # Work that never waits, as a script's does, must still let a Ctrl-C through.
            await asyncio.sleep(0)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(affordable(min(concurrency, len(pending)))):
                group.create_task(worker())
                await asyncio.sleep(_STAGGER_SECONDS)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
