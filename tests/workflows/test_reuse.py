"""Gates and refreshes pay only for what a change touches."""

import json
import time

import pytest

from support.agents import KINDS
from support.provider import FakeProvider, Raw, Say, call, embeddings, fail, sse
from support.shop import CODE, Shop, model, tasks, verdict

REWORDED = ('"cancelled"', '"cancelled it"')
REFACTOR = ("said", "heard")


@pytest.fixture
def shop(scratch):
    with FakeProvider(model) as provider:
        yield Shop(scratch, provider)


@pytest.mark.parametrize("kind", KINDS)
def test_a_refactor_costs_no_request(shop, kind):
    shop.publish(kind, suite=tasks(1, 2), trials=4)
    shop.edit(*REFACTOR)
    result = shop.gate()
    run = result["runs"]["candidate"]
    assert (result["verdict"], result["paired"], shop.paid) == ("pass", True, [])
    assert (run["reuse"]["reused"], run["reuse"]["saved"]["input_tokens"]) == (12, 280)
    assert (run["paid"]["input_tokens"], run["usage"]["input_tokens"]) == (0, 280)
    for _ in range(2):
        shop.edit("def reply", "# more\ndef reply")
        refresh = shop.refresh()
        assert (refresh["outcome"], refresh["trials_spent"], shop.paid) == ("stored", 0, [])


@pytest.mark.parametrize("suite", [tasks(), tasks(4, 0)], ids=["paired", "unpaired"])
@pytest.mark.long
def test_a_change_to_one_tool_pays_only_from_its_result(shop, suite):
    shop.publish(suite=suite)
    shop.edit(*REWORDED)
    result = shop.gate()
    reuse = result["runs"]["candidate"]["reuse"]
    assert (result["verdict"], result["paired"]) == ("pass", len(suite) == 8)
    assert {len(seen.results) for seen in shop.paid} == {2}
    assert reuse["steps"] == {"the result of cancel": reuse["continued"]}
    assert (reuse["continued"], reuse["fresh"]) == (len(shop.paid), 0)
    cancelling = sum(task["id"][0] == "c" for task in suite)
    assert shop.refresh()["trials_spent"] == len(shop.paid) == 6 * cancelling
    shop.edit(*REFACTOR)
    assert (shop.gate()["verdict"], shop.paid) == ("pass", [])


@pytest.mark.parametrize(
    ("change", "step"),
    [
        (('"Help."', '"Help!"'), "the system prompt"),
        (('"mine"', '"other"'), "the model"),
        (("0.5", "0.6"), "the request's temperature"),
        (("| more", '| {"x-tier": "flex"}'), "the headers"),
        (("| more", '| {"x-portkey-provider": "other"}'), "the headers"),
        (("| more", '| {"x-stainless-read-timeout": "1"}'), "the headers"),
        (('"model": {}', '"model": {"params": {"seed": 1}}', "passgate.yaml"), None),
        ({"EVAL_MODEL": "other"}, "the model"),
        ({"EVAL_BASE_URL": "{url}/"}, "same"),
        ({"EVAL_BASE_URL": "{root}/other/v1"}, "the provider's address"),
    ],
)
@pytest.mark.long
def test_what_bears_on_every_reply_reuses_nothing(shop, change, step):
    shop.publish(suite=tasks(1, 2), trials=4)
    shop.edit(*REFACTOR)
    if isinstance(change, dict):
        places = {"url": shop.provider.url, "root": shop.provider.root}
        shop.env |= {name: value.format(**places) for name, value in change.items()}
    else:
        shop.edit(*change)
    run = shop.gate()["runs"]["candidate"]
    assert run["reuse"]["fresh"] == (0 if step == "same" else run["trials"])
    assert step in (None, "same") or list(run["reuse"]["steps"]) == [step]
    shop.refresh()
    assert len(shop.paid) == (0 if step == "same" else 28)


def test_reuse_can_be_turned_off_and_on(shop):
    shop.publish(suite=tasks(0, 3), trials=4)
    shop.edit(*REFACTOR)
    assert shop.gate("--fresh")["runs"]["candidate"]["reuse"] is None
    for flag in ("--fresh", "--force"):
        assert (shop.refresh(flag)["trials_spent"], len(shop.paid)) == (12, 24)
    shop.edit('"model": {}', '"model": {}, "reuse": false', "passgate.yaml")
    assert (shop.gate()["verdict"], shop.paid != []) == ("pass", True)
    shop.refresh()
    shop.edit(', "reuse": false', "", "passgate.yaml")
    assert (shop.gate()["verdict"], shop.paid != []) == ("pass", True)


def test_harm_is_blocked_and_the_comment_shows_its_step(shop):
    shop.publish()
    shop.edit('"cancelled"', '"oops"')
    text = shop.comment()
    assert "**Regression.**" in text
    assert "was run again and did as well as before" in text
    assert "They first differ at `the result of cancel`" in text
    assert 'was "cancelled", now "oops"' in text.partition("From pass to fail")[2]


def test_harm_after_the_last_request_shows_even_beside_drift(shop):
    shop.publish(trials=10)
    shop.edit('said["content"]', 'said["content"][:2]')
    shop.provider.replies = [lambda seen: "no" if seen.results else model(seen)]
    assert verdict(shop.gate())[0] == "regression"


@pytest.mark.long
def test_drift_is_told_from_harm(shop):
    shop.publish()
    shop.edit(*REWORDED)
    shop.provider.replies = [lambda seen: "no" if len(seen.results) == 2 else model(seen)]
    found, codes = verdict(shop.gate())
    assert (found, "drift" in codes) == ("pass", True)
    shop.edit('said["content"]', '"no" if prompt == "l0" else said["content"]')
    result = shop.gate()
    assert (result["verdict"], result["broken_tasks"]) == ("regression", ["l0"])


def test_reused_trials_do_not_hide_an_outage(shop):
    shop.publish(suite=tasks(1, 15), trials=2, model={"retries": 0})
    shop.edit('"cancelled"', '"oops"')
    shop.provider.replies = [fail(500)]
    assert verdict(shop.gate())[0] == "inconclusive"
    assert shop.refresh(expect=3)["outcome"] == "rejected"


def test_a_new_mask_cannot_hide_a_new_prompt(shop):
    shop.publish(suite=tasks(0, 4))
    shop.provider.replies = [lambda seen: "no" if seen.system == "Harm." else model(seen)]
    shop.edit('"Help."', '"Harm."')
    shop.edit('"model": {}', r'"model": {}, "replay": {"mask": ["H\\w+"]}', "passgate.yaml")
    assert verdict(shop.gate())[0] == "regression"
    assert shop.run("gate", "--live")["verdict"] == "regression"
    assert shop.refresh()["summary"]["pass_rate"] == 0


def test_reuse_does_not_make_a_reply_younger(shop):
    created = shop.publish(suite=tasks(1, 1), trials=2)["summary"]["created"]
    time.sleep(2)
    shop.edit(*REWORDED)
    assert shop.refresh()["summary"]["created"] < shop.run("run", "--live")["created"]
    assert shop.run("baseline", "show")["created"] >= created
    shop.edit('"trials": 2', '"trials": 2, "max_age_days": 0.00002', "passgate.yaml")
    shop.refresh()
    assert len(shop.paid) == 10


def test_reused_trials_count_toward_no_cap_and_toward_budgets(shop):
    shop.publish(suite=tasks(budget={"tokens": 40}))
    shop.edit('"concurrency": 2', '"max_trials": 2, "max_tokens": 1', "passgate.yaml")
    result = shop.gate()
    results = result["runs"]["candidate"]["results"]
    assert result["verdict"] == "pass"
    assert [task for task, each in results.items() if each["over_budget"]] == ["c0", "c1"]
    shop.edit(*REWORDED)
    assert verdict(shop.gate())[1] >= {"cap-reached"}


def test_a_continuation_that_the_provider_refuses_runs_fresh(shop):
    shop.publish()
    issued = len(shop.provider.requests)

    def forgetful(seen):
        known = all(int(each.call_id.split("_")[1]) > issued for each in seen.results)
        return model(seen) if known else fail(400, "unknown tool_call_id")

    shop.provider.replies = [forgetful]
    shop.edit(*REWORDED)
    result = shop.gate()
    assert (result["verdict"], "were set aside" in result["notes"][0]) == ("pass", True)
    assert shop.refresh()["summary"]["pass_rate"] == 1
    shop.edit(*REFACTOR)
    shop.refresh()
    assert (len(shop.paid), {seen.prompt for seen in shop.paid}) == (36, {"c0", "c1"})
    shop.provider.replies = [lambda seen: fail(404) if seen.prompt == "c0" else model(seen)]
    shop.edit("heard", "told")
    shop.edit('"model": {}', '"model": {}, "gate": {"max_error_rate": 0.2}', "passgate.yaml")
    assert shop.refresh(expect=3)["outcome"] == "rejected"


def test_the_judge_is_reused_until_it_is_asked_something_else(shop):
    def with_judge(seen):
        if "You grade" not in seen.system:
            return model(seen)
        return json.dumps({"score": 1 if "rude" in seen.prompt else 5})

    shop.provider.replies = [with_judge]
    suite = tasks(0, 4, outcome=[{"type": "judge", "rubric": "It is polite."}])
    shop.publish(suite=suite, judge={"name": "judge"})
    shop.edit(*REFACTOR)
    assert (shop.gate()["verdict"], shop.paid) == ("pass", [])
    assert shop.run("check")["touch"]["same"]
    shop.edit('heard["content"]', 'heard["content"] + " rude"')
    assert shop.run("check")["touch"]["steps"] == {"the judge": 24}
    assert shop.gate()["verdict"] == "regression"


def test_a_stricter_check_is_measured_at_no_cost(shop):
    shop.publish()
    shop.edit('"value": "yes"', '"value": "ye"', "tasks/all.yaml")
    result = shop.gate()
    assert (result["verdict"], len(result["fresh_tasks"]), shop.paid) == ("pass", 8, [])
    shop.edit('"Help."', '"Help!"')
    shop.provider.replies = [lambda seen: "no" if seen.prompt == "l0" else model(seen)]
    found, codes = verdict(shop.gate())
    assert (found, "drift" in codes) == ("pass", True)


def test_services_are_called_again_and_embeddings_are_not(shop):
    code = CODE.replace(
        'return "found"',
        'post({"input": "a"}, "/v1/embeddings").read()\n'
        '        return post({}, "/providers/search/find").read().decode()',
    )
    shop.provider.replies = [lambda s: embeddings(s) if "embed" in s.path else model(s)]
    with FakeProvider(Raw("found")) as search:
        providers = {"search": {"base_url": search.root, "url_env": "SEARCH_URL"}}
        shop.publish(code=code, suite=tasks(0, 3), trials=4, providers=providers)
        touch = shop.check()["touch"]
        assert (touch["touched"], touch["services"], touch["same"]) == (0, True, False)
        assert (shop.gate()["verdict"], shop.paid, len(search.requests)) == ("pass", [], 24)
        search.replies = [Raw("oops")]
        assert "base-agent-unproven" in verdict(shop.gate())[1]


def test_shards_of_a_refresh_reuse(shop):
    shop.publish()
    shop.edit(*REWORDED)
    paid = 0
    shop.scratch.commit()
    for part in "12":
        shop.run("baseline", "refresh", "--shard", f"{part}/2", "--out", f"../{part}", expect=0)
        paid += len(shop.paid)
    assert (shop.run("baseline", "refresh", "../1", "../2")["trials_spent"], paid) == (12, 12)
    assert shop.check()["touch"]["same"]


@pytest.mark.long
def test_a_reused_reply_takes_its_recorded_time(shop):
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


def test_requests_side_by_side_share_their_time_until_they_take_turns(shop):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        def reply(prompt):
            return [*ThreadPoolExecutor(4).map(ask, "abcd")][0]["content"]
    """
    # The first is the slowest. If time ran out during that one, nothing would be reused.
    shop.provider.replies = [lambda seen: Say("yes", delay=1.1 if seen.prompt == "a" else 0.7)]
    shop.publish(code=code, suite=tasks(0, 2), trials=1, run={"timeout": 3})
    shop.edit("def reply", "# more\ndef reply")
    assert (shop.refresh()["summary"]["pass_rate"], shop.paid) == (1, [])
    shop.edit("Executor(4)", "Executor(1)")
    assert (shop.refresh(expect=3)["summary"]["pass_rate"], shop.paid) == (0, [])


@pytest.mark.long
def test_the_check_and_the_plan_say_what_a_change_touches(shop):
    shop.publish()
    shop.edit(*REFACTOR)
    assert "alters no request and no grade" in shop.scratch.passgate("check").stdout
    shop.edit(*REWORDED)
    touch = shop.check()["touch"]
    assert (touch["touched"], touch["trials"], touch["touched_tasks"]) == (12, 48, 2)
    assert (touch["round_tokens"], touch["same"]) == (30, False)
    plan = shop.run("gate", "--plan", "--base", "main")
    assert (plan["touch"], shop.paid) == (touch, [])
    assert plan["paid_trials"] == pytest.approx(plan["now"]["expected_trials"] / 4, rel=0.2)


@pytest.mark.parametrize(("share", "state", "code"), [(0.3, "stale", 0), (1, "broken", 1)])
def test_offline_a_flip_must_repeat(shop, share, state, code):
    shop.publish(suite=tasks(0, 3), trials=10, run={"concurrency": 1})
    shop.edit("def reply", "import random; random.seed(1)\ndef reply")
    shop.edit('said["content"]', f'"no" if random.random() < {share} else said["content"]')
    report = shop.check(expect=code)
    assert {each["state"] for each in report["replays"]} == {state}
    assert (report["touch"]["altered"] > 0, report["touch"]["same"]) == (True, False)


def touches_all(shop):
    return shop.check()["touch"]["same"], shop.gate()["runs"]["candidate"]["paid"][
        "input_tokens"
    ] > 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('model="m-2024-08-06"', 'model="m-2024-05-13"'),
        ('prompt=dict(id="good")', 'prompt=dict(id="bad")'),
        (
            "schema=dict(properties=dict(why=1, what=1))",
            "schema=dict(properties=dict(what=1, why=1))",
        ),
    ],
)
def test_a_setting_is_not_taken_for_volatile_text(shop, before, after):
    code, masks = CODE.replace("temperature=0.5", before), {"mask": [r"\d{4}-\d\d-\d\d"]}
    shop.publish(code=code, suite=tasks(0, 3), trials=4, replay=masks)
    shop.edit(before, after)
    assert touches_all(shop) == (False, True)


STREAMING = """
    def reply(prompt):
        lines = post({"messages": [{"role": "user", "content": prompt}], "stream": True})
        chunks = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
        pieces = [each["choices"][0]["delta"]["content"] for each in chunks if each["choices"]]
        return "".join(pieces[pieces.index("</think>") :])
"""


def test_a_stream_is_replayed_in_the_pieces_that_it_came_in(shop):
    choices = [[], *([{"delta": {"content": each}}] for each in ("hm", "</think>", "yes"))]
    events = [json.dumps({"choices": each}) for each in choices]
    shop.provider.replies = [sse("".join(f"data: {each}\n\n" for each in [*events, "[DONE]"]))]
    shop.publish(code=STREAMING, suite=tasks(0, 3), trials=4)
    shop.edit("pieces", "parts")
    assert (shop.gate()["verdict"], shop.paid) == ("pass", [])
    shop.edit('"stream": True', '"stream": True, "stream_options": {"include_usage": True}')
    assert not shop.check()["touch"]["same"]
    shop.edit(', "stream_options": {"include_usage": True}', "")
    shop.edit(' if each["choices"]]', "]")
    assert shop.gate()["verdict"] == "regression"


def test_only_a_new_probe_keeps_a_change_from_being_the_same(shop):
    code = CODE.replace(
        "    def reply(prompt):",
        '    def reply(prompt):\n        post({}, "/v1/a", method="GET").read()',
    )
    shop.provider.replies = [lambda seen: fail(404) if seen.method == "GET" else model(seen)]
    shop.publish(code=code, suite=tasks(0, 2), trials=2)
    assert shop.check()["touch"]["same"]
    shop.edit("/v1/a", "/v1/models")
    assert shop.check()["touch"]["steps"] == {"GET /v1/models": 4}


def test_an_agent_that_no_longer_waits_reuses_nothing(shop):
    shop.provider.replies = [Say("yes", delay=0.6)]
    code = 'def reply(prompt): return ask(prompt, timeout=30)["content"]'
    shop.publish(code=code, suite=tasks(0, 3), trials=4, run={"concurrency": 4})
    assert shop.check()["touch"]["same"]
    shop.edit("timeout=30", "timeout=0.2")
    assert list(shop.check()["touch"]["steps"]) == ["a reply that the agent no longer waits for"]
    assert shop.gate()["verdict"] == "regression"


def test_a_passing_refusal_is_not_repeated(shop):
    shop.provider.replies = [fail(404), model]
    assert shop.publish()["summary"]["errors"] == 1
    shop.edit(*REFACTOR)
    assert shop.refresh()["summary"]["errors"] == 0


def test_no_value_of_a_header_is_kept_and_a_mask_can_leave_one_out(shop):
    shop.publish(suite=tasks(0, 2), trials=2)
    shop.edit("| more", '| {"cf-access": "hush" + os.urandom(4).hex()}')
    assert "hush" not in str(shop.check())
    assert shop.run("doctor", "--live")["volatile"][0]["masks"] == ["header cf-access"]
    shop.edit(
        '"model": {}', '"model": {}, "replay": {"mask": ["header cf-access"]}', "passgate.yaml"
    )
    assert shop.check()["touch"]["same"]


@pytest.mark.parametrize(
    ("metrics", "edit", "same"),
    [
        ({"tidy": 0.05}, '+ " (edited)"', False),
        ({"tidy": 0.05}, '+ ""', True),
        ({}, '+ " (edited)"', True),
        ({"seconds": 0.2}, '+ (__import__("time").sleep(0.5) or "")', False),
    ],
)
def test_a_gated_metric_that_moves_after_the_last_request_is_not_the_same(
    shop, metrics, edit, same
):
    score = [{"type": "python", "function": "checks.py:tidy", "score": "tidy"}]
    files = {"checks.py": "def tidy(evidence): return int('edited' not in evidence.response)"}
    shop.publish(
        suite=tasks(0, 1, behavior=score), files=files, trials=2, gate={"metrics": metrics}
    )
    shop.edit('return said["content"]', f'return said["content"] {edit}')
    assert shop.check()["touch"]["same"] == same
