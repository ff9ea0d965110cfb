"""A change cannot pass by making a check raise, and a check that always raised blocks nobody."""

import itertools

import pytest

from passgate.gating.ungradable import with_ungradable
from passgate.records import Code, Finding, Run, RunHeader, Trial, TrialError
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


def test_a_prompt_edit_that_makes_a_check_raise_is_a_doubt_that_names_the_check(shop):
    shop.publish(code=CODE, suite=TASKS, files={"checks.py": CHECK}, trials=3)
    shop.edit("in JSON", "kindly")
    result = shop.run("gate", "--live", expect=3)
    assert (result["findings"][0]["code"], result["acceptable"]) == ("check-errored", True)
    assert len(shop.paid) == 10
    assert "checks.py:is_right raised JSONDecodeError" in shop.comment()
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


def run(*tasks):
    """A letter for each attempt: it passed, a check raised, or the provider failed."""
    errors = {
        "r": TrialError(kind="grader", message="raised", repeats=True),
        "e": TrialError(kind="grader", message="raised, and has env"),
        "o": TrialError(kind="provider", message="503"),
    }
    trials = [
        Trial(
            task=f"t{n}",
            trial=number,
            status="pass" if letter == "p" else "error",
            error=errors.get(letter.lower()),
            purpose="retry" if number and letters[number - 1] != "p" else "round",
        )
        for n, letters in enumerate(tasks)
        for number, letter in enumerate(letters)
    ]
    return Run(RunHeader(source="live"), trials)


CLEAN, SOMETIMES = run(*["p" * 10] * 20), run(*["p" * 9 + "r"] * 10, *["p" * 10] * 10)
PASS, OUTAGE = Code.NO_DROP, Code.UNGRADED_TASKS


@pytest.mark.parametrize(
    ("baseline", "candidate", "found", "expected"),
    [
        (CLEAN, run("pp", "op"), PASS, [PASS]),
        (CLEAN, run("pr", *["pp"] * 19), PASS, [PASS, Code.CHECK_ERRORED]),
        (SOMETIMES, run("rp", "rp", *["p"] * 18), PASS, [PASS]),
        (SOMETIMES, run(*["rp"] * 8, *["p"] * 12), PASS, [PASS, Code.CHECK_ERRORED]),
        (SOMETIMES, run("rrrr", *["p"] * 19), OUTAGE, [Code.CHECK_ERRORED]),
        (CLEAN, run("r", "op"), OUTAGE, [Code.CHECK_ERRORED]),
        (CLEAN, run("r", "oooo"), OUTAGE, [OUTAGE, Code.CHECK_ERRORED]),
        (CLEAN, run("ep", *["p"] * 19), PASS, [PASS]),
        (CLEAN, run(*["ep"] * 5, *["p"] * 15), PASS, [PASS, Code.CHECK_ERRORED]),
        (CLEAN, run(*["eeee"] * 20), OUTAGE, [OUTAGE, Code.CHECK_ERRORED]),
    ],
)
def test_only_a_rise_is_a_doubt_and_a_real_outage_stays_one(baseline, candidate, found, expected):
    findings = with_ungradable([Finding.of(found)], baseline, candidate, 0.05)
    assert [each.code for each in findings] == expected
