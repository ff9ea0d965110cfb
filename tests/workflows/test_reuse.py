"""Gates and refreshes pay only for what a change touches."""

import shutil

import pytest

from support.provider import Say, call, fail
from support.shop import Shop, model, tasks, verdict

REWORDED = ('"cancelled"', '"cancelled it"')
REFACTOR = ("said", "heard")


def test_a_refactor_or_a_stricter_check_costs_no_request_and_counts_toward_no_cap(shop):
    shop.edit(*REFACTOR)
    shop.edit(
        '"concurrency": 1', '"concurrency": 1, "max_trials": 2, "max_tokens": 1', "passgate.yaml"
    )
    result = shop.gate()
    run = result["runs"]["candidate"]
    assert (result["verdict"], result["paired"], shop.paid) == ("pass", True, [])
    assert (run["reuse"]["reused"], run["paid"]["input_tokens"]) == (run["trials"], 0)
    assert run["reuse"]["saved"]["input_tokens"] == run["usage"]["input_tokens"] > 0
    assert [task for task, each in run["results"].items() if each["over_budget"]] == ["c0"]
    assert "cap-reached" in verdict(shop.gate("--fresh"))[1]

    shop.scratch.git("checkout", "passgate.yaml")
    shop.edit('"value": "yes"', '"value": "ye"', "tasks/all.yaml")
    result = shop.gate("--task", "c0")
    assert (result["verdict"], result["fresh_tasks"], shop.paid) == ("pass", ["c0"], [])
    refresh = shop.refresh()
    assert (refresh["outcome"], refresh["trials_spent"], shop.paid) == ("stored", 0, [])


def test_a_change_to_one_tool_pays_only_from_its_result_in_a_gate_and_in_shards(shop):
    shop.edit(*REWORDED)
    result = shop.gate()
    reuse = result["runs"]["candidate"]["reuse"]
    assert (result["verdict"], {len(seen.results) for seen in shop.paid}) == ("pass", {2})
    assert (reuse["steps"], reuse["fresh"]) == ({"the result of cancel": len(shop.paid)}, 0)

    paid = 0
    shutil.rmtree(shop.scratch.root / ".passgate")
    shop.scratch.commit()
    for part in "12":
        shop.run("baseline", "refresh", "--shard", f"{part}/2", "--out", f"../{part}", expect=0)
        paid += len(shop.paid)
    assert (
        "missing shards: 2/2"
        in shop.scratch.passgate("baseline", "refresh", "../1", expect=2).stderr
    )
    assert (shop.run("baseline", "refresh", "../1", "../2")["trials_spent"], paid) == (6, 6)
    assert shop.run("baseline", "history")[0]["paid"]["trials"] == 6
    assert "alters no request and no grade" in shop.scratch.passgate("check").stdout


@pytest.mark.long
def test_the_check_and_the_plan_say_what_a_change_touches(shop):
    shop.edit(*REWORDED)
    touch = shop.check()["touch"]
    assert (touch["touched"], touch["trials"], touch["round_tokens"]) == (6, 24, 15)
    plan = shop.run("gate", "--plan", "--base", "main")
    assert (plan["touch"], shop.paid) == (touch, [])
    assert plan["paid_trials"] == pytest.approx(plan["now"]["expected_trials"] / 4, rel=0.2)


def test_harm_is_blocked_behind_a_new_mask_and_the_comment_shows_its_step(shop):
    shop.edit('"cancelled"', '"oops"')
    shop.edit('"model": {}', '"model": {}, "replay": {"mask": ["oops|cancelled"]}', "passgate.yaml")
    text = shop.comment()
    assert "**Regression.**" in text
    assert "was run again and did as well as before" in text
    assert "They first differ at the result of `cancel`" in text
    assert 'was "cancelled", now "oops"' in text.partition("From pass to fail")[2]
    assert shop.refresh()["summary"]["results"]["c0"]["passed"] == 0


@pytest.mark.long
def test_a_service_is_reused_and_is_proven_when_the_provider_drifts(scratch, provider):
    shop = Shop(scratch, provider)
    shop.publish("http", suite=tasks(1, 3))
    shop.edit(*REFACTOR)
    assert (shop.gate()["verdict"], shop.paid) == ("pass", [])
    shop.edit(*REWORDED)
    provider.replies = [lambda seen: "no" if len(seen.results) == 2 else model(seen)]
    found, codes = verdict(shop.gate())
    assert (found, "drift" in codes) == ("pass", True)


@pytest.mark.long
def test_drift_is_told_from_harm(shop):
    shop.edit(*REWORDED)
    shop.provider.replies = [lambda seen: "no" if len(seen.results) == 2 else model(seen)]
    found, codes = verdict(shop.gate())
    assert (found, "drift" in codes) == ("pass", True)
    shop.edit('said["content"]', '"no" if prompt == "l0" else said["content"]')
    result = shop.gate()
    assert (result["verdict"], result["broken_tasks"]) == ("regression", ["l0"])


def test_a_continuation_that_the_provider_refuses_runs_fresh(courier):
    begun = set()

    def forgetful(seen):
        name, _, review = seen.prompt.partition(" ")
        begun.update([] if review else [name])
        return name if name in begun or name != "t0" else fail(400, "unknown tool_call_id")

    courier.provider.replies = [forgetful]
    courier.scratch.commit({"review": "Look again."})
    code, result = courier.gate("--task", "t0")
    assert (code, " set aside" in result["notes"][0]) == (0, True)
    begun.clear()
    assert courier.scratch.json("baseline", "refresh", expect=0)["summary"]["pass_rate"] == 1
    courier.scratch.commit({"broken": "none"})
    assert (courier.run("baseline", "refresh")[0], len(courier.provider.requests)) == (0, 6 * 2)


@pytest.mark.parametrize(
    ("change", "step"),
    [
        ({"EVAL_MODEL": "other"}, "the model"),
        ({"EVAL_BASE_URL": "{url}/"}, None),
        ({"EVAL_BASE_URL": "{root}/other/v1"}, "the provider's address"),
    ],
)
@pytest.mark.long
def test_a_variable_that_bears_on_every_reply_reuses_nothing(shop, change, step):
    places = {"url": shop.provider.url, "root": shop.provider.root}
    shop.env = shop.env | {name: value.format(**places) for name, value in change.items()}
    run = shop.gate()["runs"]["candidate"]
    assert run["reuse"]["steps"] == ({step: run["trials"]} if step else {})
    gated = len(shop.paid)
    shop.edit(*REFACTOR)
    shop.refresh()
    assert len(shop.paid) == (54 - gated if step else 0)


@pytest.mark.long
def test_a_reused_reply_takes_its_recorded_time(scratch, provider):
    shop = Shop(scratch, provider)

    def slow(seen):
        delay = 0 if "l2" in seen.prompt else 0.6
        if seen.results:
            return Say("yes", delay=delay)
        return Say(calls=call("look_up").calls, delay=delay)

    shop.provider.replies = [slow]
    shop.publish(suite=tasks(0, 3), trials=4, run={"concurrency": 4})
    assert shop.gate()["runs"]["candidate"]["results"]["l0"]["seconds"] >= 1.2
    shop.edit('"concurrency": 4', '"timeout": 1', "passgate.yaml")
    assert "timed out" in shop.refresh()["summary"]["results"]["l0"]["reason"]
    assert shop.refresh("--force")["summary"]["passed"] == 4
    shop.provider.replies = [model]
    shop.edit(*REFACTOR)
    assert (shop.refresh()["summary"]["passed"], shop.paid) == (4, [])
