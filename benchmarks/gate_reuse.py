"""Simulated pull requests and merges whose trials start from the baseline's recordings."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from passgate import GatePolicy, Verdict
from passgate.gating.drift import rule_out_drift
from passgate.gating.reference import Reference
from passgate.records import Purpose, Tally
from passgate.stats.decline import slow_decline
from passgate.stats.outcomes import Outcome
from passgate.stats.rounds import Rounds
from passgate.stats.twins import Twins
from passgate.verdict.decide import decide

FLAKE = 0.3


@dataclass(frozen=True)
class Case:
    drop: float = 0
    """All of it falls on touched trials, as far as they have passes to lose."""
    repeat: float = 0
    """The chance that a continued trial repeats main's outcome."""
    touched: float | None = None
    """Of every task's trials. Otherwise it is 90% in a quarter of the tasks, and 2% in the rest."""
    flaky: str | None = None
    """A `tool` or a `grader` that fails at random, and fails the trial with it."""
    drift: float = 0
    reuse: bool = True


def both(name: str, **keys) -> dict:
    return {f"{name}, repeats {r:g}": (Case(repeat=r, **keys),) for r in (0, 0.5)}


def drops(name: str, **keys) -> dict:
    sizes = {"harmless": 0, "5 points": 0.05, "10 points": 0.10}
    return {k: v for n, d in sizes.items() for k, v in both(f"{name}{n}", drop=d, **keys).items()}


REUSES = {
    **drops(""),
    **both("harmless, flaky tool", flaky="tool"),
    **both("harmless, flaky grader", flaky="grader"),
    **both("harmless, 10-point drift", drift=0.10),
    **both("harmless, 20-point drift", drift=0.20),
    **both("5 points, 10-point drift", drop=0.05, drift=0.10),
    **drops("80% touched, ", touched=0.8),
    **drops("all touched, ", touched=1.0),
    "no reuse, harmless": (Case(reuse=False, touched=1.0),),
    "no reuse, 5 points": (Case(0.05, reuse=False, touched=1.0),),
    "no reuse, 10 points": (Case(0.10, reuse=False, touched=1.0),),
}
# Each merge, and how many there are.
HISTORIES = {
    "seven 2-point drops": (Case(0.02), 7),
    "the same, all touched": (Case(0.02, touched=1.0), 7),
    "50 harmless merges": (Case(), 50),
    "the same, all fresh": (Case(touched=1.0), 50),
}


class Trial(NamedTuple):
    solved: bool
    """Whatever the flaky part did."""
    flaked: bool
    reaches: bool
    """It gets to what the change touches."""
    live: bool = True
    recording: "Trial | None" = None

    @property
    def passed(self) -> bool:
        return self.solved and not self.flaked


def touched_shares(case: Case, tasks: int, random: np.random.Generator) -> np.ndarray:
    if case.touched is not None:
        return np.full(tasks, case.touched)
    return np.where(random.permutation(tasks) < round(tasks / 4), 0.9, 0.02)


class Agent:
    """As the candidate, or as a base agent that is proven."""

    def __init__(self, case: Case, rates, shares, random, recordings=None) -> None:
        self.case, self.rates, self.shares, self.random = case, rates, shares, random
        self.recordings = recordings or {}
        self.harm = min(1.0, case.drop / (rates * shares).mean())
        self.drift = min(1.0, case.drift / rates.mean())
        self.paid, self.gate, self.baseline = 0, None, None
        self.rounds, self.retests = defaultdict(list), defaultdict(list)

    def run(self, task: str, recording: Trial | None, *, live: bool | None = None) -> Trial:
        path, again, luck, harm, drift, flake = self.random.random(6).tolist()
        flaked = self.case.flaky is not None and flake < FLAKE
        reaches = recording.reaches if recording else path < self.shares[int(task)]
        if live is None:
            live = (
                not recording
                or reaches
                or (self.case.flaky == "tool" and flaked != recording.flaked)
            )
        if recording and (not live or again < self.case.repeat):
            solved = recording.solved
        else:
            solved = luck < self.rates[int(task)]
        solved = solved and not (reaches and harm < self.harm) and not (live and drift < self.drift)
        self.paid += live
        return Trial(bool(solved), flaked, bool(reaches), bool(live), recording)

    async def step(self, baseline: dict, partners: dict, policy: GatePolicy) -> bool:
        if baseline is not self.baseline:
            self.gate = self.gate or Rounds(baseline, policy, partners)
            self.gate.hold_to(baseline, partners)
            self.baseline = baseline
        for task in (batch := self.gate.next_batch()):
            retest = self.gate.purpose(task) is Purpose.RETEST
            done = (self.retests if retest else self.rounds)[task]
            unused = self.recordings.get(task, [])[len(done) + policy.max_rounds * retest :]
            done.append(self.run(task, next(iter(unused), None)))
            record(self.gate, task, done[-1])
        return bool(batch)

    def weigh(self, baseline: dict, partners: dict, policy: GatePolicy):
        return self.gate.weigh(baseline, partners)

    def tried(self, task: str) -> list[Trial]:
        return self.rounds[task] + self.retests[task]

    async def open(self) -> bool:
        return True

    async def prove(self, live: dict) -> None:
        return None

    async def drive(self, check, candidate) -> None:
        while batch := check.next_batch():
            for task in batch:
                theirs = candidate.tried(task)[len(self.rounds[task]) :]
                self.rounds[task].append(
                    self.twin(task, theirs[0]) if theirs else self.run(task, None)
                )
                record(check, task, self.rounds[task][-1])

    async def twins(self, tasks, candidate) -> Twins:
        for task in tasks:
            for ours, theirs in (
                (self.rounds, candidate.rounds),
                (self.retests, candidate.retests),
            ):
                ours[task] += [self.twin(task, each) for each in theirs[task][len(ours[task]) :]]
        return Twins(
            {task: tally(self.tried(task)) for task in tasks},
            {task: [Outcome(each.passed) for each in self.rounds[task]] for task in tasks},
        )

    def twin(self, task: str, theirs: Trial) -> Trial:
        return self.run(task, theirs.recording, live=theirs.live or None)


def record(test, task: str, trial: Trial) -> None:
    touched = trial.live if trial.recording else None
    test.record(task, "pass" if trial.passed else "fail", touched=touched)


def tally(trials: list[Trial]) -> Tally:
    passed = sum(each.passed for each in trials)
    return Tally(passed=passed, failed=len(trials) - passed)


def reusing_pull(simulation, case: Case) -> dict:
    random, policy = simulation.random, simulation.policy
    rates = simulation.suite.draw(random)
    shares = touched_shares(case, len(rates), random)
    main = Agent(replace(case, drop=0, drift=0), rates, shares, random)
    stored = {
        task: [main.run(task, None) for _ in range(simulation.baseline_trials)]
        for task in map(str, range(len(rates)))
    }
    recordings = stored if case.reuse else {}
    partners = {task: [Outcome(e.passed) for e in trials] for task, trials in recordings.items()}
    reference = Reference({task: tally(each) for task, each in stored.items()}, partners=partners)
    candidate = Agent(case, rates, shares, random, recordings)
    base = Agent(replace(case, drop=0), rates, shares, random)
    asyncio.run(reference.measure(candidate, policy))
    first, paid = reference.weigh(candidate, policy), candidate.paid
    _, weighed = asyncio.run(rule_out_drift(candidate, reference, base, policy))
    verdict = decide(weighed.findings, weighed.statistics).verdict
    return {
        "true drop": candidate.harm * (rates * shares).mean(),
        "gate alone": bool(first.blocks),
        "rounds": paid / len(rates),
        "with check": verdict is Verdict.REGRESSION,
        "all rounds": (candidate.paid + base.paid) / len(rates),
        "inconclusive": verdict is Verdict.INCONCLUSIVE,
        "paired": first.pairing is not None,
    }


def history(simulation, case: Case, merges: int) -> dict:
    """Each refresh draws anew the trials that its merge touches."""
    random = simulation.random
    rates = simulation.suite.draw(random)
    size = (len(rates), simulation.baseline_trials)
    passed, earlier = random.random(size) < rates[:, None], []
    for merge in range(merges + 1):
        if merge:
            shares = touched_shares(case, len(rates), random)
            harm = min(1.0, case.drop / (rates * shares).mean())
            anew = random.random(size) < rates[:, None] * (1 - harm)
            passed = np.where(random.random(size) < shares[:, None], anew, passed)
            rates = rates * (1 - harm * shares)
        counts = {str(task): (int(n), size[1]) for task, n in enumerate(passed.sum(axis=1))}
        if slow_decline(earlier, counts, simulation.policy.alpha):
            return {"warned": True, "merges": merge}
        earlier.append(counts)
    return {"warned": False, "merges": merges}
