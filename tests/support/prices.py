"""Look list prices up without starting a process, which would take a second for each test."""

from concurrent.futures import Future
from functools import cache

from passgate.models import prices, prices_main


@cache
def listed(*arguments):
    """A command that is run with `fresh=True` does start one."""
    found, done = prices_main._listed(*arguments), Future()
    tiers = prices_main._tiers(found) if found else []
    done.set_result([(start, prices.Price(**rates)) for start, rates in tiers])
    return done
