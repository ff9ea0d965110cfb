"""Scripted and simulated users, with every type of agent."""

import signal

import pytest

from passgate.records import Role
from support.agents import KINDS, as_json, bot, checked, first_trial, mistake, regraded, run_suite
from support.echo import wait_until
from support.forked import start_forked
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


def run(scratch, *replies):
    with FakeProvider(*replies) as provider:
        found = run_suite(scratch, provider.env())
    [trial] = found.trials
    return trial, provider.requests, found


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
    assert first_trial(scratch)["status"] == "pass"


def test_a_function_that_could_not_follow_the_talk_is_not_failed_for_it(scratch):
    code = "def reply(prompt): return ask(prompt)['content']"
    trial, requests, _ = run(scratch.write(bot("function", code) | task(turns=["two"])), "answer")
    assert ("messages" in trial["error"]["message"], requests) == (True, [])


def test_a_service_that_could_not_follow_the_talk_is_refused(scratch):
    scratch.write(bot("http", "") | task(turns=["two"]))
    assert "messages" in mistake(scratch)


def test_a_crash_in_a_later_turn_fails_the_trial_and_keeps_what_was_said(scratch):
    code = "def reply(messages): return ask(*messages)['content'] if len(messages) < 2 else 1 / 0"
    scratch.write(bot("function", code) | task(turns=["two", "three"]))
    trial, *_ = run(scratch, answering)
    assert (trial["status"], "ZeroDivisionError" in trial["reasons"][0]) == ("fail", True)
    assert [each["user"] for each in trial["evidence"]["turns"]] == ["one", "two"]


@pytest.mark.parametrize("kind", ["command", "builtin"])
def test_a_simulated_user_talks_until_it_is_done_and_is_counted_apart(scratch, kind):
    scratch.write(talker(kind) | task(user={"goal": GOAL}))
    trial, requests, found = run(scratch, simulated(answering, "two", "[END]"))
    assert [each["user"] for each in trial["evidence"]["turns"]] == ["one", "two"]
    assert [GOAL in str(seen.body) for seen in requests] == [False, True, False, True]
    assert (trial["usage"]["input_tokens"], trial["user_usage"]["input_tokens"]) == (20, 2000)
    assert found.summary.by_role["agent"].input_tokens == 20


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
    scratch.write(talker("builtin", run={"timeout": 0.8}) | task(user={"goal": GOAL}))
    trial, *_ = run(
        scratch, fail(429, retry_after=0.9), simulated(answering, Say("two", delay=0.9), "[END]")
    )
    assert (trial["status"], trial["duration"] < 0.8) == ("pass", True)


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
    assert (report := checked(scratch, strict=True)).passed
    assert (report.scripts.tried, report.scripts.good) == (1, 1)
    scratch.write(task(constraints=[CONFIRMS_FIRST | {"then": {"call": "refnud"}}], **keys))
    report = checked(scratch, strict=True)
    assert ([each.name for each in report.findings], report.passed) == (["act-at-once"], False)


def test_a_stored_conversation_is_graded_again_turn_by_turn(scratch):
    scratch.write(talker("builtin") | task(turns=["two"]))
    *_, stored = run(scratch, "answer 1", call("read_file", path="a"), "answer 2")
    for turn, counts in [(1, (1, 0)), (2, (0, 1))]:
        scratch.write(task(turns=["two"], constraints=[{"type": "no_tools", "turn": turn}]))
        again = as_json(regraded(scratch, stored.path))
        assert (again["passed"], again["failed"]) == counts


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"turns": ["two"], "user": {"goal": GOAL}}, "turns"),
        ({"turns": ["two"], "outcome": [{"type": "no_tools", "turn": 3}]}, "turn"),
        ({"history": [{"role": "tool", "content": "x"}]}, "role"),
    ],
)
def test_a_conversation_that_cannot_be_held_is_refused_with_its_place(scratch, keys, words):
    message = mistake(scratch.write(talker("builtin") | task(**keys)))
    assert "t.yaml:" in message and words in message


@pytest.mark.parametrize("keys", [{"user": {"goal": "Give up."}}, {"files": {"a": "b"}}, {}])
def test_a_regraded_talk_is_not_taken_for_one_that_was_set_up_otherwise(scratch, keys):
    scratch.write(talker("builtin") | task(user={"goal": GOAL}))
    *_, stored = run(scratch, simulated(answering, "[END]"))
    scratch.write(task(behavior=[{"type": "no_tools"}], **{"user": {"goal": GOAL}} | keys))
    with FakeProvider() as provider:
        said = " ".join(regraded(scratch, stored.path, provider.env()).notes)
    assert ("could not be applied" in said) is bool(keys)


def test_a_kill_loses_no_reply_of_the_user_or_the_judge(scratch):
    judged = [{"type": "judge", "rubric": "Kind.", "votes": 2}]
    config = talker("builtin", baseline={"trials": 1})
    scratch.git("init", "-q")
    scratch.commit(config | task(user={"goal": GOAL}, outcome=judged))
    words, vote = ["baseline", "refresh", "--out", "../r"], '{"score": 5}'
    with FakeProvider("answer", "two", "answer", "[END]", vote, HANG, vote) as provider:
        with start_forked(scratch, *words, env=provider.env()) as command:
            wait_until(lambda: len(provider.requests) == 6)
            command.stop(signal.SIGKILL)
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


@pytest.mark.parametrize(("words", "status"), [(7, "pass"), (8, "error")])
def test_a_user_may_say_a_short_goal_word_for_word(scratch, words, status):
    goal = " ".join(["refund"] * words)
    scratch.write(talker("builtin") | task(user={"goal": goal, "max_turns": 2}))
    trial, requests, _ = run(scratch, simulated(answering, goal))
    assert (trial["status"], sum(map(is_user, requests))) == (status, 1 if status == "pass" else 3)
