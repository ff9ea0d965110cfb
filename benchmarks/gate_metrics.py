"""Simulated pull requests against a gate that also tests three metrics and a slice."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from passgate import GatePolicy, Verdict
from passgate.gating.drift import rule_out_drift
from passgate.gating.reference import Reference
from passgate.records import Code, Purpose, Tally
from passgate.stats.rounds import Rounds
from passgate.stats.twins import Twins
from passgate.verdict.decide import decide

METRICS = {"cost": "25%", "tokens": "25%", "grounded": 0.05}
SLICES = {"critical": {"rounds": 10, "tasks": ["0", "1", "2"]}}
SPREAD = 0.5
"""The standard deviation of the logarithm of one task's tokens. Between tasks it is 1."""
OUTLIERS = 0.02
"""The share of trials that cost ten times as much."""
VIOLATIONS = 0.005


@dataclass(frozen=True)
class Case:
    tasks: int | None = None
    """The first so many of the suite."""
    tokens: float = 1
    dearer_tasks: float = 1
    """The share of the tasks whose tokens are multiplied."""
    score: float = 0
    critical: float = 0.95
    drop: float = 0
    broken: bool = False
    drift: float = 1
    """Multiplies the tokens of the base agent too."""
    on: tuple[str, ...] = ("constraints", "metrics", "slices")


def each_added(name: str, **keys) -> dict:
    added = {"no added test": (), "constraints": ("constraints",), "3 metrics": ("metrics",)}
    added |= {"a slice": ("slices",), "all": Case.on}
    return {f"{name}; {label}": (Case(on=on, **keys),) for label, on in added.items()}


METRIC_CASES = {
    "harmless": (Case(),),
    "harmless, 20 tasks": (Case(20),),
    "tokens +20%, 50 tasks": (Case(50, tokens=1.2),),
    "tokens +25%, 50 tasks": (Case(50, tokens=1.25),),
    "tokens +50%, 50 tasks": (Case(50, tokens=1.5),),
    "tokens doubled, 50 tasks": (Case(50, tokens=2),),
    "tokens doubled, 12 tasks": (Case(12, tokens=2),),
    "tokens tenfold in a fifth of 50": (Case(50, tokens=10, dearer_tasks=0.2),),
    "tokens doubled in a fifth of 50": (Case(50, tokens=2, dearer_tasks=0.2),),
    "the provider doubles tokens, 50 tasks": (Case(50, drift=2),),
    "score -0.05, 50 tasks": (Case(50, score=0.05),),
    "score -0.15, 50 tasks": (Case(50, score=0.15),),
    "3 critical of 20 fall to 55%": (Case(20, critical=0.55),),
    "the same, without a slice": (Case(20, critical=0.55, on=("constraints", "metrics")),),
    **each_added("cost of tests: harmless"),
    **each_added("cost of tests: 10 points", drop=0.10),
    **each_added("cost of tests: 1 breaks", broken=True),
}


class Agent:
    """As the candidate, or as a base agent that is proven."""

    def __init__(self, rates, tokens, scores, violations, random) -> None:
        self.rates, self.tokens, self.scores = rates, tokens, scores
        self.violations, self.random = violations, random
        self.gate, self.baseline, self.spent = None, None, 0
        self.rounds = defaultdict(list)

    def run(self, task: str) -> tuple[bool, bool, dict]:
        number, random = int(task), self.random
        luck, slip, outlier = random.random(3)
        noise, price = np.exp(random.normal(0, (SPREAD, 0.1)))
        tokens = self.tokens[number] * noise * (10 if outlier < OUTLIERS else 1)
        score = random.beta(5 * self.scores[number], 5 * (1 - self.scores[number]))
        values = {"tokens": tokens, "cost": tokens * price / 1e6, "grounded": score}
        self.spent += 1
        return luck < self.rates[number] and slip >= self.violations, slip < self.violations, values

    def record(self, test, task: str) -> tuple:
        passed, violated, values = trial = self.run(task)
        test.record(task, "pass" if passed else "fail", violation=violated, values=values)
        return trial

    async def step(self, baseline: dict, partners: dict, policy: GatePolicy) -> bool:
        if baseline is not self.baseline:
            self.gate = self.gate or Rounds(baseline, policy)
            self.gate.hold_to(baseline)
            self.baseline = baseline
        for task in (batch := self.gate.next_batch()):
            is_retest = self.gate.purpose(task) is Purpose.RETEST
            self.rounds[task] += [self.record(self.gate, task)][is_retest:]
        return bool(batch)

    def weigh(self, baseline: dict, partners: dict, policy: GatePolicy):
        return self.gate.weigh(baseline)

    async def open(self) -> bool:
        return True

    async def prove(self, live: dict) -> None:
        return None

    async def drive(self, check, candidate) -> None:
        while batch := check.next_batch():
            for task in batch:
                self.record(check, task)

    async def twins(self, tasks, candidate) -> Twins:
        for task in tasks:
            self.rounds[task] += [
                self.run(task) for _ in candidate.rounds[task][len(self.rounds[task]) :]
            ]
        return Twins({task: tally(self.rounds[task]) for task in tasks}, {})


def tally(trials: list[tuple]) -> Tally:
    passes, violations, values = zip(*trials, strict=True)
    passed = int(sum(passes))
    return Tally(
        passed=passed, failed=len(trials) - passed, violations=int(sum(violations)), values=values
    )


def measured_pull(simulation, case: Case) -> dict:
    random = simulation.random
    rates = random.permutation(simulation.suite.draw(random))
    rates = np.resize(rates, case.tasks or len(rates))
    rates[:3] = 0.95
    tasks = len(rates)
    tokens, scores = 3000 * np.exp(random.normal(0, 1, tasks)), random.uniform(0.6, 0.95, tasks)
    violations = VIOLATIONS * ("constraints" in case.on)
    main = Agent(rates, tokens, scores, violations, random)
    trials = range(simulation.baseline_trials)
    stored = Reference({str(n): tally([main.run(str(n)) for _ in trials]) for n in range(tasks)})
    after = rates * (1 - case.drop / rates.mean())
    after[:3] *= case.critical / 0.95
    after[3 + rates[3:].argmax()] *= not case.broken
    dearer = np.where(random.permutation(tasks) < case.dearer_tasks * tasks, case.tokens, 1)
    tokens = tokens * case.drift
    candidate = Agent(after, tokens * dearer, scores - case.score, violations, random)
    base = Agent(rates, tokens, scores, violations, random)
    policy = GatePolicy(
        **simulation.policy.model_dump(exclude={"constraints", "metrics", "slices"}),
        constraints="test" if "constraints" in case.on else "warn",
        metrics=METRICS if "metrics" in case.on else {},
        slices=SLICES if "slices" in case.on else {},
    )
    asyncio.run(stored.measure(candidate, policy))
    first, spent = stored.weigh(candidate, policy), candidate.spent
    _, weighed = asyncio.run(rule_out_drift(candidate, stored, base, policy))
    decision = decide(weighed.findings, weighed.statistics)
    return {
        "gate alone": bool(first.blocks),
        "with check": decision.verdict is Verdict.REGRESSION,
        "by a metric": bool(decision.found(Code.METRIC_WORSE)),
        "by the slice": bool(decision.found(Code.SLICE_DROPPED)),
        "inconclusive": decision.verdict is Verdict.INCONCLUSIVE,
        "rounds": spent / tasks,
    }
