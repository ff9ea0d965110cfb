"""Histories of merges. Each baseline is made from the trials of the gate before it."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

import numpy as np
from gate_cases import Bench, Touch, blocked, undecided
from gate_suites import even_drop
from gate_world import Agent, Judged, World

from passgate.records import Purpose
from passgate.stats.trials import Side

MERGES = 10
"""In one history, whose figures are the means over its merges."""
BLOCKED_FIRST = 0.3
"""The share of changes whose first push does harm, in the histories of the test for bias."""
EDIT, TOOL = Touch(touched=1.0), Touch()
"""What a prompt edit touches, and a change to one tool."""
MONTH = {"prompt": 6, "tool": 6, "expiry": 2}
"""Besides these, any number of merges that alter no request are free."""
EDITS = 2
"""Of each change to the prompt, each with a gate of its own."""


async def pushed(bench: Bench, world: World, main: Agent, touch: Touch, ours: Agent) -> Judged:
    world.next_change(touch.shares(len(main.rates), bench.random))
    return await world.gate(bench.policy, replace(ours, rewrites=touch is EDIT), main)


async def merged(bench: Bench, world: World, main: Agent, touch: Touch) -> Counter:
    """A harmless change. One that is not green is reworded until it is."""
    found = Counter()
    while True:
        judged = await pushed(bench, world, main, touch, main)
        found.update(pushes=1, gate=judged.rounds, blocked=blocked(judged), open=undecided(judged))
        if not (blocked(judged) or undecided(judged)):
            found["refresh"] = world.merge(replace(main, rewrites=touch is EDIT), judged.draws)
            return found


async def harmless(bench: Bench, touch: Touch) -> dict:
    world, found = bench.world(main := Agent(bench.rates())), Counter()
    for _ in range(MERGES):
        found.update(await merged(bench, world, main, touch))
    return {
        "blocked": found["blocked"] / found["pushes"],
        "inconclusive": found["open"] / found["pushes"],
        "gate": found["gate"] / MERGES,
        "refresh": found["refresh"] / MERGES,
        "in all": (found["gate"] + found["refresh"]) / MERGES,
        "bias": stored_rate(world) - main.rates.mean(),
    }


async def harmful(bench: Bench, touch: Touch, drop: float = 0, falls_from: float = 0) -> dict:
    """After a harmless merge of its kind. `falls_from` is the rate of a task that falls to zero."""
    rates = bench.rates()
    broken = rates.argmax()
    rates[broken] = falls_from or rates[broken]
    world = bench.world(main := Agent(rates))
    await merged(bench, world, main, touch)
    world.next_change(shares := touch.shares(len(rates), bench.random))
    if falls_from:
        ours = Agent(np.where(np.arange(len(rates)) == broken, 0, rates), rewrites=True)
    elif touch is EDIT:
        ours = Agent(even_drop(drop)(rates), rewrites=True)
    else:
        ours = Agent(rates, harm=replace(touch, drop=drop).harm(rates, shares))
    judged = await world.gate(bench.policy, ours, main)
    return row(judged)


async def halves(bench: Bench, touch: Touch) -> dict:
    """Fifty merges of an agent that passes half of the time. Some first do harm in one tool."""
    random, tasks = bench.random, len(bench.rates())
    world, stopped = bench.world(main := Agent(np.full(tasks, 0.5))), 0
    ours = replace(main, rewrites=touch is EDIT)
    for _ in range(50):
        world.next_change(TOOL.shares(tasks, random))
        kept = None
        if random.random() < BLOCKED_FIRST:
            first = await world.gate(bench.policy, replace(ours, harm=1), main)
            stopped += blocked(first)
            # The fix leaves the trials that do not reach the tool as they were.
            kept = {
                slot: draw
                for slot, draw in first.draws.items()
                if slot.purpose is Purpose.TOP_UP
                or (slot.side is Side.CANDIDATE and not draw.reaches)
            }
            world.seed += 2
        judged = await world.gate(bench.policy, ours, main, kept=kept)
        if not (blocked(judged) or undecided(judged)):
            world.merge(ours, (kept or {}) | judged.draws)
    return row() | {"blocked": stopped / 50, "bias": stored_rate(world) - 0.5}


def row(judged: Judged | None = None) -> dict:
    figures = dict.fromkeys(
        ["blocked", "inconclusive", "gate", "refresh", "in all", "bias"], np.nan
    )
    if not judged:
        return figures
    return figures | {
        "blocked": blocked(judged),
        "inconclusive": undecided(judged),
        "gate": judged.rounds,
    }


def stored_rate(world: World) -> float:
    return fmean(each.rate for each in world.stored.sample(Side.STORED).tallies.values())


async def month(bench: Bench) -> dict:
    """In rounds."""
    world, paid = bench.world(main := Agent(bench.rates())), Counter()
    for kind, touch, edits in (("prompt", EDIT, EDITS), ("tool", TOOL, 1)):
        for _ in range(MONTH[kind]):
            for _ in range(edits - 1):
                paid[f"{kind} gates"] += (await pushed(bench, world, main, touch, main)).rounds
            found = await merged(bench, world, main, touch)
            paid.update({f"{kind} gates": found["gate"], f"{kind} merges": found["refresh"]})
    paid["expiry"] = MONTH["expiry"] * world.size
    return {**paid, "in all": paid.total(), "trials": paid.total() * len(main.rates)}


async def play(bench: Bench, case, *arguments) -> dict:
    return await case(bench, *arguments)


HISTORY_TABLES = {
    "merges": (
        play,
        {
            "all touched, harmless": (harmless, EDIT),
            "all touched, 5 points": (harmful, EDIT, 0.05),
            "all touched, 10 points": (harmful, EDIT, 0.10),
            "a task falls from 99%": (harmful, EDIT, 0, 0.99),
            "a task falls from 90%": (harmful, EDIT, 0, 0.9),
            "one tool, harmless": (harmless, TOOL),
            "one tool, 5 points": (harmful, TOOL, 0.05),
            "one tool, 10 points": (harmful, TOOL, 0.10),
            "50 merges of prompt edits": (halves, EDIT),
            "50 merges of tool changes": (halves, TOOL),
        },
    ),
    "month": (month, {"a month": ()}),
}
