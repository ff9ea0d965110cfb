"""Measure the gate's false blocks, catches and cost by simulation, through its own loop.

Each simulated pull request draws true pass rates, measures a baseline, changes the rates and lets
the gate ask for trials, of the base agent and its proof too. A round is one paid trial of every
task. The policy is the one that `init` writes.
"""

import argparse
import asyncio
import re
from collections import Counter, defaultdict

import numpy as np
from gate_cases import TABLES, Bench
from gate_histories import HISTORY_TABLES
from gate_suites import SYNTHETIC, measured

from passgate import GatePolicy

CHOICES = {
    "drift": "the provider changes after the baseline was measured",
    "violations": "trials also break hard constraints",
    "errors": "trials time out, or cannot be graded",
    "reuse": "trials start from the baseline's recordings",
    "decline": "histories of merges, and the warning of a decline",
    "merges": "histories of merges, each baseline made from the last gate's trials",
    "month": "what a month of merges costs",
    "floor": "`gate.floor` is set at or above the true pass rate",
    "metrics": "the gate also tests three metrics and a slice",
}


def options() -> argparse.Namespace:
    usual = GatePolicy()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=500, help="for each row")
    parser.add_argument("--rows", default="", help="only those whose name has this pattern")
    parser.add_argument("--seed", type=int, default=1)
    for name, what in CHOICES.items():
        parser.add_argument(f"--{name}", dest="table", action="store_const", const=name, help=what)
    parser.add_argument("--constraints", default="test", choices=["test", "block", "warn"])
    parser.add_argument("--suite", action="append", default=[], choices=SYNTHETIC)
    parser.add_argument(
        "--outcomes",
        action="append",
        default=[],
        metavar="FILE:AGENT",
        help="shape a suite like this agent's rows in a CSV of agent, task, outcome",
    )
    parser.add_argument(
        "--baseline-trials", type=int, help="10 is that of an agent that cannot be proven"
    )
    parser.add_argument("--alpha", type=float, default=usual.alpha)
    parser.add_argument("--detect", type=float, default=usual.detect)
    parser.add_argument("--max-rounds", type=int)
    return parser.parse_args()


async def main() -> None:
    args = options()
    policy = GatePolicy(
        alpha=args.alpha,
        detect=args.detect,
        constraints=args.constraints,
        **({"max_rounds": args.max_rounds} if args.max_rounds else {}),
    )
    suites = [SYNTHETIC[name] for name in args.suite] + [measured(each) for each in args.outcomes]
    suites = suites or list(SYNTHETIC.values())
    pull, cases = (TABLES | HISTORY_TABLES)[args.table or "plain"]
    chosen = [each for each in cases.items() if re.search(args.rows, each[0])]
    averages = defaultdict(Counter)
    for suite in suites:
        for row, (name, case) in enumerate(chosen):
            # Each row has its own luck, so that it is the same when it is run alone.
            random = np.random.default_rng([args.seed, *name.encode()])
            bench, totals = Bench(suite, policy, args.baseline_trials, random), Counter()
            for _ in range(args.pulls):
                totals.update(
                    {key: float(each) for key, each in (await pull(bench, *case)).items()}
                )
            if row == 0:
                print(f"\n{suite.name:42}", *(f"{column:>12}" for column in totals))
            means = (f"{total / args.pulls:12.3f}" for total in totals.values())
            print(f"  {name:40}", *means, flush=True)
            averages[name].update(totals)
    print(f"\n{'On average':42}")
    for name, totals in averages.items():
        print(f"  {name:40}", *(f"{t / args.pulls / len(suites):12.3f}" for t in totals.values()))


if __name__ == "__main__":
    asyncio.run(main())
