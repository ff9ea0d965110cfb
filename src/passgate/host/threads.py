"""Do slow file work away from the event loop, where it would run on every agent's clock."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

from passgate.host.cancelling import uninterrupted

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Few enough to leave processors to the agents. In asyncio's own pool, this work would hold up
# the look-up of the provider's address.
_POOL = ThreadPoolExecutor(max(2, (os.cpu_count() or 1) // 2), "passgate-files")


async def in_thread(
    work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Cancelling drops work that has not begun, and waits for work that has."""
    job = _POOL.submit(work, *args, **kwargs)
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        if not job.cancel():
            with suppress(Exception):
                await uninterrupted(asyncio.wrap_future(job))
        raise
