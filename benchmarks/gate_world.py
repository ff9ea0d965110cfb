"""A simulated provider and two agents. They answer the product's own loop, as live trials do."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import NamedTuple

import numpy as np

from passgate import Decision, GatePolicy
from passgate.gating.loop import findings, origin, recording_number, settle
from passgate.gating.setup import Setup
from passgate.records import Purpose, Status
from passgate.stats.trials import Fault, Outcome, Side, Slot, Trials
from passgate.suite.config import FULL_TRIALS, THIN_TRIALS

FLAKE = 0.3
SPREAD = 0.5
"""The standard deviation of the logarithm of one task's tokens."""
OUTLIERS = 0.02
"""The share of trials that cost ten times as much."""

MISHAPS = {
    "fault": Outcome(Status.ERROR, fault=Fault.PROVIDER),
    "silence": Outcome(Status.ERROR, fault=Fault.TIMEOUT),
    "timeout": Outcome(Status.FAIL, fault=Fault.TIMEOUT),
    "grader": Outcome(Status.ERROR, fault=Fault.GRADER),
    "ungradable": Outcome(Status.ERROR, fault=Fault.UNGRADABLE),
}
"""A timeout is laid on the provider if that was silent, and otherwise on the agent."""


@dataclass(frozen=True)
class Agent:
    rates: np.ndarray
    harm: float = 0
    """The share of passes that it loses among the trials that reach what the change touches."""
    drift: float = 0
    """The share of passes that it loses among the trials that go live."""
    violations: float = 0
    mishap: tuple[str, float] = ("fault", 0)
    tokens: np.ndarray | None = None
    scores: np.ndarray | None = None
    model: str = "first"
    rewrites: bool = False
    """It has another prompt than main's, so all of its trials go live."""


class Burst(NamedTuple):
    mishap: str
    share: float
    trials: range
    """Counted from the gate's first."""


class Draw(NamedTuple):
    outcome: Outcome
    solved: bool
    """Whatever the flaky part did."""
    flaked: bool
    reaches: bool
    recording: "Draw | None"


class Judged(NamedTuple):
    decision: Decision
    rounds: float
    """Those that were paid for, by both agents."""
    alone: "Judged | None" = None
    """What it was before the base agent was asked whether it fell too."""
    draws: dict[Slot, Draw] | None = None


class World:
    """Main's baseline is measured as this is made."""

    def __init__(
        self,
        main: Agent,
        baseline_trials: int | None,
        seed: int,
        shares: np.ndarray | None = None,
        repeat: float = 0,
        flaky: str | None = None,
    ) -> None:
        """With `shares`, trials are reused, and so many of each task's reach what is touched.

        `repeat` is the chance that a continued trial ends as main's did. `flaky` is a `tool` or a
        `grader` that fails at random, and fails the trial with it.
        """
        self.seed, self.shares, self.repeat, self.flaky = seed, shares, repeat, flaky
        self.random = Random(seed)
        self.tasks = [str(number) for number in range(len(main.rates))]
        # A flaky part keeps the refresh's replay from proving the base agent.
        self.size = baseline_trials or (FULL_TRIALS if flaky else THIN_TRIALS)
        self._store({t: [self.draw(main, t) for _ in range(self.size)] for t in self.tasks})

    def _store(self, drawn: dict[str, list[Draw]]) -> None:
        self.recordings = {t: [e for e in own if e.outcome.graded] for t, own in drawn.items()}
        self.stored = Trials.of({t: [e.outcome for e in own] for t, own in drawn.items()})

    def next_change(self, shares: np.ndarray | None) -> None:
        """It touches another place, and has its own luck."""
        self.seed, self.shares = self.seed + 2, shares
        self.random = Random(self.seed)
        for task, own in self.recordings.items() if shares is not None else ():
            own[:] = (e._replace(reaches=self.random.random() < shares[int(task)]) for e in own)

    def merge(self, change: Agent, draws: dict[Slot, Draw]) -> float:
        """Refresh, with the first rounds of the change's last gate. It gives the rounds paid."""
        drawn, paid = {task: [] for task in self.tasks}, 0
        for task, number in product(self.tasks, range(self.size)):
            if not (draw := draws.get(Slot(Side.CANDIDATE, task, round=number))):
                recording = self.recordings[task][number] if self.shares is not None else None
                draw = self.draw(change, task, recording)
                paid += draw.outcome.touched is not False
            outcome = draw.outcome._replace(touched=None)
            drawn[task].append(draw._replace(outcome=outcome, recording=None))
        self._store(drawn)
        return paid / len(self.tasks)

    async def gate(
        self,
        policy: GatePolicy,
        change: Agent,
        base: Agent | None,
        burst: Burst | None = None,
        kept: dict[Slot, Draw] | None = None,
    ) -> Judged:
        """Every gate of one world has the same luck, for as long as it asks for the same trials.

        `kept` are the trials of an earlier push that this one leaves as they were.
        """
        self.random = Random(self.seed + 1)
        if self.size == THIN_TRIALS and "max_rounds" not in policy.model_fields_set:
            policy = policy.model_copy(update={"max_rounds": FULL_TRIALS})
        setup = Setup(
            self.tasks,
            policy,
            thin=self.size if self.size < FULL_TRIALS else None,
            reuses=self.shares is not None,
            has_base=bool(base),
        )
        draws: dict[Slot, Draw] = {}
        spent, alone = Counter(), []

        def trial(slot: Slot, trials: Trials) -> Outcome:
            own = self.recordings[slot.task]
            if slot.purpose is Purpose.PROOF:
                return self.replay(own[slot.round % len(own)])
            if kept and slot in kept:
                return draws.setdefault(slot, kept[slot]).outcome
            recording, live = None, False
            if setup.reuses and (first := origin(slot, trials)):
                recording, live = draws[first].recording, bool(draws[first].outcome.touched)
            elif setup.reuses and (number := recording_number(slot, setup)) is not None:
                recording = own[number] if number < len(own) else None
            agent = base if slot.side is Side.BASE else change
            if burst and spent["paid"] in burst.trials:
                agent = replace(agent, mishap=(burst.mishap, burst.share))
            draws[slot] = self.draw(agent, slot.task, recording, live=live)
            spent["paid"] += draws[slot].outcome.touched is not False
            return draws[slot].outcome

        def judged(trials: Trials, setup: Setup) -> Judged:
            return Judged(findings(trials, setup).decision(), spent["paid"] / len(self.tasks))

        async def run(slots, trials):
            if (
                slots[0].purpose in (Purpose.DRIFT, Purpose.RETEST)
                and slots[0].side is Side.BASE
                and not alone
            ):
                without = policy.model_copy(update={"drift": False})
                alone.append(judged(trials, replace(setup, policy=without)))
            return {slot: trial(slot, trials) for slot in slots}

        end = judged(await settle(self.stored, setup, run), setup)
        return end._replace(alone=alone[0] if alone else end, draws=draws)

    def draw(
        self, agent: Agent, task: str, recording: Draw | None = None, *, live: bool = False
    ) -> Draw:
        luck, number = self.random.random, int(task)
        flaked = self.flaky is not None and luck() < FLAKE
        if recording and not agent.rewrites:
            reaches = recording.reaches
            live = live or reaches or (self.flaky == "tool" and flaked != recording.flaked)
        else:
            reaches, live = self.shares is None or luck() < self.shares[number], True
        if recording and not agent.rewrites and (not live or luck() < self.repeat):
            solved = recording.solved
        else:
            solved = luck() < agent.rates[number]
        lost = (reaches and agent.harm and luck() < agent.harm) or (
            live and agent.drift and luck() < agent.drift
        )
        solved, touched = bool(solved and not lost), bool(live) if recording else None
        mishap, share = agent.mishap
        if share and live and luck() < share:
            outcome = MISHAPS[mishap]._replace(touched=touched)
        else:
            violated = bool(agent.violations) and luck() < agent.violations
            status = Status.PASS if solved and not (flaked or violated) else Status.FAIL
            models = (("alias", agent.model),) if live else recording.outcome.models
            values = {} if agent.tokens is None else self.values(agent, number)
            outcome = Outcome(status, violated, touched=touched, values=values, models=models)
        return Draw(outcome, solved, flaked, bool(reaches), recording)

    def replay(self, recording: Draw) -> Outcome:
        """The base agent is main's, so only a flaky part makes a difference."""
        then = recording.outcome._replace(recorded=recording.outcome.status)
        if not self.flaky or (flaked := self.random.random() < FLAKE) == recording.flaked:
            return then
        if self.flaky == "tool":
            return then._replace(doubt="requests-differ")
        return then._replace(status=Status.PASS if recording.solved and not flaked else Status.FAIL)

    def values(self, agent: Agent, task: int) -> dict[str, float]:
        random, score = self.random, agent.scores[task]
        tokens = float(agent.tokens[task]) * math.exp(random.gauss(0, SPREAD))
        tokens *= 10 if random.random() < OUTLIERS else 1
        return {
            "tokens": tokens,
            "cost": tokens * math.exp(random.gauss(0, 0.1)) / 1e6,
            "grounded": random.betavariate(5 * score, 5 * (1 - score)),
        }
