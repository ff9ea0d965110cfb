"""Money is spent only on purpose, and under a cap."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from passgate.host.cancelling import stop
from passgate.records import Source
from passgate.running.allowance import Allowance
from passgate.running.execution import Job, OpenRun, run_job
from passgate.stats.trials import Side, Slot
from passgate.storage.runfile import Output
from passgate.suite.config import RunConfig
from support.agents import as_json, mistake, run_suite
from support.echo import Echo, names, task
from support.provider import FakeProvider, Say, fail

PRICED = {"price": {"input": 100_000, "output": 200_000}}  # 2 for each reply of 10 + 5 tokens


def suite(scratch, model=None, **run):
    config = {"agent": {}, "model": model or {}, "run": {"concurrency": 1} | run}
    scratch.write({"passgate.yaml": config, "tasks/t.yaml": [task(name) for name in names(6)]})


def resumed(scratch, provider):
    return run_suite(scratch, provider.env(), output=Output(scratch.root / "run.jsonl", True))


@pytest.mark.parametrize("cap", [{"max_trials": 3}, {"max_tokens": 40}, {"max_cost": 5.5}])
def test_a_cap_stops_the_run_and_a_higher_one_lets_it_go_on(scratch, cap):
    suite(scratch, PRICED, **cap)
    with FakeProvider(lambda seen: seen.prompt) as provider:
        assert f"run.{next(iter(cap))}" in resumed(scratch, provider).summary.problems[0]
        assert len(resumed(scratch, provider).trials) == len(provider.requests) == 3
        suite(scratch, PRICED)
        assert resumed(scratch, provider).summary.problems == []
    assert [seen.prompt for seen in provider.requests] == names(6)
    assert [trial["usage"]["cost"] for trial in scratch.trials("run.jsonl")] == [2] * 6


def test_a_cap_that_is_just_enough_stops_nothing(scratch):
    Echo(scratch, tasks=4, run={"max_trials": 4})
    summary = run_suite(scratch).summary
    assert (as_json(summary)["passed"], summary.problems) == (4, [])


def test_a_cost_cap_without_a_price_is_refused(scratch):
    suite(scratch, max_cost=1)
    with FakeProvider("x") as provider:
        assert "model.price" in mistake(scratch, provider.env())
    assert provider.requests == []
    assert not scratch.root.with_name("run.jsonl").exists()


def test_a_token_cap_on_an_unseen_model_is_refused(scratch):
    echo = Echo(scratch, run={"max_tokens": 1000})
    assert "cannot be enforced" in mistake(scratch)
    assert echo.calls() == []


def test_a_provider_that_reports_no_usage_stops_a_capped_run(scratch):
    suite(scratch, max_tokens=1000)
    with FakeProvider(Say("t0", usage=None)) as provider:
        summary = resumed(scratch, provider).summary
    assert "reports no usage" in summary.problems[0]
    assert [trial["usage"] for trial in scratch.trials("run.jsonl")] == [None]


def test_a_missing_key_is_named_and_leaves_no_file(scratch):
    suite(scratch, {"name": "m", "base_url": "http://127.0.0.1:9/v1"})
    assert "EVAL_API_KEY" in mistake(scratch, {"OPENAI_API_KEY": "x"})
    assert not scratch.root.with_name("run.jsonl").exists()


def test_a_refusal_stops_at_once_and_its_trial_is_run_on_resuming(scratch):
    suite(scratch)
    with FakeProvider("t0", fail(401), lambda seen: seen.prompt) as provider:
        stopped = scratch.json("run", "--live", "--out", "run.jsonl", env=provider.env(), expect=3)
        assert len(provider.requests) == 2
        assert (stopped["passed"], stopped["failed"], stopped["errors"]) == (1, 0, 1)
        assert "stopped at once" in json.dumps(stopped)
        whole = as_json(resumed(scratch, provider).summary)
    assert (whole["passed"], whole["errors"], len(provider.requests)) == (6, 0, 7)


def test_a_trial_that_is_cancelled_gives_its_place_back():
    async def never(*_):
        await asyncio.Event().wait()

    async def cancel_one():
        allowance = Allowance(RunConfig(max_trials=1), Source.LIVE)
        header = SimpleNamespace(source=Source.SCRIPTED)
        journal = SimpleNamespace(header=header, place_for=lambda slot: {"trial": 0})
        suite, runner = SimpleNamespace(tasks={"t": None}), SimpleNamespace(attempt=never)
        job = Job(OpenRun(suite, runner, journal, allowance), Slot(Side.CANDIDATE, "t"), list)
        task = asyncio.create_task(run_job(job))
        await asyncio.sleep(0)
        await stop(task)
        return await asyncio.wait_for(allowance.admit(), 5)

    assert asyncio.run(cancel_one())
