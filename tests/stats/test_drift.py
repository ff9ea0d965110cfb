"""The way from a drop to a verdict, with simulated agents on both sides."""

import asyncio
from collections import Counter

import pytest

from passgate import GatePolicy
from passgate.gating.candidate import FinishedCandidate
from passgate.gating.drift import rule_out_drift
from passgate.gating.proof import Doubt
from passgate.gating.reference import Reference
from passgate.records import Run, RunHeader, Trial
from passgate.stats.rounds import Rounds
from passgate.suite.config import Config
from passgate.verdict.decide import decide
from support.gates import failing, flaky_suite, lowered, noisy, play, side, steady

POLICY = GatePolicy()
HALF = ["t0", "t1", "t2", "t3"]


class Candidate:
    def __init__(self, agent, violating=()):
        self.agent, self.violating, self.rounds = agent, violating, None

    async def step(self, baseline, partners, policy):
        self.rounds = self.rounds or Rounds(baseline, policy)
        self.rounds.hold_to(baseline)
        play(self.rounds, self.agent, self.violating)

    def weigh(self, baseline, partners, policy):
        return self.rounds.weigh(baseline)


class Base:
    def __init__(self, agent, violating=(), doubt=None):
        self.agent, self.violating, self.doubt, self.spent = agent, violating, doubt, Counter()

    async def open(self):
        return True

    async def drive(self, check, candidate):
        self.spent += play(check, self.agent, self.violating)

    async def prove(self, live):
        return self.doubt


def judged(candidate, base, baseline=None, policy=POLICY):
    async def work():
        stored = Reference(side(*(baseline or steady(8)).values()))
        await stored.measure(candidate, policy)
        return (await rule_out_drift(candidate, stored, base, policy))[1]

    weighed = asyncio.run(work())
    return decide(weighed.findings, weighed.statistics)


def codes(decision):
    return [finding.code for finding in decision.findings]


@pytest.mark.parametrize("broken", [HALF, ["t0"]])
def test_a_real_regression_stands_and_only_its_tasks_are_run(broken):
    base = Base(failing(), doubt=Doubt("no-recordings"))
    decision = judged(Candidate(failing(*broken)), base)
    assert (decision.verdict, decision.broken_tasks) == ("regression", broken)
    assert (decision.drifted_tasks, sorted(base.spent)) == ([], broken)
    assert max(base.spent.values()) <= 10


@pytest.mark.parametrize("broken", [HALF, ["t0"]])
def test_a_drop_that_a_proven_base_agent_shares_is_drift(broken):
    decision = judged(Candidate(failing(*broken)), Base(failing(*broken)))
    assert (decision.verdict, decision.broken_tasks, decision.drifted_tasks) == ("pass", [], broken)
    assert "the provider changed" in decision.reasons[1]


def test_a_base_agent_that_is_not_proven_excuses_nothing():
    base = Base(failing(*HALF), doubt=Doubt("requests-differ", {"t0": "a prompt differs"}))
    decision = judged(Candidate(failing(*HALF)), base)
    assert (decision.verdict, decision.acceptable) == ("inconclusive", True)
    assert (decision.broken_tasks, decision.drifted_tasks) == (HALF, [])
    assert decision.findings[0].details == {"t0": "a prompt differs"}
    assert "refresh --force" in decision.reasons[-1]


@pytest.mark.parametrize(("tasks", "drifted"), [(8, 1), (60, 1), (8, 6), (60, 40)])
@pytest.mark.parametrize("doubt", [None, Doubt("no-recordings")])
def test_drift_does_not_hide_a_task_that_the_change_broke(tasks, drifted, doubt):
    others = [f"t{number + 1}" for number in range(drifted)]
    base = Base(failing(*others), doubt=doubt)
    decision = judged(Candidate(failing("t0", *others)), base, steady(tasks))
    assert (decision.verdict, decision.broken_tasks) == ("regression", ["t0"])
    assert decision.drifted_tasks == ([] if doubt else sorted(others))


def test_nothing_passes_where_nothing_works():
    dead = failing(*steady(8))
    assert codes(judged(Candidate(dead), Base(dead)))[0] == "nothing-passed"


@pytest.mark.parametrize("constraints", ["block", "test"])
def test_a_violation_that_the_base_agent_commits_too_is_drift(constraints):
    policy = GatePolicy(constraints=constraints)
    decision = judged(Candidate(failing(), ["t0"]), Base(failing(), ["t0"]), policy=policy)
    assert (decision.verdict, decision.drifted_tasks) == ("pass", ["t0"])
    decision = judged(Candidate(failing(), ["t0", "t1"]), Base(failing(), ["t0"]), policy=policy)
    assert (decision.verdict, decision.violating_tasks) == ("regression", ["t1"])


def test_the_regression_stands_if_the_base_agent_cannot_be_graded():
    decision = judged(Candidate(failing(*HALF)), Base(lambda _: "error"))
    assert decision.verdict == "regression"
    assert "base-agent-ungraded" in codes(decision)


@pytest.mark.parametrize(
    ("trials", "broken", "verdict"),
    [(5, [], "pass"), (5, ["t4"], "regression"), (2, ["t4"], "regression")],
)
def test_finished_runs_take_the_same_way(trials, broken, verdict):
    agent = failing(*HALF, *broken)
    done = [Trial(task=t, trial=n, status=agent(t)) for t in steady(8) for n in range(trials)]
    candidate = FinishedCandidate(Run(RunHeader(source="live"), done), Config(agent={}), [])
    decision = judged(candidate, Base(failing(*HALF)))
    assert decision.verdict == verdict


def test_a_task_that_was_convicted_only_in_the_company_of_drifted_ones_is_no_pass():
    drifted = [f"t{number}" for number in range(1, 40)]
    agent = failing("t0", *drifted)
    done = [Trial(task=t, trial=n, status=agent(t)) for t in steady(60) for n in range(2)]
    candidate = FinishedCandidate(Run(RunHeader(source="live"), done), Config(agent={}), [])
    decision = judged(candidate, Base(failing(*drifted)), steady(60))
    assert decision.verdict != "pass"
    assert decision.findings[0].tasks == ["t0"]


def blocks(drift, drop, pulls):
    """How many pull requests are taken to the base agent, and how many of those stay blocked."""
    first = final = 0
    for seed in range(pulls):
        rng, rates, baseline = flaky_suite(seed, tasks=20)
        now = lowered(rates, drift)
        base = Base(noisy(now, rng))
        decision = judged(Candidate(noisy(lowered(now, drop), rng)), base, baseline)
        first += bool(base.spent)
        final += decision.verdict != "pass"
    return first, final


def test_drift_blocks_a_harmless_change_within_alpha():
    first, final = blocks(drift=0.2, drop=0, pulls=100)
    assert first > 75
    assert final <= 100 * POLICY.alpha


def test_the_check_costs_few_catches():
    first, final = blocks(drift=0, drop=0.2, pulls=60)
    assert final >= 0.9 * first > 40
