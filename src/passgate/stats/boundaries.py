"""How small the suite test's p-value must be after each round, so that all looks share a level.

The differences after successive rounds share one baseline and their earlier rounds. That makes
them a Brownian motion seen at times 1 / (1/baseline trials + 1/rounds), to which the alpha
spending of Lan and DeMets (1983) applies.
"""

from functools import lru_cache
from math import ceil, sqrt

import numpy as np
from scipy.special import ndtr

from passgate.stats.exact import Floats

_CELL = 0.004
_REACH = 8.0
"""In standard deviations: where the normal distribution is taken to end."""


@lru_cache(maxsize=256)
def look_levels(
    level: float, base_trials: float, rounds: int, *, tops_up: bool = False
) -> tuple[float, ...]:
    """One level for each round. The chance that a harmless change meets any is `level`.

    With `tops_up`, the baseline never has fewer trials than there have been rounds.
    """
    ours = np.arange(1, rounds + 1)
    information = 1 / (1 / (np.maximum(base_trials, ours) if tops_up else base_trials) + 1 / ours)
    times = information / information[-1]
    # Spending with the square of time keeps most for the last looks, which see small drops best.
    spends = np.diff(level * times**2, prepend=0.0)
    half = round(_REACH / _CELL)
    upper_edges = (np.arange(-half, half + 1) + 0.5) * _CELL
    unblocked = np.zeros(len(upper_edges))
    unblocked[half] = 1.0
    levels = []
    for time, elapsed, spend in zip(times, np.diff(times, prepend=0.0), spends, strict=True):
        below = np.cumsum(np.convolve(unblocked, _step(elapsed), mode="same"))
        boundary = np.interp(spend, below, upper_edges)
        levels.append(float(ndtr(boundary / sqrt(time))))
        unblocked = np.diff(np.maximum(below - spend, 0.0), prepend=0.0)
    return tuple(levels)


def _step(variance: float) -> Floats:
    """The chance of moving by each number of cells."""
    cells = ceil(_REACH * sqrt(variance) / _CELL - 0.5)
    edges = (np.arange(-cells, cells + 2) - 0.5) * _CELL
    return np.diff(ndtr(edges / sqrt(variance)))
