"""Facts, and whose fault they make a trial's ending."""

import pytest

from passgate.blame.refusals import Cause, Refusal
from passgate.blame.trials import Abandoned, Blame, Ending, Facts, Traffic, blame
from passgate.errors import GraderError, ProviderError, RunnerError
from passgate.host.process import Finished
from passgate.records import TrialError
from passgate.records.wording import WHERE_TO

ANSWER = Ending("yes")
CRASH = Ending.crash("it crashed", "the database is down")
TIMEOUT = Ending(trouble="it timed out", timed_out=True)
NO_KEY = Ending.crash("it crashed", "Not logged in")
LIMITED = Refusal(Cause.TRANSIENT, "limited")

GRADED = Blame()
CRASHED = Blame(failure=CRASH.trouble, crashed=True)
TIMED_OUT = Blame(failure="it timed out", timed_out=True)


def error(kind, message, fatal=False, **flags):
    return Blame(TrialError(kind=kind, message=message, fatal=fatal), **flags)


def traffic(**keys):
    return Traffic(time_limit=100, **keys)


def refused(cause, **keys):
    return traffic(refusal=Refusal(cause, "refused"), **keys)


def left(trouble=None, silence=0, *, needed=True, **keys):
    return traffic(abandoned=[Abandoned(needed, trouble, silence)], **keys)


def gave_out(**keys):
    return Ending(trouble="it gave out", **keys)


def silent(seconds):
    return error("provider", f"the provider had sent nothing for {seconds} s", timed_out=True)


FAILED, EXCUSED = Blame(failure="it gave out"), error("runner", "it gave out")
WAITED = error("provider", "the agent stopped while waiting for the provider: limited")
WASTED = error("provider", "the provider's failed replies took 10.0 s of the agent's time")
CACHED = (
    "the agent never called the gateway, and repeated the answer of an earlier trial; "
    "turn its cache off"
)
NEVER = " (it never called the gateway)"

RULES = {
    "an answer": (Facts(ANSWER), GRADED),
    "an answer after good replies": (Facts(ANSWER, traffic()), GRADED),
    "a crash": (Facts(CRASH), CRASHED),
    "a crash after good replies": (Facts(CRASH, traffic()), CRASHED),
    "a timeout": (Facts(TIMEOUT, traffic()), TIMED_OUT),
    "an answer with no call": (Facts(ANSWER, traffic(called=False)), Blame(uncalled=True)),
    "a crash with no call": (
        Facts(CRASH, traffic(called=False)),
        Blame(failure=CRASH.trouble + NEVER, crashed=True),
    ),
    "a changed suite": (Facts(ANSWER, suite_change="a"), error("runner", "a", fatal=True)),
    "a refused continuation": (
        Facts(ANSWER, traffic(is_set_aside=True)),
        error("provider", "the trial could not go on from the recorded replies"),
    ),
    "an error of ours": (Facts(Ending.by(RunnerError("a"))), error("runner", "a")),
    "a broken tool": (Facts(Ending.by(GraderError("a"))), error("grader", "a")),
    "a start that timed out": (
        Facts(gave_out(at_start=True, timed_out=True)),
        error("runner", "it gave out (agent.start_timeout sets that limit)", timed_out=True),
    ),
    "a start that failed": (Facts(gave_out(at_start=True)), FAILED),
    "a taken port at the start": (Facts(gave_out(at_start=True, output="EADDRINUSE")), EXCUSED),
    "a taken port later": (Facts(gave_out(output="EADDRINUSE")), FAILED),
    "exit code 74": (Facts(gave_out(exit_code=74)), FAILED),
    "exit code 75": (Facts(gave_out(exit_code=75)), EXCUSED),
    "exit code 76": (Facts(gave_out(exit_code=76)), FAILED),
    "a named cause": (Facts(CRASH, None, ["other", "is do.n"]), error("runner", CRASH.trouble)),
    "another cause": (Facts(CRASH, None, ["other"]), CRASHED),
    "a named cause after a clean exit": (Facts(Ending(output="down"), None, ["down"]), GRADED),
    "a crash after a failed probe": (
        Facts(CRASH, traffic(failed_probe="GET /a")),
        error("runner", f"the gateway does not serve GET /a, and {CRASH.trouble}"),
    ),
    "an answer after a failed probe": (Facts(ANSWER, traffic(failed_probe="GET /a")), GRADED),
    "a timeout after a failed probe": (Facts(TIMEOUT, traffic(failed_probe="GET /a")), TIMED_OUT),
    "no key and no call": (
        Facts(NO_KEY, traffic(called=False)),
        error("runner", f"{NO_KEY.trouble} (it never called the gateway; {WHERE_TO})"),
    ),
    "no key after a call": (Facts(NO_KEY, traffic()), Blame(None, NO_KEY.trouble, True)),
    "no key and no gateway": (Facts(NO_KEY), Blame(None, NO_KEY.trouble, True)),
    "a fault of the user": (Facts(ANSWER, user_error=GraderError("a")), error("user", "a")),
    "an outage of the user": (
        Facts(ANSWER, user_error=ProviderError("a")),
        error("provider", "the simulated user: a"),
    ),
    "a refused key of the user": (
        Facts(ANSWER, user_error=ProviderError("a", fatal=True)),
        error("provider", "the simulated user: a", fatal=True),
    ),
    "a repeat with no call": (
        Facts(ANSWER, traffic(called=False), repeats_answer=True),
        error("runner", CACHED, uncalled=True),
    ),
    "a repeat after a call": (Facts(ANSWER, traffic(), repeats_answer=True), GRADED),
    "a repeat with no gateway": (Facts(ANSWER, repeats_answer=True), GRADED),
    "a repeat that gave out": (
        Facts(gave_out(), traffic(called=False), repeats_answer=True),
        Blame(failure="it gave out" + NEVER),
    ),
}

WAITS = {
    "an answer without a reply that was held up": (Facts(ANSWER, left(LIMITED)), WAITED),
    "an answer without a probe": (Facts(ANSWER, left(LIMITED, 99, needed=False)), GRADED),
    "a crash without a probe": (Facts(CRASH, left(LIMITED, needed=False)), WAITED),
    "a timeout without a probe": (Facts(TIMEOUT, left(LIMITED, needed=False)), WAITED),
    "a timeout in an ordinary wait": (Facts(TIMEOUT, left()), TIMED_OUT),
    "a timeout with a tenth in silence": (Facts(TIMEOUT, left(silence=10)), TIMED_OUT),
    "a timeout with more in silence": (Facts(TIMEOUT, left(silence=10.01)), silent(10.0)),
    "a timeout with a tenth wasted": (Facts(TIMEOUT, traffic(wasted=10)), TIMED_OUT),
    "a timeout with more wasted": (Facts(TIMEOUT, traffic(wasted=10.01)), WASTED),
    "a crash with much wasted": (Facts(CRASH, traffic(wasted=99)), CRASHED),
    "an answer after half a second of silence": (Facts(ANSWER, left(silence=0.5)), GRADED),
    "an answer after a longer silence": (Facts(ANSWER, left(silence=0.51)), silent(0.5)),
    "a crash after half a second of silence": (Facts(CRASH, left(silence=0.5)), CRASHED),
    "a crash after a longer silence": (Facts(CRASH, left(silence=0.51)), silent(0.5)),
    "the longest of several silences": (
        Facts(ANSWER, traffic(abandoned=[Abandoned(True, None, each) for each in (0, 3, 1)])),
        silent(3.0),
    ),
}


@pytest.mark.parametrize("case", RULES | WAITS)
def test_these_facts_give_this_blame(case):
    facts, expected = (RULES | WAITS)[case]
    assert blame(facts) == expected


REFUSALS = {
    Cause.TRANSIENT: error("provider", "refused"),
    Cause.OUTAGE: error("provider", "refused"),
    Cause.SETTINGS: error("provider", "refused"),
    Cause.FATAL: error("provider", "refused", fatal=True),
    Cause.UNSERVED: error("runner", "refused"),
    Cause.AGENT: Blame(failure="refused"),
    Cause.HISTORY: Blame(failure="refused"),
}


@pytest.mark.parametrize("is_builtin", [False, True])
@pytest.mark.parametrize("cause", Cause)
def test_a_refusal_decides_however_the_agent_then_ends(cause, is_builtin):
    found = [
        blame(Facts(ending, refused(cause), is_builtin=is_builtin))
        for ending in (ANSWER, CRASH, TIMEOUT)
    ]
    if cause is Cause.STALE:
        assert found == [GRADED, CRASHED, TIMED_OUT]
    else:
        expected = REFUSALS[Cause.OUTAGE if is_builtin and cause is Cause.HISTORY else cause]
        assert found == [expected, expected._replace(crashed=not expected.error), expected]


def test_only_these_statuses_say_that_a_service_was_not_reached():
    found = {status: blame(Facts(gave_out(remote_status=status))) for status in range(300, 600)}
    excused = {status: each for status, each in found.items() if each != FAILED}
    assert excused == dict.fromkeys([401, 403, 407, 408, 429, 502, 503, 504], EXCUSED)


def facts_of(*parts):
    keys = {key: value for part in parts for key, value in part.items()}
    ending = {key: keys.pop(key) for key in Ending.__dataclass_fields__ if key in keys}
    seen = {key: keys.pop(key) for key in Traffic._fields if key in keys}
    return Facts(Ending(**ending), traffic(**seen), **keys)


OURS = [
    {"raised": GraderError("a tool")},
    {"trouble": "slow", "at_start": True, "timed_out": True},
    {"trouble": "slow", "exit_code": 75},
    {"trouble": "slow", "crashed": True, "failed_probe": "GET /a"},
    {"trouble": "Not logged in", "crashed": True, "called": False},
    {"user_error": GraderError("the user")},
    {"repeats_answer": True, "called": False},
]
OTHERS = [{"suite_change": "a file"}, {"is_set_aside": True}]
STALLS = [
    {"abandoned": [Abandoned(True, LIMITED, 99)]},
    {"timed_out": True, "wasted": 99},
    {"abandoned": [Abandoned(True, None, 99)]},
]


def test_of_two_excuses_the_earlier_in_this_order_is_given():
    ranks = [*OTHERS, {"refusal": Refusal(Cause.OUTAGE, "refused")}, *STALLS, *OURS]
    alone = [blame(facts_of(each)).error for each in ranks]
    assert len({each.message for each in alone}) == len(ranks)
    for rank, first in enumerate(ranks):
        together = [blame(facts_of(later, first)).error for later in ranks[rank:]]
        assert together == [alone[rank]] * len(together)


@pytest.mark.parametrize(
    ("more", "is_excused"),
    [*((each, True) for each in (*OTHERS, *OURS[:3], OURS[5]))]
    + [(each, False) for each in (*STALLS, *OURS[3:5])],
)
def test_the_agents_own_bad_request_outranks_only_the_guesses(more, is_excused):
    found = blame(facts_of({"refusal": Refusal(Cause.AGENT, "too long")}, more))
    assert (bool(found.error), found.failure) == (is_excused, None if is_excused else "too long")


def test_an_error_pattern_that_would_never_end_is_an_error(monkeypatch):
    monkeypatch.setattr("passgate.host.patterns.SECONDS", 0.01)
    found = blame(Facts(gave_out(output="a" * 99 + "!"), None, ["(a|aa)+$"]))
    assert (found.error.kind, found.failure) == ("runner", None)
    assert "/(a|aa)+$/ took over 0.01 s" in found.error.message


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({}, Blame(failure="it exited with 1: why", crashed=True)),
        ({"timed_out": True}, Blame(failure="it timed out after 2 s: why", timed_out=True)),
        ({"flooded": True}, Blame(failure="it printed more than 1 MB")),
    ],
)
def test_a_process_crashed_only_if_it_was_not_stopped(how, expected):
    finished = Finished(1, "", "why", **{"timed_out": False, "flooded": False} | how)
    assert blame(Facts(Ending.of("it", finished, 2.0))) == expected
