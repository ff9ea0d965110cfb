"""Once anybody has left a trial's recording, nobody takes anything more from it."""

import asyncio

import pytest

from passgate.records import Source
from passgate.running.runner import open_runner
from support.agents import suite_of
from support.grading import write_task
from support.provider import FakeProvider
from support.talks import GOAL, is_user, simulated

TURNS = ["agent", "user", "agent", "user", "judge", "judge"]


def speaker(seen):
    return "user" if is_user(seen) else "agent" if seen.system.startswith("Help") else "judge"


@pytest.fixture
def attempt(scratch):
    """Every reply is the same whatever was edited, so all later requests match the recording."""

    def run(recording=None, source=Source.LIVE, system="Help.", goal=GOAL, rubric="Kind."):
        checks = [{"type": "judge", "rubric": each, "votes": 1} for each in (rubric, "Brief.")]
        write_task(scratch, {"agent": {"system": system}}, user={"goal": goal}, outcome=checks)

        async def attempted(suite):
            async with open_runner(suite, source, record=True) as runner:
                return await runner.attempt(suite.tasks["t"], 0, recording)

        provider.requests.clear()
        result = asyncio.run(attempted(suite_of(scratch, provider.env())))
        return result, list(map(speaker, provider.requests))

    def answer(seen):
        return "answer" if speaker(seen) == "agent" else '{"score": 5}'

    with FakeProvider(simulated(answer, "two", "[END]")) as provider:
        yield run


@pytest.mark.parametrize(
    ("edits", "live_from", "reused"),
    [
        ({}, None, 6),
        ({"system": "Help!"}, "agent", 0),
        ({"goal": "Give up."}, "user", 1),
        ({"rubric": "Polite."}, "judge", 4),
        ({"system": "Help!", "goal": "Give up.", "rubric": "Polite."}, "agent", 0),
        ({"goal": "Give up.", "rubric": "Polite."}, "user", 1),
    ],
)
def test_all_that_follows_the_first_miss_is_live(attempt, edits, live_from, reused):
    first, asked = attempt()
    assert asked == TURNS
    again, asked = attempt(first.recording, **edits)
    reuse, taken = again.trial.reuse, TURNS[:reused]
    assert (again.trial.status, reuse.live_from, asked) == ("pass", live_from, TURNS[reused:])
    assert (reuse.replies, reuse.user_replies) == (taken.count("agent"), taken.count("user"))
    assert attempt(again.recording, **edits)[1] == []


def test_offline_a_miss_of_the_user_is_a_difference_and_one_of_the_judge_is_not(attempt):
    recording = attempt()[0].recording
    by_user, asked = attempt(recording, Source.REPLAY, goal="Give up.")
    assert ("the simulated user's goal" in by_user.difference, asked) == (True, [])
    by_judge, asked = attempt(recording, Source.REPLAY, rubric="Polite.")
    assert (by_judge.difference, by_judge.trial.reuse.live_from, asked) == (None, "judge", [])
