"""Measure the gate's false blocks, catches and cost by simulation, through its own loop.

Each simulated pull request draws true pass rates, measures a baseline, changes the rates and lets
the gate ask for trials, of the base agent and its proof too. A round is one paid trial of every
task. The policy is the default one. Without a choice of table, the changes are prompt edits.
"""

import argparse
import asyncio
import re
from collections import defaultdict
from statistics import fmean

import numpy as np
from gate_cases import TABLES as CHANGE_TABLES
from gate_cases import Bench
from gate_histories import HISTORY_TABLES
from gate_suites import SYNTHETIC, Suite, measured

from passgate import GatePolicy

TABLES = CHANGE_TABLES | HISTORY_TABLES
CHOICES = {
    "drift": "the provider changes after the baseline was measured",
    "violations": "trials also break hard constraints",
    "errors": "trials time out, or cannot be graded",
    "reuse": "a change to one tool, which leaves most trials to the baseline's recordings",
    "decline": "histories of merges, and the warning of a decline",
    "merges": "histories of ten harmless merges, each baseline made from the last gate's trials",
    "bias": "how far the baseline is from the truth after 50 such merges, some blocked at first",
    "month": "what a month of merges costs",
    "floor": "`gate.floor` is set at or above the true pass rate",
    "metrics": "the gate also tests three metrics and a slice",
}


def simulate(
    table: str,
    row: str,
    suite: Suite,
    policy: GatePolicy,
    baseline_trials: int | None,
    pulls: int,
    seed: int = 1,
) -> dict[str, list[float]]:
    """Each column's value in every pull request."""
    pull, cases = TABLES[table]
    # Each row has its own luck, so that it is the same when it is run alone.
    random = np.random.default_rng([seed, *row.encode(), *suite.name.encode()])
    bench, columns = Bench(suite, policy, baseline_trials, random), defaultdict(list)

    async def play() -> None:
        for _ in range(pulls):
            for column, value in (await pull(bench, *cases[row])).items():
                columns[column].append(float(value))

    asyncio.run(play())
    return dict(columns)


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


def main() -> None:
    args = options()
    policy = GatePolicy(
        alpha=args.alpha,
        detect=args.detect,
        constraints=args.constraints,
        **({"max_rounds": args.max_rounds} if args.max_rounds else {}),
    )
    suites = [SYNTHETIC[name] for name in args.suite] + [measured(each) for each in args.outcomes]
    table = args.table or "edits"
    rows = [row for row in TABLES[table][1] if re.search(args.rows, row)]
    for suite in suites or SYNTHETIC.values():
        for row in rows:
            found = simulate(table, row, suite, policy, args.baseline_trials, args.pulls, args.seed)
            if row == rows[0]:
                print(f"\n{suite.name:42}", *(f"{column:>12}" for column in found))
            print(f"  {row:40}", *(f"{fmean(e):12.3f}" for e in found.values()), flush=True)


if __name__ == "__main__":
    main()
