"""Look list prices up without starting a process, which would take a second for each test."""

from concurrent.futures import Future
from functools import cache

from passgate.models import prices_main


@cache
def listed(*arguments):
    """A command that is run with `fresh=True` does start one."""
    found, done = prices_main._listed(*arguments), Future()
    done.set_result(prices_main._tiers(found) if found else [])
    return done
