"""Tallies and agents for tests of the statistics."""

import random
from collections import Counter

from passgate.records import Code, Finding, Tally
from passgate.stats.weighing import weigh_finished
from passgate.verdict.decide import decide


def compare(baseline, candidate, policy, *, partial=False, **more):
    gaps = [Finding.of(Code.INCOMPLETE_RUN, side="candidate")] if partial else []
    weighed = weigh_finished(baseline, candidate, policy, gaps=gaps, **more)
    return decide(weighed.findings, weighed.statistics)


def side(*counts, **named):
    """Tasks t0, t1 and so on from (passed, trials); named ones from a Tally."""
    tallies = {f"t{n}": Tally(passed=p, failed=trials - p) for n, (p, trials) in enumerate(counts)}
    return tallies | named


def steady(tasks, trials=10):
    return {f"t{n}": (trials, trials) for n in range(tasks)}


def failing(*tasks, outcome="fail"):
    return lambda task: outcome if task in tasks else "pass"


def noisy(rates, rng):
    return lambda task: "pass" if rng.random() < rates[task] else "fail"


def play(test, agent, violating=()):
    """Give it the trials that it asks for, and count them."""
    spent = Counter()
    while batch := test.next_batch():
        spent.update(batch)
        for task in batch:
            test.record(task, agent(task), violation=task in violating)
    return spent


def drive(gate, agent, violating=()):
    """The decision, and the trials spent on each task."""
    spent = play(gate, agent, violating)
    return gate.decision(), spent


def flaky_suite(seed, tasks=30, trials=10):
    """A source of luck, true pass rates, and a baseline measured from them."""
    rng = random.Random(seed)
    rates = {f"t{n}": rng.betavariate(0.6, 0.4) for n in range(tasks)}
    baseline = {
        task: (sum(rng.random() < rate for _ in range(trials)), trials)
        for task, rate in rates.items()
    }
    return rng, rates, baseline


def lowered(rates, drop):
    kept = 1 - drop * len(rates) / sum(rates.values())
    return {task: rate * kept for task, rate in rates.items()}
