"""Whole gates, through real agents, recordings and run files."""

import asyncio
import itertools
import json
import threading
from collections import Counter

import pytest

from passgate.gating.aligned import Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.importers import ImportOptions
from passgate.records import Shard
from passgate.running.suites import open_suite
from passgate.storage.runfile import Output
from passgate.workflows.gate import gate
from passgate.workflows.gate_parts import gate_results, gate_shard
from passgate.workflows.plan import plan
from support.courier import codes
from support.echo import Echo, names, task
from support.gates import codes_of, run_of, steady
from support.loading import load
from support.provider import HANG, Say, fail

GATE = ("gate", "--live", "--base", "main")


def suite_of(courier):
    return open_suite(courier.scratch.root / "passgate.yaml", courier.scratch.env)


def test_a_prompt_edit_that_makes_trials_time_out_is_a_regression(courier):
    scratch, turns = courier.scratch, {name: itertools.count(n) for n, name in enumerate(names(4))}

    def reply(seen):
        name = seen.prompt.split()[0]
        return HANG if "Ponder." in seen.prompt and next(turns[name]) % 10 in (0, 3, 6) else name

    courier.provider.replies = [reply]
    courier.configure(baseline={"trials": 6}, run={"timeout": 1, "concurrency": 32})
    scratch.git("switch", "-q", "main")
    scratch.commit()
    scratch.write({"review": "Ponder."})
    code, result = courier.gate("--out", "run.jsonl")
    assert (code, codes(result)[0]) == (1, "errors-rose")
    assert list(result["runs"]["candidate"]["reuse"]["steps"]) == [
        "the instructions in a user message"
    ]
    assert {seen.prompt.partition(" ")[2] for seen in courier.provider.requests} == {
        "Ponder.",
        "Check.",
    }
    ours, theirs = (
        {
            (e["task"], e["round"]): e["reuse"]
            for e in scratch.trials(file)
            if e.get("purpose") == "errors"
        }
        for file in ("run.jsonl", "run.base.jsonl")
    )
    assert ours.keys() <= theirs.keys()
    assert {(e["replies"], e["live_from"]) for e in (*ours.values(), *theirs.values())} == {
        (1, "agent")
    }

    code, result = courier.gate("--out", "run.jsonl", "--resume")
    assert (code, codes(result)[0]) == (1, "errors-rose")

    async def sharded(suite, parts):
        baseline = BaseCommit(suite.project, "main").baseline()
        for number, part in enumerate(parts, 1):
            await gate_shard(suite, Output(part), baseline, Shard(number=number, of=2), 3)
        config, out = suite.project.path, scratch.root / "joined.jsonl"
        return await gate_results(
            config, scratch.env, parts, base="main", out=out, options=ImportOptions()
        )

    result = asyncio.run(sharded(suite_of(courier), [scratch.root / f"{n}.jsonl" for n in (1, 2)]))
    assert (result.decision.verdict, codes_of(result)[0]) == ("regression", "errors-rose")


def refusing_once(courier):
    """With a 503, at the last request of a trial of t0."""
    refusals = iter([fail(503)])
    courier.provider.replies = [
        lambda seen: (seen.prompt == "t0 Check." and next(refusals, None)) or courier.answer(seen)
    ]


def test_a_retry_after_a_503_does_not_pay_the_earlier_replies_again(courier):
    refusing_once(courier)
    code, result = courier.gate("--fresh")
    run, asked = result["runs"]["candidate"], Counter(e.prompt for e in courier.provider.requests)
    assert (code, asked["t0 Check."]) == (0, asked["t0"] + 1)
    assert run["paid"]["input_tokens"] == 10 * (asked.total() - 1)


def test_the_report_of_that_retry_counts_each_reply_once(courier):
    refusing_once(courier)
    report = courier.run(*GATE, "--fresh")[1]
    assert f" {15 * (len(courier.provider.requests) - 1)} tokens" in report


def test_a_trial_that_was_started_in_vain_is_spare_and_has_no_say(courier):
    """The first round fails, but only once the second has been started."""
    scratch, count, ahead = courier.scratch, itertools.count(1), threading.Event()

    def reply(seen):
        if next(count) > 4:
            ahead.set()
        return "sorry" if ahead.wait(30) else fail(500)

    courier.provider.replies = [reply]
    courier.configure(baseline={"trials": 6}, run={"concurrency": 8})
    live = scratch.json(
        "gate", "--live", "--fresh", "--base", "none", "--out", "run.jsonl", expect=1
    )
    purposes = Counter(each.get("purpose", "round") for each in scratch.trials("run.jsonl"))
    assert (purposes["spare"] > 0, purposes["round"]) == (True, live["candidate"]["failed"])
    courier.run("baseline", "show", "--out", "main.jsonl")
    again = scratch.json("compare", "main.jsonl", "run.jsonl", expect=1)
    for key in ("candidate", "p_value", "difference", "tasks"):
        assert again[key] == live[key]


def test_a_gate_stops_at_its_cap_and_goes_on_after_an_outage(courier):
    courier.configure(baseline={"trials": 6}, run={"max_trials": 3})
    code, result = courier.gate("--fresh")
    assert (code, len(courier.provider.requests)) == (3, 3 * 2)
    assert "run.max_trials" in " ".join(result["reasons"])

    courier.configure(baseline={"trials": 6})
    courier.set_world("down", "t1")
    code, result = courier.gate("--out", "run.jsonl")
    assert (code, result["ungraded_tasks"], result["candidate"]["failed"]) == (3, ["t1"], 0)
    courier.run("baseline", "show", "--out", "main.jsonl")
    again = courier.scratch.json("compare", "main.jsonl", "run.jsonl", expect=3)
    assert again["candidate"]["errors"] == result["candidate"]["errors"] > 0
    courier.set_world("down")
    code, result = courier.gate("--out", "run.jsonl", "--resume")
    assert (code, result["candidate"]["errors"]) == (0, 0)


def test_a_change_cannot_loosen_the_gate_on_the_tokens_that_it_triples(courier):
    scratch, uneven = courier.scratch, itertools.cycle(range(7))
    scratch.git("switch", "-q", "main")
    courier.configure(baseline={"trials": 6}, gate={"metrics": {"tokens": "25%"}})
    scratch.commit()
    courier.provider.replies = [
        lambda seen: Say(
            courier.answer(seen), usage=(100 if "Expand" in seen.prompt else 10, next(uneven))
        )
    ]
    variants = {"same": {"agent": {"env": ["WORLD"]}}}
    courier.configure(
        baseline={"trials": 6}, gate={"metrics": {"tokens": "900%"}}, variants=variants
    )
    scratch.write({"review": "Expand."})
    code, comment = courier.run(*GATE, "--variant", "same", "--format", "markdown")
    top = comment.partition("<details")[0]
    assert (code, "tokens" in top.lower()) == (1, True)
    assert "loosens `gate.metrics`" in comment
    assert f"paid for {len(courier.provider.requests)} trials" in comment


def test_a_prompt_edit_that_makes_a_check_raise_is_blocked_and_the_check_is_named(courier):
    check = """
        import itertools, json
        calls = itertools.count()
        def is_right(evidence):
            assert next(calls), "a check that raises once is run again"
            return evidence.response.startswith("t") or json.loads(evidence.response)
    """
    scratch, replies = courier.scratch, itertools.cycle(["Sure!", "Sure!", "t"])
    outcome = [{"type": "python", "function": "checks.py:is_right"}]
    courier.tasks(*(task(name, outcome=outcome) for name in names(4)))
    courier.configure(baseline={"trials": 3}, run={"concurrency": 1})
    scratch.git("switch", "-q", "main")
    scratch.commit({"checks.py": check})
    stored = json.loads(courier.run("baseline", "refresh", "--force", "--format", "json")[1])
    assert (stored["summary"]["passed"], len(courier.provider.requests)) == (12, 24)
    courier.provider.replies = [lambda seen: next(replies) if "Chat" in seen.prompt else "t"]
    scratch.write({"review": "Chat."})
    code, comment = courier.run(*GATE, "--format", "markdown")
    assert (code, "**Regression.** The agent made a check" in comment) == (1, True), comment
    assert "checks.py:is_right raised JSONDecodeError" in comment


@pytest.mark.parametrize(
    "baseline",
    [
        run_of({"t0": (10, 10), "t1": ["error"] * 10}),
        run_of(steady(2), plan={"trials": 10, "shard": {"number": 1, "of": 2}}),
    ],
    ids=["errors", "shard"],
)
def test_an_unusable_baseline_is_not_spent_on(scratch, baseline):
    echo, output = Echo(scratch, tasks=2), Output(scratch.root / "run.jsonl")
    result = asyncio.run(gate(load(scratch), output, live=True, baseline=Baseline(baseline)))
    assert (result.decision.verdict, codes_of(result), echo.calls()) == (
        "inconclusive",
        ["unusable-baseline"],
        [],
    )


def test_a_plan_needs_no_key_and_prices_what_it_forecasts(scratch):
    suite = load(scratch)
    trials = [{"usage": {"input_tokens": 15}}] * 10
    run = run_of({"a": trials}, fingerprints={})
    found = asyncio.run(plan(suite, baseline=Baseline(run)))
    assert found.expected_tokens == round(found.now.expected_trials * 15) > 0
    assert found.expected_cost is None
