"""Fit the number of trials at once to the number of files that may be open."""

import logging
import resource
from contextlib import suppress
from functools import cache

log = logging.getLogger(__name__)

_RESERVED = 64
_FOR_A_TRIAL = 16
"""Pipes to its agent, tools and checks, and connections to the gateway, the model and the judge."""


def affordable(concurrency: int) -> int:
    """`concurrency`, if the limit on open files can be raised far enough, or else what fits."""
    needed = _RESERVED + _FOR_A_TRIAL * concurrency
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return concurrency
    wanted = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    # macOS has a ceiling of its own below the hard limit.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    fits = max(1, (soft - _RESERVED) // _FOR_A_TRIAL)
    if fits < concurrency:
        _tell_once(fits, soft)
    return min(fits, concurrency)


@cache
def _tell_once(fits: int, limit: int) -> None:
    log.warning(
        "Running %d at once, as only %d files may be open. For more, raise `ulimit -n` by %d each.",
        *(fits, limit, _FOR_A_TRIAL),
    )
