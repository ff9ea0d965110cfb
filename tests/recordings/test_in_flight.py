"""The replies that an unfinished trial has paid for."""

import asyncio
import random

import pytest

from passgate.recordings.in_flight import InFlight, in_flight_folder
from passgate.records import Exchange, Source, Usage
from passgate.running.runner import open_runner
from support.agents import suite_of
from support.grading import write_task
from support.provider import KEY, FakeProvider, Say, call, fail
from support.talks import GOAL


@pytest.fixture
def opened(tmp_path):
    return lambda trial="t", **how: InFlight(tmp_path / "run", trial, [KEY], **how)


def file_in(tmp_path):
    [file] = in_flight_folder(tmp_path / "run").iterdir()
    return file


def exchange(*messages, **keys):
    keys = {"request": {"messages": list(messages)}, "reply": {"text": "a"}} | keys
    return Exchange(api="openai-chat", **keys)


def test_each_message_is_kept_once_also_over_several_attempts(opened, tmp_path):
    images = [{"image": random.Random(turn).randbytes(100_000).hex()} for turn in range(30)]
    talk = [exchange(*images[: turn + 1]) for turn in range(30)]
    for attempt in (talk[:20], talk[20:]):
        in_flight = opened()
        for each in attempt:
            in_flight.add(each)
    assert 6_000_000 < file_in(tmp_path).stat().st_size < 6_060_000
    assert opened().earlier == talk


def test_a_torn_last_line_loses_only_itself(opened, tmp_path):
    first, torn, later = exchange("a"), exchange("a", "b"), exchange("a", "b", "c")
    in_flight = opened()
    in_flight.add(first)
    in_flight.add(torn)
    file_in(tmp_path).write_bytes(file_in(tmp_path).read_bytes()[:-9])
    assert opened().earlier == [first]
    opened().add(later)
    assert (opened().earlier, opened("another").earlier) == ([first, later], [])


def test_no_key_reaches_the_file(opened, tmp_path):
    pieces = [(None, KEY[:7]), (None, KEY[7:])]
    opened().add(exchange(f"use {KEY}", reply={"text": KEY}, options={"a": KEY}, events=pieces))
    assert KEY[7:] not in file_in(tmp_path).read_text()
    assert opened().earlier[0].request == {"messages": ["use [redacted]"]}


@pytest.mark.parametrize(("status", "goes_on"), [(200, True), (200, False), (400, True)])
def test_replies_are_kept_only_for_an_attempt_that_can_go_on(opened, tmp_path, status, goes_on):
    in_flight, both = opened(), [exchange("a", status=status), exchange("b")]
    for each in both:
        in_flight.add(each)
    in_flight.close(goes_on=goes_on)
    kept = both if goes_on and status == 200 else []
    assert (opened().earlier, opened().billed, opened(is_retry=True).billed) == (kept, [], kept)
    assert in_flight_folder(tmp_path / "run").exists() is bool(kept)


def attempts(scratch, opened, replies, count, *, killed=False, **task):
    """At one trial. Reply n costs 2**n tokens, so a sum shows which replies it counts."""
    write_task(scratch, {"model": {"retries": 0}}, files={"a": "one"}, **task)
    for number, reply in enumerate(replies):
        reply.usage = (2**number, 0)

    async def run(env):
        async with open_runner(suite := suite_of(scratch, env), Source.LIVE) as runner:
            for attempt in range(count):
                result = await runner.attempt(
                    suite.tasks["t"],
                    0,
                    None,
                    in_flight := opened(is_retry=attempt > 0 and not killed),
                )
                trials.append(result.trial)
                if not killed:
                    in_flight.close(goes_on=result.can_go_on)

    trials = []
    with FakeProvider(*replies) as provider:
        asyncio.run(run(provider.env()))
    assert len(provider.requests) == len(replies)
    return trials


DONE = [{"type": "equals", "value": "done"}]


def read():
    return call("read_file", path="a")


def tokens(*usages):
    return [(each or Usage()).tokens for each in usages]


def test_later_attempts_get_the_earlier_replies_and_each_is_paid_once(scratch, opened):
    replies = [read(), fail(503), read(), fail(503), Say("done")]
    trials = attempts(scratch, opened, replies, 3, outcome=DONE)
    assert [each.status for each in trials] == ["error", "error", "pass"]
    assert tokens(*(each.usage for each in trials)) == [1, 1 + 4, 1 + 4 + 16]
    assert tokens(*(each.carried for each in trials)) == [0, 1, 1 + 4]
    assert tokens(*(each.paid for each in trials)) == [1, 4, 16]
    assert opened().earlier == []


def test_replies_of_an_attempt_that_no_run_file_holds_are_paid_by_the_next(scratch, opened):
    replies = [read(), fail(503), Say("done")]
    _, trial = attempts(scratch, opened, replies, 2, killed=True, outcome=DONE)
    assert (trial.status, trial.carried, trial.paid.tokens) == ("pass", None, 1 + 4)


def test_the_simulated_users_replies_are_carried_too(scratch, opened):
    replies = [Say("Sure?"), Say("Yes."), fail(503), Say("done"), Say("[END]")]
    first, second = attempts(scratch, opened, replies, 2, outcome=DONE, user={"goal": GOAL})
    assert tokens(first.paid, second.carried, second.paid) == [1 + 2, 1 + 2, 8 + 16]


@pytest.mark.parametrize(
    "ending",
    [[fail(400, "no such field")], [fail(503), fail(400, "the signature has expired")]],
    ids=["of a request", "to go on"],
)
def test_after_a_refusal_the_next_attempt_starts_afresh(scratch, opened, ending):
    replies = [read(), *ending, Say("done")]
    *_, last = attempts(scratch, opened, replies, len(ending) + 1, outcome=DONE)
    assert (last.status, last.carried, last.evidence.tools) == ("pass", None, [])
