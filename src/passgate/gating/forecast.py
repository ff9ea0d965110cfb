"""What the gate can be expected to spend and to catch: its own loop, on made-up trials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, log
from random import Random
from statistics import fmean, median_low
from typing import NamedTuple

from passgate.gating.loop import findings, recording_number, settle
from passgate.gating.setup import Setup
from passgate.records import Code, Outlook, Purpose, Status
from passgate.stats.belief import Belief
from passgate.stats.measures import Measure, shares, violates
from passgate.stats.pairs import Pair
from passgate.stats.tasktests import MOST_TRIALS_OF_A_TASK, can_be_convicted
from passgate.stats.trials import Outcome, Side, Slot, Trials
from passgate.suite.config import FULL_TRIALS
from passgate.verdict.effects import EFFECTS, Effect

POWER = 0.8

_SIMULATED_TASKS = 6_000
"""Over all rehearsals of one question. Large suites vary little, and so need few."""
_FEWEST_REHEARSALS, _MOST_REHEARSALS = 12, 120


class Rehearsed(NamedTuple):
    outlook: Outlook
    paid_trials: float
    reliable_tasks: int
    below_floor: float | None


async def forecast(stored: Trials, setup: Setup, touched: Mapping[str, float]) -> Rehearsed:
    """The same baseline always gives the same forecast. Each task needs a graded trial in it.

    If `setup` reuses, `touched` is the share of each task's trials that leave their recordings.
    """
    if setup.thin:
        # The base agent is there for the top-ups alone.
        setup = replace(setup, has_base=True, is_live=False)
    policy, tallies = setup.policy, stored.sample(Side.STORED).only(setup.tasks).tallies
    # A look at metrics takes much longer than one at counts.
    times = min(_SIMULATED_TASKS // len(tallies), _MOST_REHEARSALS) // (4 if policy.metrics else 1)
    times = max(times, _FEWEST_REHEARSALS)
    harmless = _Rehearsal(stored, setup, touched)
    below = 0
    for _ in range(times):
        trials = await harmless.play()
        below += bool(policy.floor and Code.BELOW_FLOOR in harmless.blocks(trials))

    level = shares(policy, baseline_violates=violates(tallies))[Measure.PASSES].tasks / len(tallies)
    size = FULL_TRIALS if setup.thin else 0
    pairs = (Pair(e.passed, e.graded, 0, 0).with_baseline_of(size) for e in tallies.values())
    reliable = sum(can_be_convicted(pair, level) for pair in pairs)
    rounds = sum(policy.fixed_rounds().get(task, policy.max_rounds) for task in tallies)
    rounds += sum(max(size, policy.max_rounds) - e.graded for e in tallies.values()) if size else 0
    outlook = Outlook(
        tasks=len(tallies),
        baseline_trials=median_low(each.graded for each in tallies.values()),
        max_rounds=policy.max_rounds,
        expected_trials=harmless.spent / times,
        most_trials=rounds + reliable * (MOST_TRIALS_OF_A_TASK - 1),
        detectable_drop=await _detectable_drop(
            _Rehearsal(stored, replace(setup, reuses=False), {}), times
        ),
    )
    return Rehearsed(outlook, harmless.paid / times, reliable, policy.floor and below / times)


async def _detectable_drop(rehearsal: "_Rehearsal", times: int) -> float | None:
    """By the search of Robbins and Monro (1951): each miss tries a larger drop, and each catch a
    smaller one, in steps that balance where a share `POWER` is caught."""
    whole = rehearsal.belief.suite_rate
    if not (whole and await rehearsal.catches(whole)):
        return None
    tried = [min(log(rehearsal.setup.policy.detect), log(whole))]
    for number in range(times):
        caught = await rehearsal.catches(exp(tried[-1]))
        tried.append(min(tried[-1] + 3 * (POWER - caught) / (number + 4), log(whole)))
    return round(exp(fmean(tried[times // 2 :])), 3)


class _Rehearsal:
    """Pass rates are drawn to fit the baseline. All else is as in one of its trials."""

    def __init__(self, stored: Trials, setup: Setup, touched: Mapping[str, float]) -> None:
        self.setup = setup
        self.spent = self.paid = 0
        self._stored, self._touched = stored, touched
        self._sample = stored.sample(Side.STORED).only(setup.tasks)
        self.belief = Belief.fit((e.passed, e.graded) for e in self._sample.tallies.values())
        self._random = Random(0)
        self._rates: dict[str, float] = {}
        self._kept = 1.0
        """The share of its passes that the change keeps."""

    async def play(self, drop: float = 0) -> Trials:
        belief, draw = self.belief, self._random.betavariate
        self._kept = 1 - belief.loss(drop) if drop else 1
        self._rates = {
            task: draw(each.passed + belief.passes, each.failed + belief.failures)
            for task, each in self._sample.tallies.items()
        }
        return await settle(self._stored, self.setup, self._run)

    async def catches(self, drop: float) -> bool:
        """Not by the floor, which can block without any drop."""
        return bool(self.blocks(await self.play(drop)) - {Code.BELOW_FLOOR})

    def blocks(self, trials: Trials) -> set[Code]:
        found = findings(trials, self.setup).findings
        return {each.code for each in found if EFFECTS[each.code] is Effect.BLOCK}

    async def _run(self, slots: Sequence[Slot], trials: Trials) -> dict[Slot, Outcome]:
        self.spent += sum(slot.purpose is not Purpose.PROOF for slot in slots)
        return {slot: self._trial(slot) for slot in slots}

    def _trial(self, slot: Slot) -> Outcome:
        own, random = self._sample.outcomes[slot.task], self._random
        if slot.purpose is Purpose.PROOF:
            recorded = own[slot.round % len(own)]
            return recorded._replace(recorded=recorded.status)
        number = recording_number(slot, self.setup) if self.setup.reuses else None
        has_recording = number is not None and number < len(own)
        if has_recording and random.random() >= self._touched[slot.task]:
            return own[number or 0]._replace(touched=False)
        self.paid += 1
        like = random.choice(own)
        rate = self._rates[slot.task] * (self._kept if slot.side is Side.CANDIDATE else 1)
        status = Status.PASS if random.random() < rate else Status.FAIL
        return Outcome(status, like.violated, touched=has_recording or None, values=like.values)
