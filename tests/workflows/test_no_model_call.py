"""An agent may answer some things without its model, but not all, and not from a cache."""

import pytest

from support.agents import bot
from support.provider import FakeProvider
from support.shop import Shop, tasks, verdict

GREETS = "def reply(prompt): return 'yes, hello' if prompt == 'l0' else ask(prompt)['content']"
SCRIPTED = tasks(0, 2, script=[{"text": "yes"}])


@pytest.fixture
def shop(scratch):
    with FakeProvider("yes") as provider:
        yield Shop(scratch, provider)


@pytest.mark.long
def test_a_greeting_without_the_model_is_graded_unless_the_agent_never_calls(shop):
    summary = shop.publish(code=GREETS, suite=SCRIPTED, trials=4, run={"concurrency": 1})["summary"]
    assert (summary["passed"], summary["errors"]) == (8, 0)
    assert shop.check()["touch"]["same"]
    assert verdict(shop.gate("--task", "l0"))[0] == "pass"
    shop.scratch.write(
        {"tasks/all.yaml": [SCRIPTED[0] | {"behavior": [{"type": "no_tools"}]}, SCRIPTED[1]]}
    )
    assert shop.refresh()["outcome"] == "stored"

    shop.edit("ask(prompt)['content']", "'yes'")
    result = shop.gate()
    assert (result["findings"][0]["code"], result["acceptable"]) == ("gateway-unused", True)
    shop.scratch.commit()
    for words, code in [("check", 1), ("doctor", 1), ("run", 3), ("baseline refresh", 3)]:
        said = shop.scratch.passgate(*words.split(), env=shop.env, expect=code).stdout
        assert "never called the gateway" in said


def test_an_answer_from_the_agents_own_cache_is_no_new_trial(shop):
    code = "import functools\n@functools.cache\ndef reply(prompt): return ask(prompt)['content']"
    shop.scratch.write(
        bot("function", code, {"state": "shared"}, run={"concurrency": 1})
        | {"tasks/a.yaml": tasks(0, 2)}
    )
    summary = shop.run("run", "--live", "--trials", "3", expect=3)
    assert (summary["passed"], summary["errors"]) == (2, 4)
    assert "turn its cache off" in summary["results"]["l0"]["error"]


def test_a_cache_on_disk_does_not_fill_a_refresh_that_is_run_again(shop):
    code = """
        def reply(prompt):
            file = f"{__file__}.{prompt}"
            if prompt == "l0" or not os.path.exists(file):
                print(ask(prompt)["content"], file=open(file, "w"), flush=True)
            return open(file).read()
    """
    shop.scratch.git("init", "-q", "-b", "main")
    files = bot("function", code, run={"concurrency": 1}, baseline={"trials": 3})
    shop.scratch.commit(files | {"tasks/a.yaml": tasks(0, 3)})
    for _ in range(2):
        assert shop.run("baseline", "refresh", expect=3)["outcome"] == "rejected"
