"""Follow each guide in an empty folder. tests/presets follows the one on coding agents."""

import pytest

from passgate.records import Role
from support.guides import follow
from support.provider import FakeProvider, call


def model(seen):
    """It answers from its system prompt, and asks first if that tells it to."""
    if not seen.body.get("tools"):
        return seen.system
    if "confirm" in seen.system and len(seen.said(Role.USER)) == 1:
        return "Shall I?"
    return "Done." if seen.results else call("refund", order="A7")


@pytest.mark.parametrize("page", ["first-gate", "function-or-service", "conversations"])
@pytest.mark.long
def test_a_guide_ends_in_a_blocked_regression(scratch, page):
    with FakeProvider(model) as provider:
        paid = follow(scratch, page, provider)
    if page == "function-or-service":
        assert paid[-3:-1] == [8, 0]
    if page == "conversations":
        assert scratch.json("check", expect=0)["scripts"] == {"tried": 2, "good": 2}
