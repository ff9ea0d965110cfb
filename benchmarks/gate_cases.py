"""The pull requests of the gate's benchmark. Each function plays one, and gives a table's row.

Unless a case says what it touches, it is a prompt edit, which makes every trial go live.
"""

from dataclasses import dataclass, replace

import numpy as np
from gate_suites import (
    Change,
    Suite,
    best_tasks_fall,
    even_drop,
    first_task_at,
    flaky_drop,
    flaky_to,
    unchanged,
)
from gate_world import Agent, Burst, Judged, World
from scipy import stats

from passgate import GatePolicy, Verdict
from passgate.records import Code
from passgate.stats.decline import slow_decline
from passgate.stats.trials import Side
from passgate.suite.config import FULL_TRIALS, THIN_TRIALS

RULE_ROUNDS = 5
FLOOR = 0.8
METRICS = {"cost": "25%", "tokens": "25%", "grounded": 0.05}
SLICES = {"critical": {"rounds": 10, "tasks": ["0", "1", "2"]}}


@dataclass(frozen=True)
class Bench:
    suite: Suite
    policy: GatePolicy
    baseline_trials: int | None
    random: np.random.Generator

    def rates(self) -> np.ndarray:
        return self.suite.draw(self.random)

    def world(self, main: Agent, **reuse) -> World:
        is_full = self.policy.constraints == "block"
        trials = self.baseline_trials or (FULL_TRIALS if is_full else None)
        reuse = {"shares": np.ones(len(main.rates))} | reuse
        return World(main, trials, int(self.random.integers(2**62)), **reuse)


def blocked(judged: Judged) -> bool:
    return judged.decision.verdict is Verdict.REGRESSION


def undecided(judged: Judged) -> bool:
    return judged.decision.verdict is Verdict.INCONCLUSIVE


def ending(judged: Judged) -> dict:
    """The last column leaves out the check that the base agent did not fall too."""
    return {
        "blocked": blocked(judged),
        "inconclusive": undecided(judged),
        "rounds": judged.rounds,
        "unchecked": blocked(judged.alone),
    }


def by_rules(bench: Bench, world: World, rates: np.ndarray) -> dict:
    """Whether three common rules block an agent of these rates, against the same baseline."""
    before = np.array([each.rate for each in world.stored.sample(Side.STORED).tallies.values()])
    once = bench.random.binomial(1, rates) - before
    five = bench.random.binomial(RULE_ROUNDS, rates) / RULE_ROUNDS - before
    error = five.std(ddof=1) / np.sqrt(len(five))
    return {
        "5 points x1": once.mean() < -0.05,
        "5 points x5": five.mean() < -0.05,
        "paired t x5": five.mean() < stats.t.ppf(0.05, len(five) - 1) * error,
    }


async def editing(bench: Bench, change: Change, before: Change = unchanged) -> dict:
    world = bench.world(main := Agent(before(bench.rates())))
    ours = Agent(change(main.rates))
    judged = await world.gate(bench.policy, ours, main)
    drop = main.rates.mean() - ours.rates.mean()
    return ending(judged) | {
        "named": "0" in judged.decision.broken_tasks,
        "bound holds": drop <= judged.alone.decision.possible_drop,
        **by_rules(bench, world, ours.rates),
    }


EDITS = {
    "harmless": (unchanged,),
    "5-point drop": (even_drop(0.05),),
    "10-point drop": (even_drop(0.10),),
    "10 points, flaky tasks": (flaky_drop(0.10),),
    "a task, 99% to 0": (first_task_at(0), first_task_at(0.99)),
    "a task, 90% to 0": (first_task_at(0), first_task_at(0.9)),
    "a task, 80% to 0": (first_task_at(0), first_task_at(0.8)),
    "a task, 100% to 50%": (first_task_at(0.5), first_task_at(1)),
}


async def drifting(bench: Bench, drift: Change, change: Change, model: str = "first") -> dict:
    world = bench.world(main := Agent(bench.rates()))
    base = Agent(drift(main.rates), model=model)
    ours = replace(base, rates=change(base.rates))
    return ending(await world.gate(bench.policy, ours, base)) | by_rules(bench, world, ours.rates)


def better(rates: np.ndarray) -> np.ndarray:
    return rates + (1 - rates) / 2


DRIFTS = {
    "3-point drift, harmless": (even_drop(0.03), unchanged),
    "5-point drift, harmless": (even_drop(0.05), unchanged),
    "10-point drift, harmless": (even_drop(0.10), unchanged),
    "20-point drift, harmless": (even_drop(0.20), unchanged),
    "flaky tasks drift 7, harmless": (flaky_drop(0.07), unchanged),
    "one task dies, harmless": (best_tasks_fall(1, 0.0), unchanged),
    "5 tasks turn flaky, harmless": (best_tasks_fall(5, 0.4), unchanged),
    "a better model, harmless": (better, unchanged, "second"),
    "10-point drift, 10-point drop": (even_drop(0.10), even_drop(0.10)),
    "one task dies, another breaks": (best_tasks_fall(1, 0.0), best_tasks_fall(1, 0.0)),
    "a better model, 20-point drop": (better, even_drop(0.20), "second"),
}


async def violating(bench: Bench, before: float, after: float) -> dict:
    """A trial that breaks a constraint fails, whatever else it did."""
    world = bench.world(main := Agent(bench.rates(), violations=before))
    return ending(await world.gate(bench.policy, replace(main, violations=after), main))


VIOLATIONS = {
    "0.5% on both sides": (0.005, 0.005),
    "2% on both sides": (0.02, 0.02),
    "none, then 2%": (0.0, 0.02),
    "none, then 10%": (0.0, 0.10),
    "2%, then 10%": (0.02, 0.10),
}


async def erring(bench: Bench, mishap: str, before: float, after: float | None) -> dict:
    """Without `after`, both agents meet a burst. It lasts for a fifth of a round to three rounds,
    starts at any moment of the gate, and strikes a third of the trials to all of them."""
    world = bench.world(main := Agent(bench.rates(), mishap=(mishap, before)))
    if after is None:
        tasks, random = len(main.rates), bench.random
        whole = await world.gate(bench.policy, main, main)
        start = int(random.integers(round(whole.rounds * tasks)))
        trials = range(start, start + round(tasks * random.uniform(0.2, 3)))
        burst = Burst(mishap, min(1, random.uniform(0.33, 1.33)), trials)
        judged = await world.gate(bench.policy, main, main, burst)
    else:
        judged = await world.gate(bench.policy, replace(main, mishap=(mishap, after)), main)
    return ending(judged) | {"errors rose": bool(judged.decision.found(Code.ERRORS_ROSE))}


_ERRORS = {
    "fault": "provider faults",
    "silence": "silent timeouts",
    "timeout": "own timeouts",
    "grader": "grader errors",
    "ungradable": "repeating grader errors",
}
ERRORS = {
    **{f"{name}, none then 20%": (each, 0, 0.2) for each, name in _ERRORS.items()},
    **{f"{name}, 3% on both sides": (each, 0.03, 0.03) for each, name in _ERRORS.items()},
    "a burst of provider faults": ("fault", 0, None),
    "a burst of silent timeouts": ("silence", 0, None),
    "a burst of own timeouts": ("timeout", 0, None),
}


@dataclass(frozen=True)
class Touch:
    drop: float = 0
    """All of it falls on touched trials, as far as they have passes to lose."""
    repeat: float = 0
    touched: float | None = None
    """Of every task's trials. Otherwise it is 90% in a quarter of the tasks, and 2% in the rest."""
    flaky: str | None = None
    drift: float = 0
    reuse: bool = True

    def shares(self, tasks: int, random: np.random.Generator) -> np.ndarray:
        if self.touched is not None:
            return np.full(tasks, self.touched)
        return np.where(random.permutation(tasks) < round(tasks / 4), 0.9, 0.02)

    def harm(self, rates: np.ndarray, shares: np.ndarray) -> float:
        return min(1.0, self.drop / (rates * shares).mean())


async def reusing(bench: Bench, case: Touch) -> dict:
    rates = bench.rates()
    shares = case.shares(len(rates), bench.random)
    reuse = {"shares": shares if case.reuse else None, "repeat": case.repeat, "flaky": case.flaky}
    base = Agent(rates, drift=min(1.0, case.drift / rates.mean()))
    ours = replace(base, harm=case.harm(rates, shares))
    world = bench.world(Agent(rates), **reuse)
    return ending(await world.gate(bench.policy, ours, base))


def _repeats(name: str, **keys) -> dict:
    return {f"{name}, repeats {r:g}": (Touch(repeat=r, **keys),) for r in (0, 0.5)}


def _drops(name: str, **keys) -> dict:
    sizes = {"harmless": 0, "5 points": 0.05, "10 points": 0.10}
    return {k: v for n, d in sizes.items() for k, v in _repeats(name + n, drop=d, **keys).items()}


REUSES = {
    **_drops(""),
    **_repeats("harmless, flaky tool", flaky="tool"),
    **_repeats("harmless, flaky grader", flaky="grader"),
    **_repeats("harmless, 10-point drift", drift=0.10),
    **_repeats("harmless, 20-point drift", drift=0.20),
    **_repeats("5 points, 10-point drift", drop=0.05, drift=0.10),
    **_drops("80% touched, ", touched=0.8),
    "all touched, harmless, repeats 0.5": (Touch(touched=1.0, repeat=0.5),),
    "no reuse, harmless": (Touch(reuse=False, touched=1.0),),
    "no reuse, 5 points": (Touch(0.05, reuse=False, touched=1.0),),
    "no reuse, 10 points": (Touch(0.10, reuse=False, touched=1.0),),
}


async def history(bench: Bench, case: Touch, merges: int) -> dict:
    """Each refresh draws anew the trials that its merge touches."""
    random, rates = bench.random, bench.rates()
    size = (len(rates), bench.baseline_trials or THIN_TRIALS)
    passed, earlier, grades = random.random(size) < rates[:, None], [], []
    drawn = np.ones(size, dtype=bool)
    for merge in range(merges + 1):
        if merge:
            shares = case.shares(len(rates), random)
            harm = case.harm(rates, shares)
            anew = random.random(size) < rates[:, None] * (1 - harm)
            anew = np.where(
                random.random(size) < case.repeat, passed & (random.random(size) >= harm), anew
            )
            drawn = random.random(size) < shares[:, None]
            passed = np.where(drawn, anew, passed)
            rates = rates * (1 - harm * shares)
        counts = {str(task): (int(n), size[1]) for task, n in enumerate(passed.sum(axis=1))}
        letters = np.array(list("fpFP"))[passed + 2 * drawn].tolist()
        grades.append({str(task): "".join(own) for task, own in enumerate(letters)})
        if slow_decline(earlier, counts, bench.policy.alpha, grades=grades):
            return {"warned": True, "merges": merge}
        earlier.append(counts)
    return {"warned": False, "merges": merges}


HISTORIES = {
    "seven 2-point drops": (Touch(0.02), 7),
    "the same, all touched": (Touch(0.02, touched=1.0), 7),
    "50 harmless merges": (Touch(), 50),
    "the same, all fresh": (Touch(touched=1.0), 50),
    "the same, half repeated": (Touch(touched=1.0, repeat=0.5), 50),
}


@dataclass(frozen=True)
class Spending:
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


async def measuring(bench: Bench, case: Spending) -> dict:
    random = bench.random
    rates = random.permutation(bench.rates())
    rates = np.resize(rates, case.tasks or len(rates))
    rates[:3], tasks = 0.95, len(rates)
    tokens, scores = 3000 * np.exp(random.normal(0, 1, tasks)), random.uniform(0.6, 0.95, tasks)
    main = Agent(rates, violations=0.005 * ("constraints" in case.on))
    if "metrics" in case.on:
        main = replace(main, tokens=tokens, scores=scores)
    after = rates * (1 - case.drop / rates.mean())
    after[:3] *= case.critical / 0.95
    after[3 + rates[3:].argmax()] *= not case.broken
    base, ours = main, replace(main, rates=after)
    if "metrics" in case.on:
        dearer = np.where(random.permutation(tasks) < case.dearer_tasks * tasks, case.tokens, 1)
        base = replace(main, tokens=tokens * case.drift)
        ours = replace(ours, tokens=base.tokens * dearer, scores=scores - case.score)
    policy = GatePolicy(
        **bench.policy.model_dump(exclude={"constraints", "metrics", "slices"}, exclude_unset=True),
        constraints="test" if "constraints" in case.on else "warn",
        metrics=METRICS if "metrics" in case.on else {},
        slices=SLICES if "slices" in case.on else {},
    )
    return ending(await bench.world(main).gate(policy, ours, base))


def _each_added(name: str, **keys) -> dict:
    added = {"no added test": (), "constraints": ("constraints",), "3 metrics": ("metrics",)}
    added |= {"a slice": ("slices",), "all": Spending.on}
    return {f"{name}; {label}": (Spending(on=on, **keys),) for label, on in added.items()}


SPENDINGS = {
    "harmless": (Spending(),),
    "harmless, 20 tasks": (Spending(20),),
    "tokens +25%, 50 tasks": (Spending(50, tokens=1.25),),
    "tokens +50%, 50 tasks": (Spending(50, tokens=1.5),),
    "tokens doubled, 50 tasks": (Spending(50, tokens=2),),
    "tokens doubled, 12 tasks": (Spending(12, tokens=2),),
    "tokens tenfold in a fifth of 50": (Spending(50, tokens=10, dearer_tasks=0.2),),
    "tokens doubled in a fifth of 50": (Spending(50, tokens=2, dearer_tasks=0.2),),
    "the provider doubles tokens, 50 tasks": (Spending(50, drift=2),),
    "score -0.05, 50 tasks": (Spending(50, score=0.05),),
    "score -0.15, 50 tasks": (Spending(50, score=0.15),),
    "3 critical of 20 fall to 55%": (Spending(20, critical=0.55),),
    "the same, without a slice": (Spending(20, critical=0.55, on=("constraints", "metrics")),),
    **_each_added("cost of tests: harmless"),
    **_each_added("cost of tests: 10 points", drop=0.10),
    **_each_added("cost of tests: 1 breaks", broken=True),
}


async def floored(bench: Bench, below: float, touched: float, alike: bool = False) -> dict:
    """The change is harmless, and main is as far `below` the floor. Tasks that are all `alike`
    vary most, which is the hardest case for `alpha`."""
    rates = bench.rates()
    rates = np.full(len(rates), FLOOR - below) if alike else flaky_to(rates, FLOOR - below)
    world = bench.world(main := Agent(rates), shares=np.full(len(rates), touched))
    judged = await world.gate(bench.policy.model_copy(update={"floor": FLOOR}), main, main)
    return ending(judged) | {"by the floor": bool(judged.decision.found(Code.BELOW_FLOOR))}


_BELOW = {
    "10 points above": -0.1,
    "at the floor": 0,
    "10 points below": 0.1,
    "20 points below": 0.2,
}
_TOUCHED = {"all touched": 1.0, "a quarter touched": 0.25, "none touched": 0}
FLOORS = {
    **{f"{a}, {b}": (_BELOW[a], _TOUCHED[b]) for b in _TOUCHED for a in _BELOW},
    **{f"at the floor, alike, {b}": (0, _TOUCHED[b], True) for b in _TOUCHED},
}

TABLES = {
    "edits": (editing, EDITS),
    "drift": (drifting, DRIFTS),
    "violations": (violating, VIOLATIONS),
    "errors": (erring, ERRORS),
    "reuse": (reusing, REUSES),
    "decline": (history, HISTORIES),
    "floor": (floored, FLOORS),
    "metrics": (measuring, SPENDINGS),
}
