"""Which tasks the history names, what it calls a fall, and what it says was paid."""

import json
import random
from datetime import UTC, datetime

import pytest

from passgate.gating import trend
from passgate.gating.moves import moves
from passgate.host.compression import zstd
from passgate.records import Amount, Usage
from passgate.reporting import Format, render
from passgate.reporting.trend import decline_in_words
from support.baselines import Baselines, commit_id
from support.gates import steady

FORMATS = [Format.TEXT, Format.MARKDOWN, Format.JSON, Format.HTML]
TREND = "default/trend.jsonl.zst"


def shown(baselines, form=Format.TEXT):
    return " ".join(render(baselines.history(), form, now=datetime.now(UTC)).split())


def named(movers):
    return [each.task for each in movers.tasks]


def all_at(passed, trials, tasks):
    return dict.fromkeys(steady(tasks), (passed, trials))


def test_a_fall_in_one_commit_is_called_sudden_and_names_its_tasks():
    baselines = Baselines(steady(16, 4), steady(16, 4))
    decline = baselines.add(all_at(0, 4, 15) | {"t15": (4, 4)})
    assert f"fell by 93.8 points from {commit_id(1)[:7]} to {commit_id(2)[:7]}" in decline_in_words(
        decline
    )
    text = shown(baselines)
    assert "Sudden fall." in text
    assert "15 tasks fell. 4/4 → 0/4: t0, t1, t10," in text
    assert ("and 5 more" in text, "t15" in text, "decline" in text.lower()) == (True, False, False)


def test_a_fall_stays_at_its_commit_while_later_baselines_stay_low():
    baselines = Baselines(steady(8), all_at(1, 10, 8), all_at(2, 10, 8), all_at(1, 10, 8))
    assert baselines.history()[0].decline.sudden == (commit_id(0), commit_id(1))
    assert f"git log {commit_id(0)[:7]}..{commit_id(1)[:7]} lists" in shown(baselines)


@pytest.mark.parametrize("passes", [(10, 9, 8, 7, 6), (10, 5, 0)])
def test_a_fall_in_several_steps_is_not_laid_on_one(passes):
    baselines = Baselines(*(all_at(each, 10, 20) for each in passes))
    assert baselines.history()[0].decline.sudden is None
    assert f"Decline over {len(passes) - 1} baselines." in shown(baselines)


def test_the_steepest_step_is_not_blamed_where_chance_could_explain_it():
    def failing(tasks):
        return steady(60, 1) | all_at(0, 1, tasks)

    decline = Baselines(failing(0), failing(3)).add(failing(10))
    assert (decline.baselines, decline.sudden) == (2, None)


def test_a_task_that_broke_is_named_and_one_that_wobbled_is_only_counted():
    before = steady(10) | {"flaky": (7, 10), "lucky": (4, 10), "mended": (0, 10)}
    after = before | {"t3": (0, 10), "flaky": (4, 10), "lucky": (6, 10), "mended": (10, 10)}
    baselines = Baselines(before, after)
    found = baselines.history()[0].moves
    assert (named(found.fell.clearly), named(found.rose.clearly)) == (["t3"], ["mended"])
    assert "1 fell, 1 rose, 2 within chance" in shown(baselines)
    for form in FORMATS:
        text = shown(baselines, form)
        assert ("mended" in text, "flaky" in text, "lucky" in text) == (True, False, False)


def test_tasks_with_too_few_trials_to_tell_are_named_as_falling_together():
    text = shown(Baselines(steady(12, 1), steady(12, 1) | all_at(0, 1, 11)))
    assert "11 tasks fell together, though chance could explain any one. 1/1 → 0/1: t0, t1" in text


def test_a_collapse_that_a_thin_baseline_cannot_prove_is_named_as_unsure():
    flaky = all_at(2, 4, 20)
    baselines = Baselines(flaky | {"refund": (4, 4)}, flaky | {"refund": (0, 4), "t0": (0, 4)})
    text = shown(baselines)
    assert "1 task perhaps fell. With so few trials, it could be chance. 4/4 → 0/4: refund" in text
    assert ("1 perhaps fell, 1 within chance" in text, "t0" in text) == (True, False)
    assert 'class="bad"' not in shown(baselines, Format.HTML)


@pytest.mark.parametrize("trials", [4, 10])
def test_an_unchanged_flaky_agent_seldom_has_a_task_said_to_have_moved(trials):
    rng, listed = random.Random(0), 0
    rates = {f"t{n}": rng.betavariate(0.6, 0.4) for n in range(40)}
    for _ in range(200):
        before, after = (
            {task: (sum(rng.random() < rate for _ in range(trials)), trials) for task, rate in own}
            for own in [rates.items()] * 2
        )
        found = moves("", before, after, {}, 0.05)
        listed += any(way.clearly.tasks or way.others.tasks for way in (found.fell, found.rose))
    assert listed <= 10


def test_an_edited_task_is_not_compared_and_a_renamed_one_has_its_latest_id():
    baselines = Baselines({"edited": (10, 10), "old": (10, 10)})
    baselines.add({"edited": (0, 10), "old": (0, 10)}, marks={"edited": "other"})
    baselines.add({"new": (0, 10)}, marks={"new": "old"})
    found = baselines.history()[1].moves
    assert (found.tasks, named(found.fell.clearly)) == (1, ["new"])


@pytest.mark.parametrize("mark_once_held_out", ["a1", "b2"])
def test_a_holdout_task_is_unnamed_from_before_it_was_held_out_too(mark_once_held_out):
    baselines = Baselines()
    for passed in (10, 0):
        baselines.add({"secret": (passed, 10)}, marks={"secret": "a1"})
    assert "secret" in shown(baselines)
    baselines.add({"secret": (10, 10)}, ["secret"], marks={"secret": mark_once_held_out})
    assert "10/10 → 0/10: 1 holdout task" in shown(baselines)
    assert not any("secret" in shown(baselines, form) for form in FORMATS)
    assert b"secret" not in zstd.decompress(baselines.store.branch.files[TREND])


def test_a_trend_without_names_takes_them_from_the_runs_that_are_left():
    baselines = Baselines()
    for passed in (10, 0):
        baselines.add(dict.fromkeys(["gone", "kept", "secret"], (passed, 10)), ["secret"])
    baselines.add({"kept": (0, 10), "secret": (0, 10)}, ["secret"])
    files = baselines.store.branch.files
    points = [json.loads(line) | {"names": None} for line in zstd.decompress(files[TREND]).split()]
    files[TREND] = zstd.compress("\n".join(map(json.dumps, points)).encode())
    files["default/index.json"] = json.dumps(json.loads(files["default/index.json"])[:1]).encode()
    assert "10/10 → 0/10: kept, 1 holdout task, 1 task of unknown id" in shown(baselines)


def test_a_name_is_kept_for_as_long_as_the_trend_has_its_counts(monkeypatch):
    monkeypatch.setattr(trend, "POINTS_KEPT", 2)
    baselines = Baselines({"a": (1, 1)}, {"b": (1, 1)}, {"c": (1, 1)})
    names = [each.names for each in trend.read_trend(baselines.store)]
    assert names == [None, {"b/1": "b", "c/1": "c"}]


def test_each_baseline_says_what_its_refreshes_paid():
    baselines, paid = Baselines(steady(1)), Amount(trials=3, usage=Usage(input_tokens=1000))
    baselines.add(steady(1), paid=Amount())
    for _ in range(2):
        baselines.add(steady(1), paid=paid, commit="d" * 40)
    assert [each.paid for each in baselines.history()] == [paid + paid, Amount(), None]
    for form in (Format.TEXT, Format.MARKDOWN, Format.HTML):
        text = shown(baselines, form)
        assert text.index("2,000 tokens in 2 refreshes") < text.index("nothing")
        assert text.index("nothing") < text.index("unknown")


def test_a_refresh_whose_cost_is_unknown_leaves_the_commits_total_unknown():
    baselines = Baselines(steady(1))
    baselines.add(steady(1), paid=Amount(), commit=commit_id(0))
    assert baselines.history()[0].paid is None
