"""Measure the gate's false blocks, catches and cost by simulation, beside the common rules.

Each simulated pull request draws true pass rates, measures a baseline, changes the rates and lets
the gate ask for trials. A round is one trial of every task. With --drift the provider changes
after the baseline was measured, and each regression goes through the drift check. With
--violations trials also break hard constraints. With --reuse trials start from the baseline's
recordings, and `rounds` counts only those that go live. With --decline each row is of histories of
merges. With --metrics the gate also tests three metrics and a slice. The policy is the one that
`init` writes.
"""

import argparse
import asyncio
import re
from collections import Counter, defaultdict
from functools import partial

import numpy as np
from gate_metrics import METRIC_CASES, measured_pull
from gate_reuse import HISTORIES, REUSES, history, reusing_pull
from gate_suites import (
    SYNTHETIC,
    Agent,
    Change,
    Suite,
    baseline_of,
    best_tasks_fall,
    even_drop,
    flaky_drop,
    measured,
    play,
    unchanged,
)
from scipy import stats

from passgate import GatePolicy, SequentialGate, Verdict
from passgate.gating.drift import rule_out_drift
from passgate.gating.reference import Reference
from passgate.records import Tally
from passgate.verdict.decide import decide

RULE_ROUNDS = 5

# The pull request's change, and the share of trials that end in an error.
CHANGES = {
    "harmless": (unchanged, 0.0),
    "harmless, 3% errors": (unchanged, 0.03),
    "5-point drop": (even_drop(0.05), 0.0),
    "10-point drop": (even_drop(0.10), 0.0),
    "10 points, flaky tasks": (flaky_drop(0.10), 0.0),
    "one task breaks": (best_tasks_fall(1, 0.0), 0.0),
}

# The provider's change, and then the pull request's.
DRIFTS = {
    "no drift, harmless": (unchanged, unchanged),
    "3-point drift, harmless": (even_drop(0.03), unchanged),
    "5-point drift, harmless": (even_drop(0.05), unchanged),
    "10-point drift, harmless": (even_drop(0.10), unchanged),
    "20-point drift, harmless": (even_drop(0.20), unchanged),
    "flaky tasks drift 7, harmless": (flaky_drop(0.07), unchanged),
    "one task dies, harmless": (best_tasks_fall(1, 0.0), unchanged),
    "5 tasks turn flaky, harmless": (best_tasks_fall(5, 0.4), unchanged),
    "no drift, 10-point drop": (unchanged, even_drop(0.10)),
    "no drift, one task breaks": (unchanged, best_tasks_fall(1, 0.0)),
    "10-point drift, 10-point drop": (even_drop(0.10), even_drop(0.10)),
    "one task dies, another breaks": (best_tasks_fall(1, 0.0), best_tasks_fall(1, 0.0)),
}

# The share of trials that break a constraint, in the baseline and then in the pull request.
VIOLATIONS = {
    "0.5% on both sides": (0.005, 0.005),
    "2% on both sides": (0.02, 0.02),
    "none, then 2%": (0.0, 0.02),
    "none, then 10%": (0.0, 0.10),
    "2%, then 10%": (0.02, 0.10),
}


def common_rules(baseline: dict, rates: np.ndarray, random: np.random.Generator) -> dict:
    """Whether each rule blocks, after one round or after five."""
    before = np.array([passed / trials for passed, trials in baseline.values()])
    once = random.binomial(1, rates) - before
    five = random.binomial(RULE_ROUNDS, rates) / RULE_ROUNDS - before
    error = five.std(ddof=1) / np.sqrt(len(five))
    return {
        "5 points x1": once.mean() < -0.05,
        "5 points x5": five.mean() < -0.05,
        "paired t x5": five.mean() < stats.t.ppf(0.05, len(five) - 1) * error,
    }


class Simulation:
    def __init__(self, suite: Suite, policy: GatePolicy, baseline_trials: int, seed: int) -> None:
        self.suite = suite
        self.policy = policy
        self.baseline_trials = baseline_trials
        self.random = np.random.default_rng(seed)

    def pull(self, change: Change, errors: float) -> dict:
        rates = self.suite.draw(self.random)
        baseline = baseline_of(rates, self.baseline_trials, self.random)
        after = change(rates)
        gate = SequentialGate(baseline, self.policy)
        rounds = play(gate, after, self.random, errors)
        decision = gate.decision()
        truth = after.mean() - rates.mean()
        return {
            "blocked": decision.verdict is Verdict.REGRESSION,
            "inconclusive": decision.verdict is Verdict.INCONCLUSIVE,
            "named": any(after[int(task)] == 0 for task in decision.broken_tasks),
            "rounds": rounds,
            "bound holds": -truth <= decision.possible_drop,
        } | common_rules(baseline, after, self.random)

    def drifting_pull(self, drift: Change, change: Change) -> dict:
        rates = self.suite.draw(self.random)
        counts = baseline_of(rates, self.baseline_trials, self.random).items()
        stored = Reference({task: Tally(passed=p, failed=n - p) for task, (p, n) in counts})
        base = Agent(drift(rates), self.random)
        candidate = Agent(change(base.rates), self.random)
        asyncio.run(stored.measure(candidate, self.policy))
        first, rounds = stored.weigh(candidate, self.policy), candidate.rounds
        _, weighed = asyncio.run(rule_out_drift(candidate, stored, base, self.policy))
        final = decide(weighed.findings, weighed.statistics)
        return {
            "gate alone": bool(first.blocks),
            "with check": final.verdict is Verdict.REGRESSION,
            "inconclusive": final.verdict is Verdict.INCONCLUSIVE,
            "says drift": bool(final.drifted_tasks),
            "extra rounds": base.rounds + candidate.rounds - rounds,
        }

    def violating_pull(self, before: float, after: float) -> dict:
        """A trial that breaks a constraint fails, whatever else it did."""
        rates, trials = self.suite.draw(self.random), self.baseline_trials
        slips = self.random.binomial(trials, before, len(rates))
        passes = self.random.binomial(trials - slips, rates)
        baseline = {str(task): (int(passed), trials) for task, passed in enumerate(passes)}
        violated = dict(zip(baseline, map(int, slips), strict=True))
        columns = {}
        for mode in ("test", "block"):
            policy = self.policy.model_copy(update={"constraints": mode})
            gate = SequentialGate(baseline, policy, violated=violated)
            rounds = play(gate, rates, self.random, violations=after)
            columns |= {mode: gate.decision().verdict is not Verdict.PASS, f"{mode} rounds": rounds}
        return columns


def options() -> argparse.Namespace:
    usual = GatePolicy()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=500, help="for each row")
    parser.add_argument("--rows", default="", help="only those whose name has this pattern")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--drift", action="store_true", help="measure the drift check")
    parser.add_argument("--violations", action="store_true", help="measure the constraint tests")
    parser.add_argument("--reuse", action="store_true", help="measure the gate with reuse")
    parser.add_argument("--decline", action="store_true", help="measure the warning of a decline")
    parser.add_argument("--metrics", action="store_true", help="measure metrics and a slice")
    parser.add_argument("--constraints", default="test", choices=["test", "block", "warn"])
    parser.add_argument("--suite", action="append", default=[], choices=SYNTHETIC)
    parser.add_argument(
        "--outcomes",
        action="append",
        default=[],
        metavar="FILE:AGENT",
        help="shape a suite like this agent's rows in a CSV of agent, task, outcome",
    )
    parser.add_argument("--baseline-trials", type=int, default=10)
    parser.add_argument("--alpha", type=float, default=usual.alpha)
    parser.add_argument("--detect", type=float, default=usual.detect)
    parser.add_argument("--max-rounds", type=int, default=usual.max_rounds)
    return parser.parse_args()


def main() -> None:
    args = options()
    policy = GatePolicy(
        alpha=args.alpha,
        detect=args.detect,
        max_rounds=args.max_rounds,
        constraints=args.constraints,
    )
    suites = [SYNTHETIC[name] for name in args.suite] + [measured(each) for each in args.outcomes]
    suites = suites or list(SYNTHETIC.values())
    averages = defaultdict(Counter)
    for suite in suites:
        simulation = Simulation(suite, policy, args.baseline_trials, args.seed)
        pull, scenarios = simulation.pull, CHANGES
        if args.drift:
            pull, scenarios = simulation.drifting_pull, DRIFTS
        elif args.violations:
            pull, scenarios = simulation.violating_pull, VIOLATIONS
        elif args.reuse:
            pull, scenarios = partial(reusing_pull, simulation), REUSES
        elif args.metrics:
            pull, scenarios = partial(measured_pull, simulation), METRIC_CASES
        elif args.decline:
            pull, scenarios = partial(history, simulation), HISTORIES
        chosen = [each for each in scenarios.items() if re.search(args.rows, each[0])]
        for row, (name, scenario) in enumerate(chosen):
            totals = Counter()
            for _ in range(args.pulls):
                totals.update({key: float(value) for key, value in pull(*scenario).items()})
            if row == 0:
                print(f"\n{suite.name:42}", *(f"{column:>12}" for column in totals))
            means = (f"{total / args.pulls:12.3f}" for total in totals.values())
            print(f"  {name:40}", *means, flush=True)
            averages[name].update(totals)
    print(f"\n{'On average':42}")
    for name, totals in averages.items():
        print(f"  {name:40}", *(f"{t / args.pulls / len(suites):12.3f}" for t in totals.values()))


if __name__ == "__main__":
    main()
