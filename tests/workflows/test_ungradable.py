"""A change cannot pass by making a check raise, and a check that always raised blocks nobody."""

import itertools

import pytest

from support.provider import FakeProvider
from support.shop import Shop, verdict

CODE = "def reply(prompt): return ask('Answer in JSON. ' + prompt)['content']"
CHECK = "import json\ndef is_right(evidence): return json.loads(evidence.response)['right']"
OUTCOME = [{"type": "python", "function": "checks.py:is_right"}]
TASKS = [{"id": f"t{n}", "prompt": f"t{n}", "outcome": OUTCOME} for n in range(10)]


@pytest.fixture
def shop(scratch):
    replies = itertools.cycle(["Sure!"] * 3 + ['{"right": true}'] * 7)
    with FakeProvider(
        lambda seen: '{"right": true}' if "JSON" in seen.prompt else next(replies)
    ) as fake:
        yield Shop(scratch, fake)


def test_a_prompt_edit_that_makes_a_check_raise_is_blocked_and_the_check_is_named(shop):
    shop.publish(code=CODE, suite=TASKS, files={"checks.py": CHECK}, trials=3)
    shop.edit("in JSON", "kindly")
    result = shop.run("gate", "--live", "--base", "none", expect=3)
    assert (result["findings"][0]["code"], result["acceptable"]) == ("check-errored", True)
    comment = shop.comment()
    assert "**Regression.** Run side by side" in comment
    assert "checks.py:is_right raised JSONDecodeError" in comment
    mended = "def is_right(evidence): return evidence.response.startswith('{')"
    shop.scratch.write({"checks.py": mended})
    assert verdict(shop.gate())[0] == "regression"


def test_a_check_that_raises_once_is_run_again_and_the_agent_is_not(shop):
    once = """
        import itertools
        calls = itertools.count()
        def is_right(evidence): return 1 / (next(calls) % 2) == 1
    """
    stored = shop.publish(
        code=CODE, suite=TASKS, files={"checks.py": once}, trials=1, run={"concurrency": 1}
    )
    assert (stored["summary"]["passed"], len(shop.paid)) == (10, 10)
