"""No place stays idle, and no verdict depends on which trials were quick."""

import asyncio
import random

import pytest

from passgate.gating.loop import findings, settle
from passgate.gating.scheduler import Scheduler
from passgate.gating.setup import Setup
from passgate.stats.trials import Side, Slot, Trials
from support.gates import ENDINGS, steady

PASS, FAIL = ENDINGS["pass"], ENDINGS["fail"]


def run(trial, tasks, places, stored=(PASS,) * 10):
    setup = Setup(list(steady(tasks)), has_base=True)

    async def play():
        scheduler = Scheduler(setup, trial, places)
        try:
            async with asyncio.timeout(30):
                table = Trials.of(dict.fromkeys(setup.tasks, stored))
                trials = await settle(table, setup, scheduler.run)
                await scheduler.finish()
        finally:
            await scheduler.aclose()
        return findings(trials, setup).decision()

    return asyncio.run(play())


def test_the_next_round_starts_while_a_slow_trial_is_still_running():
    second_round, busy, most = asyncio.Event(), set(), []

    async def trial(slot, repeated):
        busy.add(slot)
        most.append(len(busy))
        if slot.round:
            second_round.set()
        await (second_round.wait() if slot == Slot(Side.CANDIDATE, "t0") else asyncio.sleep(0))
        busy.remove(slot)
        return PASS

    assert (run(trial, 8, 3).verdict, max(most), len(most)) == ("pass", 3, 16)


def test_retests_and_the_base_agents_trials_run_several_at_a_time():
    busy, most = set(), {}

    async def trial(slot, repeated):
        busy.add(slot)
        await asyncio.sleep(0)
        most[slot.purpose] = max(most.get(slot.purpose, 0), len(busy))
        busy.remove(slot)
        return FAIL if (slot.side, slot.task) == ("candidate", "t0") else PASS

    assert run(trial, 50, 16).broken_tasks == ["t0"]
    assert min(most["retest"], most["drift"]) >= 4


def test_quick_trials_do_not_decide():
    def agent(slow):
        async def trial(slot, repeated):
            passed = random.Random(repr(slot)).random() < 0.7
            is_slow = passed == slow and slot.task == "t0"
            await asyncio.sleep(0.03 * is_slow)
            return PASS if passed else FAIL

        return trial

    stored = (PASS,) * 7 + (FAIL,) * 3
    assert run(agent(True), 6, 4, stored) == run(agent(False), 6, 4, stored)


def test_a_trial_that_raises_ends_the_rest():
    cancelled = []

    async def trial(slot, repeated):
        if slot.task == "t1":
            raise OSError("the disk is full")
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(slot.task)

    with pytest.raises(OSError, match="disk is full"):
        run(trial, 2, 2)
    assert cancelled == ["t0"]
