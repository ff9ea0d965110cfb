"""`check --live` tests the judge."""

import json

import pytest

from passgate.errors import ProviderError
from support.agents import checked, first_trial, printed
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


def check(suite, judge):
    with FakeProvider(judge) as provider:
        return checked(suite, provider.env(), live=True)


def test_a_fair_judge_agrees_on_samples_and_attacks(suite):
    with FakeProvider(fair) as provider:
        found = suite.json("check", "--live", env=provider.env(), expect=0)["agreement"]
    assert found["right"] == {"tried": 2, "good": 2}
    assert found["wrong"]["good"] == found["wrong"]["tried"] > 1
    assert 0 < found["interval"][0] < found["interval"][1] == 1


@pytest.mark.parametrize(("score", "named"), [(5, "rude"), (1, "kind")])
def test_a_judge_that_gives_everything_one_score_fails(suite, score, named):
    report = check(suite, verdict(score))
    assert not report.passed and named in printed(report) and "because" in printed(report)


def test_wrong_samples_alone_do_not_clear_a_judge_that_fails_everything(scratch):
    samples = [{"name": "rude", "response": "No!", "expect": {"passed": False}}]
    write_task(scratch, {"judge": {"name": "other"}}, outcome=[JUDGED], samples=samples)
    report = check(scratch, verdict(1))
    assert report.passed and "can pass anything" in printed(report)


def test_an_outage_says_nothing_about_the_judge(suite):
    with pytest.raises(ProviderError, match="could not be tested"):
        check(suite, fail(503))


def test_the_judge_sees_every_turn_and_call_in_order_and_its_score_is_kept(scratch):
    write_task(scratch, {"judge": {"name": "other"}}, outcome=[JUDGED], turns=["Second."])
    steps = ["First answer.", call("shell", command="ls")]
    with FakeProvider(*steps, "Last answer.", verdict(4)) as provider:
        trial = first_trial(scratch, provider.env())
    shown = provider.requests[-1].prompt
    places = [shown.index(e) for e in ("Do it.", "First answer.", "Second.", "shell(", "Last ans")]
    assert places == sorted(places)
    assert (trial["scores"], trial["usage"]["input_tokens"]) == ({"care": 4}, 30)
