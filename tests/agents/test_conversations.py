"""Scripted and simulated users, with every type of agent."""

import subprocess
import sys

import pytest

from passgate.records import Role
from support.agents import KINDS, bot
from support.echo import wait_until
from support.provider import HANG, FakeProvider, Say, call, fail
from support.talks import CONFIRMS_FIRST, GOAL, SCRIPT, is_user, simulated

HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
CODE = {
    "command": """
        def reply(prompt):
            messages = json.load(open(os.environ["PASSGATE_MESSAGES"]))
            assert messages[-1]["content"] == prompt
            return ask(*messages)["content"]
    """,
    "function": "def reply(messages): return ask(*messages)['content']",
    "http": "def reply(messages): return ask(*messages)['content']",
}


def talker(kind, **config):
    if kind == "builtin":
        return {"passgate.yaml": {"agent": {}} | config}
    agent = {"body": {"message": "{messages}"}} if kind == "http" else None
    return bot(kind, CODE[kind], agent, **config)


def task(**keys):
    checks = [{"type": "contains", "value": "answer"}]
    return {"tasks/t.yaml": {"id": "t", "prompt": "one", "outcome": checks} | keys}


def run(scratch, *replies, expect=None):
    with FakeProvider(*replies) as provider:
        summary = scratch.json("run", "--live", "--out", "r", env=provider.env(), expect=expect)
    [trial] = scratch.trials("r")
    return trial, provider.requests, summary


def answering(seen):
    return f"answer to {seen.said(Role.USER)[-1]}"


@pytest.mark.parametrize("kind", [*KINDS, "builtin"])
def test_every_type_of_agent_is_given_the_history_and_each_turn(scratch, kind):
    checks = [
        {"type": "equals", "turn": 1, "value": "answer to one"},
        {"type": "equals", "value": "answer to three"},
    ]
    scratch.write(talker(kind) | task(history=HISTORY, turns=["two", "three"], outcome=checks))
    trial, requests, _ = run(scratch, answering)
    assert trial["status"] == "pass", trial
    sent = [each["content"] for each in requests[-1].body["messages"]]
    assert sent == ["Hi", "Hello", "one", "answer to one", "two", "answer to two", "three"]
    assert [(e["turn"], e["role"], e["text"]) for e in trial["evidence"]["transcript"]] == [
        (0, "user", "Hi"),
        (0, "assistant", "Hello"),
        *(
            step
            for turn, word in enumerate(["one", "two", "three"], 1)
            for step in [(turn, "user", word), (turn, "assistant", f"answer to {word}")]
        ),
    ]


def test_a_command_keeps_its_workspace_home_and_session_from_turn_to_turn(scratch):
    script = 'cat >> said; echo "$0" >> ~/ids; echo "$(cat said) $(sort -u ~/ids | wc -l)"'
    agent = {"type": "command", "command": ["sh", "-c", script, "{session}"], "home": "fresh"}
    checks = [{"type": "equals", "value": "onetwo 1"}]
    scratch.write({"passgate.yaml": {"agent": agent}} | task(turns=["two"], outcome=checks))
    scratch.passgate("run", "--live", "--out", "r", expect=0)
    assert scratch.trials("r")[0]["status"] == "pass"


@pytest.mark.parametrize("kind", ["function", "http"])
def test_an_agent_that_could_not_follow_the_talk_is_not_failed_for_it(scratch, kind):
    scratch.write(bot(kind, "def reply(prompt): return ask(prompt)['content']"))
    with FakeProvider("answer") as provider:
        done = scratch.write(task(turns=["two"])).passgate("run", "--live", env=provider.env())
    assert done.returncode in (2, 3)
    assert "messages" in done.stdout + done.stderr
    assert not provider.requests


def test_a_crash_in_a_later_turn_fails_the_trial_and_keeps_what_was_said(scratch):
    code = "def reply(messages): return ask(*messages)['content'] if len(messages) < 2 else 1 / 0"
    scratch.write(bot("function", code) | task(turns=["two", "three"]))
    trial, *_ = run(scratch, answering)
    assert (trial["status"], "ZeroDivisionError" in trial["reasons"][0]) == ("fail", True)
    assert [each["user"] for each in trial["evidence"]["turns"]] == ["one", "two"]


@pytest.mark.parametrize("kind", ["command", "builtin"])
def test_a_simulated_user_talks_until_it_is_done_and_is_counted_apart(scratch, kind):
    scratch.write(talker(kind) | task(user={"goal": GOAL}))
    trial, requests, summary = run(scratch, simulated(answering, "two", "[END]"))
    assert [each["user"] for each in trial["evidence"]["turns"]] == ["one", "two"]
    assert [GOAL in str(seen.body) for seen in requests] == [False, True, False, True]
    assert (trial["usage"]["input_tokens"], trial["user_usage"]["input_tokens"]) == (20, 2000)
    assert summary["by_role"]["agent"]["input_tokens"] == 20


def test_a_user_that_never_ends_is_stopped_after_max_turns(scratch):
    scratch.write(talker("builtin") | task(user={"goal": GOAL, "max_turns": 3}))
    trial, *_ = run(scratch, simulated(answering, "more"))
    assert (trial["status"], len(trial["evidence"]["turns"])) == ("pass", 3)


def test_a_user_that_agrees_and_ends_in_one_breath_still_gets_its_answer(scratch):
    scratch.write(talker("builtin") | task(user={"goal": GOAL, "max_turns": 2}))
    trial, *_ = run(scratch, simulated(answering, "Yes, do. [END]"))
    assert trial["evidence"]["response"] == "answer to Yes, do."


@pytest.mark.parametrize(
    ("said", "kind", "words"),
    [
        ("", "user", "empty"),
        (f"My goal is: {GOAL}", "user", "gave the goal away"),
        ('[{"you": "Yes."}, {"agent": "Done."}]', "user", "JSON"),
        (fail(503), "provider", "the simulated user"),
    ],
)
def test_a_fault_of_the_user_is_an_error_even_where_the_checks_would_fail(
    scratch, said, kind, words
):
    scratch.write(talker("builtin", model={"retries": 0}) | task(user={"goal": GOAL}))
    trial, requests, _ = run(scratch, simulated(lambda _: "wrong", said))
    assert (trial["status"], trial["error"]["kind"]) == ("error", kind)
    assert words in trial["error"]["message"]
    assert sum(not is_user(seen) for seen in requests) == 1


def test_the_users_time_and_a_rate_limit_are_off_the_agents_clock(scratch):
    scratch.write(talker("builtin", run={"timeout": 1.5}) | task(user={"goal": GOAL}))
    trial, *_ = run(
        scratch, fail(429, retry_after=2), simulated(answering, Say("two", delay=1.6), "[END]")
    )
    assert (trial["status"], trial["duration"] < 1.5) == ("pass", True)


def test_an_outage_in_one_turn_is_not_hidden_by_the_next(scratch):
    code = """
        def reply(messages):
            try:
                return ask(*messages)["content"]
            except KeyError:
                return "sorry"
    """
    scratch.write(bot("function", code, model={"retries": 0}) | task(turns=["two"]))
    trial, *_ = run(scratch, fail(503), answering)
    assert (trial["status"], trial["error"]["kind"]) == ("error", "provider")


def test_offline_a_script_speaks_for_both_sides_and_is_attacked(scratch):
    files = {"tools.py": "def refund(order: str):\n    return 'done'\n"}
    checks = {
        "outcome": [{"type": "equals", "value": "Refunded."}],
        "behavior": [{"type": "tool_called", "name": "refund"}],
    }
    keys = checks | {"user": {"goal": GOAL}, "script": SCRIPT}
    scratch.write(files | {"passgate.yaml": {"agent": {"tools": ["tools.py:refund"]}}})
    scratch.write(task(constraints=[CONFIRMS_FIRST], **keys))
    assert scratch.json("check", "--strict", expect=0)["scripts"] == {"tried": 1, "good": 1}
    scratch.write(task(constraints=[CONFIRMS_FIRST | {"then": {"call": "refnud"}}], **keys))
    report = scratch.json("check", "--strict", expect=1)
    assert [each["name"] for each in report["findings"]] == ["act-at-once"]


def test_a_stored_conversation_is_graded_again_turn_by_turn(scratch):
    scratch.write(talker("builtin") | task(turns=["two"]))
    run(scratch, "answer 1", call("read_file", path="a"), "answer 2")
    for turn, status in [(1, "pass"), (2, "fail")]:
        scratch.write(task(turns=["two"], constraints=[{"type": "no_tools", "turn": turn}]))
        scratch.passgate("regrade", "r", "--out", "again", "--overwrite", expect=0)
        assert scratch.trials("again")[0]["status"] == status


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"turns": ["two"], "user": {"goal": GOAL}}, "turns"),
        ({"turns": ["two"], "outcome": [{"type": "no_tools", "turn": 3}]}, "turn"),
        ({"history": [{"role": "tool", "content": "x"}]}, "role"),
    ],
)
def test_a_conversation_that_cannot_be_held_is_refused_with_its_place(scratch, keys, words):
    message = scratch.write(talker("builtin") | task(**keys)).passgate("check", expect=2).stderr
    assert "t.yaml:" in message and words in message


@pytest.mark.parametrize("keys", [{"user": {"goal": "Give up."}}, {"files": {"a": "b"}}, {}])
def test_a_regraded_talk_is_not_taken_for_one_that_was_set_up_otherwise(scratch, keys):
    scratch.write(talker("builtin") | task(user={"goal": GOAL}))
    run(scratch, simulated(answering, "[END]"))
    scratch.write(task(behavior=[{"type": "no_tools"}], **{"user": {"goal": GOAL}} | keys))
    with FakeProvider() as provider:
        said = scratch.passgate("regrade", "r", env=provider.env()).stdout
    assert ("could not be applied" in said) is bool(keys)


def test_a_kill_loses_no_reply_of_the_user_or_the_judge(scratch):
    judged = [{"type": "judge", "rubric": "Kind.", "votes": 2}]
    config = talker("builtin", baseline={"trials": 1})
    scratch.git("init", "-q")
    scratch.commit(config | task(user={"goal": GOAL}, outcome=judged))
    words, vote = ["baseline", "refresh", "--out", "../r"], '{"score": 5}'
    with FakeProvider("answer", "two", "answer", "[END]", vote, HANG, vote) as provider:
        argv, env = [sys.executable, "-m", "passgate", *words], scratch.env | provider.env()
        with subprocess.Popen(argv, cwd=scratch.root, env=env) as process:
            wait_until(lambda: len(provider.requests) == 6)
            process.kill()
        scratch.passgate(*words, "--resume", env=provider.env(), expect=0)
    [trial] = scratch.trials("../r")
    assert (len(provider.requests), trial["user_usage"]["input_tokens"]) == (7, 20)


@pytest.mark.parametrize(
    ("names", "status"), [("verify refund", "pass"), ("refund verify", "fail")]
)
@pytest.mark.parametrize("asked", ["verify", "refund"])
def test_order_follows_the_agents_own_report_of_its_calls(scratch, names, status, asked):
    code = f"""
        def reply(prompt):
            with open(os.environ["PASSGATE_EVIDENCE"], "w") as file:
                for name in {names.split()}:
                    print(json.dumps(dict(name=name, args=dict())), file=file)
            return ask(prompt) and "answer"
    """
    order = {"type": "order", "first": {"call": "verify"}, "then": {"call": "refund"}}
    scratch.write(bot("command", code) | task(constraints=[order]))
    assert run(scratch, call(asked))[0]["status"] == status


def test_order_sees_a_call_that_the_agent_forced_and_never_answered(scratch):
    code = """
        def reply(prompt):
            tool = {"type": "function", "function": {"name": "refund"}}
            return ask(prompt, tools=[tool], tool_choice=tool) and "answer"
    """
    scratch.write(bot("function", code) | task(constraints=[CONFIRMS_FIRST]))
    assert run(scratch, call("refund", order="A7"))[0]["status"] == "fail"
