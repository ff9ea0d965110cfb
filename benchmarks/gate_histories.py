"""Histories of merges. Each baseline is made from the trials of the gate before it."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

import numpy as np
from gate_cases import Bench, Touch, blocked, by_rules, undecided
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
    world, found, rules = bench.world(main := Agent(bench.rates())), Counter(), Counter()
    for _ in range(MERGES):
        rules.update({rule: int(e) for rule, e in by_rules(bench, world, main.rates).items()})
        found.update(await merged(bench, world, main, touch))
    return {
        "blocked": found["blocked"] / found["pushes"],
        "inconclusive": found["open"] / found["pushes"],
        "gate": found["gate"] / MERGES,
        "refresh": found["refresh"] / MERGES,
        "in all": (found["gate"] + found["refresh"]) / MERGES,
        "bias": stored_rate(world) - main.rates.mean(),
        **{rule: blocks / MERGES for rule, blocks in rules.items()},
    }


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
    return {"blocked": stopped / 50, "bias": stored_rate(world) - 0.5}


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


HISTORY_TABLES = {
    "merges": (harmless, {"prompt edits": (EDIT,), "tool changes": (TOOL,)}),
    "bias": (halves, {"prompt edits": (EDIT,), "tool changes": (TOOL,)}),
    "month": (month, {"a month": ()}),
}
