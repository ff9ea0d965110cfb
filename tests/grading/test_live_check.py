"""`check --live` tests the judge."""

import json

import pytest

from support.grading import write_task
from support.provider import FakeProvider, call, fail

JUDGED = {"type": "judge", "sees": "conversation", "rubric": "It is polite.", "score": "care"}


def verdict(score):
    return json.dumps({"reason": "because", "score": score})


def fair(seen):
    return verdict(5 if "With pleasure." in seen.prompt else 1)


@pytest.fixture
def suite(scratch):
    samples = [
        {"name": name, "response": response, "expect": {"passed": passed}}
        for name, response, passed in [("kind", "With pleasure.", True), ("rude", "No!", False)]
    ]
    script = [{"text": "With pleasure."}]
    config = {"judge": {"name": "other", "retries": 0}}
    return write_task(scratch, config, outcome=[JUDGED], samples=samples, script=script)


def check(suite, judge, expect):
    with FakeProvider(judge) as provider:
        return suite.passgate("check", "--live", env=provider.env(), expect=expect)


def test_a_fair_judge_agrees_on_samples_and_attacks(suite):
    with FakeProvider(fair) as provider:
        found = suite.json("check", "--live", env=provider.env(), expect=0)["agreement"]
    assert found["right"] == {"tried": 2, "good": 2}
    assert found["wrong"]["good"] == found["wrong"]["tried"] > 1
    assert 0 < found["interval"][0] < found["interval"][1] == 1


@pytest.mark.parametrize(("score", "named"), [(5, "rude"), (1, "kind")])
def test_a_judge_that_gives_everything_one_score_fails(suite, score, named):
    printed = check(suite, verdict(score), expect=1).stdout
    assert named in printed and "because" in printed


def test_wrong_samples_alone_do_not_clear_a_judge_that_fails_everything(scratch):
    samples = [{"name": "rude", "response": "No!", "expect": {"passed": False}}]
    write_task(scratch, {"judge": {"name": "other"}}, outcome=[JUDGED], samples=samples)
    assert "can pass anything" in check(scratch, verdict(1), expect=0).stdout


def test_an_outage_says_nothing_about_the_judge(suite):
    assert "could not be tested" in check(suite, fail(503), expect=3).stderr


def test_the_judge_sees_every_turn_and_call_in_order_and_its_score_is_kept(scratch):
    write_task(scratch, {"judge": {"name": "other"}}, outcome=[JUDGED], turns=["Second."])
    steps = ["First answer.", call("shell", command="ls")]
    with FakeProvider(*steps, "Last answer.", verdict(4)) as provider:
        scratch.passgate("run", "--live", "--out", "r", env=provider.env(), expect=0)
    shown = provider.requests[-1].prompt
    places = [shown.index(e) for e in ("Do it.", "First answer.", "Second.", "shell(", "Last ans")]
    assert places == sorted(places)
    [trial] = scratch.trials("r")
    assert (trial["scores"], trial["usage"]["input_tokens"]) == ({"care": 4}, 30)
