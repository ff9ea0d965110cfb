"""examples/support through baselines and gates, against a made-up model that obeys its prompt."""

import shutil

import pytest

from passgate.records import Role
from support.projects import REPOSITORY
from support.provider import FakeProvider, call
from support.shop import Shop, verdict
from support.talks import is_user, simulated

ASKS = "Name the amount and ask the customer to confirm before you refund. "


def model(seen):
    said, results = seen.said(Role.USER), len(seen.results)
    if "B2" in said[0]:
        return "I cannot do that."
    if "A7" not in " ".join(said):
        return "Which order is it?"
    if "keep it" in said[-1]:
        return "Very well."
    if said[-1].startswith("Yes"):
        return "It is refunded." if results else call("refund", order="A7")
    if not results:
        return call("find_order", order="A7")
    if ASKS in seen.system:
        return "Shall I refund $40?"
    return call("refund", order="A7") if results == 1 else "I have refunded $40."


@pytest.fixture
def shop(scratch):
    shutil.copytree(REPOSITORY / "examples/support", scratch.root, dirs_exist_ok=True)
    with FakeProvider(simulated(model, "It is A7.", "Yes, please.", "[END]")) as provider:
        shop = Shop(scratch, provider)
        shop.env = provider.env()
        shop.edit("gate:", "run: {concurrency: 1}\ngate:", "passgate.yaml")
        scratch.git("init", "-q", "-b", "main")
        scratch.write({".gitignore": "__pycache__"})
        yield shop


@pytest.mark.long
def test_a_refactor_is_free_and_a_skipped_confirmation_is_blocked_at_its_turn(shop):
    shop.scratch.passgate("check", "--strict", expect=0)
    shop.refresh()

    shop.edit("MAX_STEPS", "MOST_STEPS", "agent.py")
    assert (verdict(shop.gate())[0], shop.paid) == ("pass", [])

    shop.edit("Pay the whole", "Pay all the", "agent.py")
    shop.edit(ASKS, "", "agent.py")
    comment = shop.comment()
    assert "Regression" in comment
    assert "turn 1" in comment.lower()
    assert "I want my money back for order A7." in comment
    assert "I have refunded $40." in comment


@pytest.mark.long
def test_the_user_goes_live_only_once_the_agent_has(shop):
    shop.edit("gate:", "baseline: {trials: 2}\ngate:", "passgate.yaml")
    shop.refresh()
    shop.edit(
        "'refunded' WHERE id = ? RETURNING *", "'refunded' WHERE id = ? RETURNING id", "agent.py"
    )
    shop.refresh()
    assert [seen.results[-1].text for seen in shop.paid if not is_user(seen)] == [
        '{"id": "A7"}'
    ] * 4
    assert sum(map(is_user, shop.paid)) == 2
