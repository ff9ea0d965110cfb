"""What a refresh stores, on a branch in memory."""

import asyncio
import json
from dataclasses import replace

import pytest

from passgate.baselines import store as layout
from passgate.baselines.store import Details
from passgate.errors import UsageError
from passgate.gating import packing, trend
from passgate.gating.stored import Stored, require_storable
from passgate.gating.survey import Survey
from passgate.records import Plan, Run, Source, Usage
from passgate.running.suites import header_for
from passgate.storage.runfile import line_of, read_run
from passgate.workflows.refresh.previous import Previous
from passgate.workflows.refresh.storing import store
from support.echo import task
from support.gates import aligned, days_ago, memory_store, project_of, recordings_of, run_of, steady
from support.loading import load

CRASH = {"status": "fail", "crashed": True, "agent_failure": "No module named openai"}


class Main:
    def __init__(self, **config):
        self.project, self.store = project_of(**config), memory_store()

    @property
    def stored(self):
        return next((Stored(self.store, each) for each in self.store.entries()), None)

    def previous(self):
        return Previous(self.project, self.store, "c" * 40, self.stored and self.stored.baseline())

    def refresh(self, run, recordings=()):
        return asyncio.run(store(self.previous(), run, list(recordings)))


@pytest.fixture
def main():
    main = Main()
    run = run_of(steady(4), created=days_ago(3))
    main.refresh(run, recordings_of(run))
    return main


def only(measured, kept=4, **header):
    return run_of(measured, {name: name for name in steady(kept)}, **header)


def test_nothing_is_written_while_the_baseline_holds_and_new_settings_are_stored(main):
    before = dict(main.store.branch.files)
    assert (main.refresh(only({})).outcome, main.store.branch.files) == ("unchanged", before)
    result = main.refresh(only({}, settings={"gate.alpha": 0.01}))
    assert (result.outcome, result.trials_spent, result.summary.figures.passed) == ("stored", 0, 40)
    assert main.stored.run().header.settings["gate.alpha"] == 0.01


def test_tasks_that_hold_keep_their_trials_their_recordings_and_their_age(main):
    created = main.stored.entry.created
    assert main.refresh(only({"new": (1, 2)})).trials_spent == 2
    assert (main.stored.entry.trials, main.stored.entry.created) == (42, created)
    assert len(main.stored.recordings()) == 40


def test_new_ids_are_stored_for_nothing(main):
    result = main.refresh(run_of({}, {f"new-{name}": name for name in steady(4)}))
    assert (result.outcome, result.trials_spent) == ("stored", 0)
    assert {each.task for each in main.stored.run().trials} == {f"new-t{n}" for n in range(4)}


def test_trials_of_another_agent_are_not_joined_to_the_stored_ones(main):
    with pytest.raises(UsageError, match="changed while these trials ran"):
        main.refresh(only({"new": (1, 1)}, agent="other"))


@pytest.mark.parametrize(("trial", "why"), [("error", "relied on"), (CRASH, "in every trial")])
def test_a_run_without_any_answer_leaves_the_store_alone(main, trial, why):
    before = dict(main.store.branch.files)
    result = main.refresh(run_of({name: [trial] * 3 for name in steady(4)}))
    assert (result.outcome, main.store.branch.files) == ("rejected", before)
    assert why in result.reason


@pytest.mark.parametrize(("errors", "outcome"), [(1, "stored"), (2, "rejected")])
def test_reused_trials_do_not_hide_an_outage(main, errors, outcome):
    whole, live = {"reuse": {"before": "pass"}}, {"reuse": {"before": "pass", "live_from": "agent"}}
    touched = [live | {"status": "error"}] * errors + [live] * (10 - errors)
    run = run_of({name: [whole] * 10 for name in steady(4)} | {"t0": touched})
    assert main.refresh(run).outcome == outcome


def test_a_drop_that_slipped_onto_main_is_reported_stored_and_measured_once_more(main):
    run = run_of(steady(4) | {"t1": (0, 10)})
    result = main.refresh(run)
    assert (result.outcome, result.comparison.decision.verdict) == ("stored", "regression")
    assert main.previous().holding(run.header) == {"t0", "t2", "t3"}
    main.refresh(only({"t1": (0, 10)}))
    assert main.previous().holding(run.header) == set(steady(4))


def test_new_tasks_that_only_crashed_are_measured_again(main):
    run = only({"new": [CRASH] * 3})
    assert main.refresh(run).outcome == "stored"
    assert main.previous().holding(run.header) == set(steady(4))


def test_reuse_does_not_make_a_reply_younger(main):
    run = run_of({name: [{"reuse": {"before": "pass"}}] for name in steady(4)})
    main.refresh(run, recordings_of(run, age=5))
    assert days_ago(5.1) < main.stored.entry.created < days_ago(4.9)


def test_replies_that_an_earlier_refresh_paid_for_count_in_the_next_forecast(scratch):
    main = Main()
    run = run_of({"a": [{"usage": {"input_tokens": 30}, "carried": {"input_tokens": 20}}]})
    main.refresh(run)
    survey = Survey(load(scratch), aligned(main.stored.run()), None)
    assert survey.touch(run.header)[0].round_tokens == 30


def test_a_scripted_run_never_replaces_a_live_baseline(main):
    require_storable(main.store, Source.LIVE)
    with pytest.raises(UsageError, match="cannot replace a live"):
        require_storable(main.store, Source.SCRIPTED)


@pytest.mark.parametrize(
    ("files", "header", "force", "due"),
    [
        ({"README.md": "new", ".github/x.yml": "new"}, {}, False, ""),
        ({"docs/page.md": "new"}, {}, False, "ab"),
        ({}, {}, True, "ab"),
        (
            {"tasks/a.yaml": [task("a", tags=["x"]), task("b", prompt="?"), task("c")]},
            {},
            False,
            "bc",
        ),
        ({"lib/helper.py": "x = 1"}, {}, False, "ab"),
        ({}, {"created": days_ago(6.9)}, False, ""),
        ({}, {"created": days_ago(7.1)}, False, "ab"),
        ({}, {"plan": Plan(tasks=["a", "b"], trials=2)}, False, "ab"),
    ],
)
def test_only_what_no_longer_holds_is_measured(scratch, files, header, force, due):
    agent = {"type": "command", "command": ["cat"]}
    assert planned(scratch, agent, files, header, force) == list(due)


def test_a_service_that_runs_elsewhere_is_never_taken_for_unchanged(scratch):
    agent = {"type": "http", "url": "http://127.0.0.1:1/", "answer": "a"}
    assert planned(scratch, agent, {}, {}, force=False) == ["a", "b"]


def planned(scratch, agent, files, header, force):
    config = {"agent": agent, "baseline": {"trials": 1, "max_age_days": 7}}
    scratch.git("init", "-q")
    scratch.commit({"passgate.yaml": config, "tasks/a.yaml": [task("a"), task("b")]})
    then = header_for(load(scratch), Source.LIVE, Plan(tasks=["a", "b"], trials=1))
    main = Main()
    main.refresh(Run(then.model_copy(update=header), run_of({"a": (1, 1), "b": (1, 1)}).trials))
    scratch.write(files).git("add", "-A")
    return asyncio.run(main.previous().planned(load(scratch), Source.LIVE, force=force)).plan.tasks


def saved(passes, trials=10, tasks=1):
    """A baseline for each number."""
    found = memory_store()
    for number, each in enumerate(passes):
        run = run_of(dict.fromkeys(steady(tasks), (each, trials)), commit=f"{number:040}")
        trend.save(found, run, recordings_of(replace(run, trials=run.trials[:1])), 0.05)
    return found


def test_twenty_baselines_are_kept_and_the_recordings_of_five():
    found = saved([1] * 21, trials=1)
    assert [int(each.commit) for each in found.entries()] == list(range(20, 0, -1))
    assert [bool(found.details(each).recordings) for each in found.entries()] == [True] * 5 + [
        False
    ] * 15
    assert sum(path.endswith("run.jsonl") for path in found.branch.paths()) == 20
    assert len(trend.read_trend(found)) == 21


def test_the_trend_forgets_its_oldest_points(monkeypatch):
    monkeypatch.setattr(trend, "POINTS_KEPT", 3)
    assert [int(each.entry.commit) for each in trend.read_trend(saved([9] * 4))] == [1, 2, 3]


def test_a_decline_names_only_the_commits_that_lost_most(monkeypatch):
    monkeypatch.setattr(trend, "MOST_COMMITS", 2)
    decline = trend.read_trend(saved([10, 8, 7, 2], tasks=10))[-1].entry.decline
    assert (int(decline.best), decline.baselines) == (0, 3)
    assert list(map(int, decline.commits)) == [1, 3]


@pytest.mark.parametrize(("size", "parts"), [(4, 1), (5, 2), (44, 11)])
def test_recordings_are_stored_in_parts_and_come_back_in_order(monkeypatch, size, parts):
    found = saved([1])
    monkeypatch.setattr(layout, "PART_SIZE", 4)
    [entry], content = found.entries(), bytes(range(size))
    found.put(entry, b"", Details(None, content))
    assert list(map(len, found.refs.sets.values())) == [parts]
    assert found.details(found.entries()[0]).recordings == content


def test_a_run_over_the_limit_is_stored_with_less_detail(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "RUN_LIMIT", 25_000)
    result = {"status": "fail", "constraints": False, "crashed": True, "calls": 2, "recorded": True}
    spending = {"models": [{"name": "a"}], "duration": 1.5, "scores": {"tidy": 1}}
    spending |= dict.fromkeys(["usage", "user_usage", "judge_usage"], Usage(input_tokens=1))
    run = run_of({"a": [result | spending | {"purpose": "retest", "reasons": ["x" * 1000]}] * 30})
    path = tmp_path / "run.jsonl"
    path.write_bytes(packing.run_bytes(run))
    stored = read_run(path).trials
    assert 23_500 < path.stat().st_size <= 25_000
    assert [e.model_dump(exclude={"reasons"}) for e in stored] == [
        e.model_dump(exclude={"reasons"}) for e in run.trials
    ]
    assert 0 < sum(bool(each.reasons) for each in stored) < 30


def test_bare_results_may_fill_the_limit_to_its_last_byte(monkeypatch):
    run = run_of({"a": [{"duration": 1.5}]})
    bare = {"type": "trial", "task": "a", "trial": 0, "status": "pass"}
    size = len(line_of(run.header)) + len(json.dumps(bare, separators=(",", ":"))) + 1
    monkeypatch.setattr(packing, "RUN_LIMIT", size)
    assert json.loads(packing.run_bytes(run).splitlines()[1]) == bare
    monkeypatch.setattr(packing, "RUN_LIMIT", size - 1)
    with pytest.raises(UsageError, match="lower baseline"):
        packing.run_bytes(run)


def test_a_plan_whose_bare_results_cannot_fit_is_refused_before_paying():
    packing.require_room(run_of(steady(10, 0), plan={"trials": 15_000}).header)
    with pytest.raises(UsageError, match="250,000 trials"):
        packing.require_room(run_of(steady(10, 0), plan={"trials": 25_000}).header)


def test_an_outage_on_a_task_that_runs_fresh_is_not_hidden_either(main):
    run = run_of(
        {name: [{"reuse": {"before": "pass"}}] * 10 for name in steady(4)}
        | {"t0": ["error", "pass"]}
    )
    assert main.refresh(run).outcome == "rejected"
