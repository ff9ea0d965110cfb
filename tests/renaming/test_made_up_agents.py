"""Agents with ids and dates in many formats, in every wire format, plain and streamed."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from passgate.models.formats import FORMATS
from support.orders import DATES, IDS, TIMES, Shop, World

AGENTS = 15
"""For each wire format, plain and streamed."""
everywhere = pytest.mark.parametrize(
    ("api", "streams"), [(str(api), streams) for api in FORMATS for streams in (False, True)]
)


def recorded(api, streams, number):
    """A world some days after a refresh, its agent, and the recording."""
    rng = random.Random(f"{api} {streams} {number}")
    shop = Shop(api, streams, rng.choice([*IDS]), rng.choice(DATES), rng.choice(TIMES))
    start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(rng.uniform(0, 730))
    world = World(rng.random(), start)
    first = world.refresh(shop)
    assert first.passed
    world.later(days=rng.choice([0, 1, 1, 2, 13]), hours=rng.uniform(0, 24))
    return world, shop, first.recording


def changes_to(shop, rng):
    return {
        "today": timedelta(rng.choice([-30, 1, 2, 365])),
        "deadline": shop.deadline + timedelta(rng.choice([-1, 30, 365])),
        "date": "%Y.%m.%d",
        "expiry": rng.choice([3, 31]),
        "campaign": IDS["uuid"](rng),
        "ids": "hex" if shop.ids == "uuid" else "uuid",
        "swaps": True,
        "amount": 1350000,
        "confirmation": "cancelled",
    }


@everywhere
def test_the_unchanged_agent_is_free_and_right(api, streams):
    trials = [world.trial(*rest) for world, *rest in map(made(api, streams), range(AGENTS))]
    assert all(each.passed or each.reuse.outdated for each in trials)
    assert sum(each.same and each.passed and not each.paid for each in trials) >= 0.95 * AGENTS


@everywhere
def test_no_changed_request_is_the_same_and_every_continuation_is_accepted(api, streams):
    for world, shop, recording in map(made(api, streams), range(3)):
        for key, value in changes_to(shop, world.rng).items():
            changed = replace(shop, **{key: value})
            assert not world.trial(changed, recording, live=False).same, key
            live = world.trial(changed, recording)
            assert not (live.same or live.reuse.refused), key
            assert live.passed or live.reuse.outdated or key == "swaps", key


@everywhere
def test_a_change_to_the_last_tool_pays_from_there_and_leaves_one_recording(api, streams):
    for world, shop, recording in map(made(api, streams), range(4)):
        for status in ("booked", "sent"):
            shop = replace(shop, confirmation=status)
            continued = world.refresh(shop, recording)
            assert (continued.paid, continued.passed) == (1, True)
            world.later(days=1, minutes=7)
            again = world.refresh(shop, continued.recording)
            assert (again.paid, again.passed) == (0, True)
            recording = again.recording


def made(api, streams):
    return lambda number: recorded(api, streams, number)
