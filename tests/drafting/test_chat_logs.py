"""Tasks from Chat Completions and Anthropic messages."""

import gzip
import json
import math
import random

import pytest

from passgate.drafting.yaml_text import carried, entry, list_item
from passgate.suite import yaml_core


def user(content):
    return {"role": "user", "content": content}


def agent(content, *calls):
    listed = [
        {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in calls
    ]
    return {"role": "assistant", "content": content, "tool_calls": listed or None}


def result(content):
    return {"role": "tool", "tool_call_id": "c1", "content": content}


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


CHAT = [
    {"role": "system", "content": "Be kind."},
    agent("Hello."),
    user("Refund A7."),
    agent(None, ("find", {"order": "A7"})),
    result('{"paid": 5}'),
    agent("Sure?"),
    user([{"type": "text", "text": "yes"}]),
    agent("One moment.", ("refund", {"order": "A7"})),
    result("Error: closed"),
    agent("It failed."),
]
FIND = {"type": "tool_use", "id": "c1", "name": "find", "input": {"order": "A7"}}
FOUND = {"type": "tool_result", "tool_use_id": "c1", "content": '{"paid": 5}'}
ANTHROPIC = [
    agent("Hello."),
    user("Refund A7."),
    agent([{"type": "thinking", "thinking": "Hm."}, FIND]),
    user([FOUND | {"content": [{"type": "text", "text": '{"paid": 5}'}]}]),
    agent("Sure?"),
    user("yes"),
    agent([{"type": "text", "text": "One moment."}, FIND | {"name": "refund"}]),
    user([FOUND | {"content": "Error: closed", "is_error": True}]),
    agent("It failed."),
]
FORMS = {
    "list": CHAT,
    "object": {"model": "m", "messages": CHAT},
    "a message a line": lines(*CHAT),
    "a conversation a line": lines(CHAT),
    "gzip": gzip.compress(lines({"messages": CHAT})),
    "windows": b"\xef\xbb\xbf" + lines(*CHAT).replace(b"\n", b"\r\n\r\n"),
    "anthropic": {"system": "Be kind.", "messages": ANTHROPIC},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_task(drafts, form):
    task = drafts.one(FORMS[form])
    assert (task.id, task.prompt, task.turns) == ("log", "Refund A7.", ["yes"])
    assert [(each.role, each.content) for each in task.history] == [("assistant", "Hello.")]
    assert [step.text for step in task.script] == [None, "Sure?", "One moment.", "It failed."]
    assert [(check.turn, check.calls[0].name, check.calls[0].args) for check in task.behavior] == [
        (1, "find", {"order": "A7"}),
        (2, "refund", {"order": "A7"}),
    ]
    calls = [call for turn in task.samples[0].turns for call in turn.tools]
    assert [(c.result, c.is_error) for c in calls] == [
        ({"paid": 5}, False),
        ("Error: closed", True),
    ]
    assert "what went wrong" in drafts.text
    assert "Be kind" not in drafts.text


CALL = agent(None, ("find", {}))


@pytest.mark.parametrize(
    ("log", "said", "script"),
    [
        ([user("a"), agent("b"), user("c")], ["a", "c"], [["b"], [""]]),
        ([user("a"), CALL, result("r")], ["a"], [[None, "find"], [""]]),
        ([user("a"), CALL, user("b"), agent("c")], ["a", "b"], [[None, "find"], [""], ["c"]]),
        ([user("a"), user("b"), agent("c"), agent("d")], ["a\n\nb"], [["c\n\nd"]]),
        ([user("a"), agent("b"), CALL, agent("c")], ["a"], [["b", "find"], ["c"]]),
        ([CALL, result("r"), user("a"), agent("b")], ["a"], [[None, "find"], ["b"]]),
        ([user("a"), agent(""), user("b"), agent("c")], ["a", "b"], [[""], ["c"]]),
        ([user([{"type": "image_url", "image_url": {}}]), agent("b")], ["[image_url]"], [["b"]]),
        (
            [
                user("a"),
                agent(
                    [
                        FIND | {"type": "server_tool_use"},
                        FOUND | {"type": "web_search_tool_result"},
                        {"type": "text", "text": "b"},
                    ]
                ),
            ],
            ["a"],
            [[None, "find"], ["b"]],
        ),
    ],
)
def test_the_script_covers_every_turn_of_an_untidy_log(drafts, log, said, script):
    assert drafts.story(log) == [(said, script)]


def test_a_repeated_id_pairs_with_the_latest_reply(drafts):
    both = agent(None, ("first", {}), ("second", {}))
    task = drafts.one([user("a"), CALL, both, result("1"), result("2"), agent("b")])
    assert [call.result for call in task.samples[0].tools] == [None, 1, 2]


def test_a_log_with_no_call_has_a_check_that_can_fail(drafts, scratch):
    assert drafts.one([user("Capital of France?"), agent("Paris.")]).outcome[0].value == "Paris."
    scratch.passgate("check", "--strict", expect=0)
    scratch.write({"tasks/draft.yaml": drafts.text.replace("text: Paris.", "text: Lyon.")})
    scratch.passgate("check", expect=1)


def test_awkward_text_survives(drafts):
    texts = [
        "yes",
        "1.0",
        ".5e3",
        "{{x}}",
        "~",
        "a\0\x1b\x7f\x85\u2028\ufeff",
        "🙂",
        " a\n\n b \n\n",
    ]
    texts += ["a: b # c", "a\r\nb", "a\n \n\tb", "x\n---\ny", "'\"\\", "word  " * 50]
    args = dict(zip(texts, texts, strict=True))
    log = [m for text in texts for m in (user(text), agent(text, ("t", {})), agent(text))]
    log[1] = agent(texts[0], ("t", args))
    for task in drafts.tasks([log, log]):
        assert [task.prompt, *task.turns] == [step.text for step in task.script[1::2]] == texts
        assert task.script[0].calls[0].args == args


SIGNS = "ae1.:,#-?[{'\"\\ \n\t|>&*!%<="
SCALARS = [None, True, False, 0, -7, 10**30, 0.0, -1.5, 1e16, 1e-7, 5e-324, math.inf, math.nan]


def some_text(chance):
    others = [chr(chance.randrange(top)) for top in (0x20, 0x100, 0x100, 0xD800)] + ["🙂"]
    return "".join(chance.choices(chance.choice([SIGNS, [*SIGNS, *others]]), k=chance.randrange(7)))


def some_value(chance, depth=3):
    kind, size = chance.randrange(5 if depth else 3), range(chance.randrange(5))
    if kind == 3:
        return [some_value(chance, depth - 1) for _ in size]
    if kind == 4:
        return {some_text(chance): some_value(chance, depth - 1) for _ in size}
    return some_text(chance) if kind else chance.choice(SCALARS)


def test_any_value_is_read_back_as_it_was():
    chance = random.Random(0)
    for value in (carried(some_value(chance)) for _ in range(200)):
        [document] = yaml_core.parse(list_item(entry("key", value) + entry("next", 1)))
        assert document.value == [{"key": value, "next": 1}]


def test_arguments_that_a_task_cannot_hold_become_text(drafts):
    deep = json.loads('{"a":' * 120 + "1" + "}" * 120)
    calls = [("t", args) for args in ({"<<": 1}, deep, {"a": float("nan")}, [1])]
    task = drafts.one([user("half \ud83d"), agent(None, *calls)])
    assert task.prompt == "half ?"
    assert [call.args for call in task.script[0].calls] == [json.dumps(a) for _, a in calls]


def test_several_conversations(drafts):
    log = lines([user("a")], [agent("alone")], {"messages": [user("c")]})
    assert [(task.id, task.prompt) for task in drafts.tasks(log)] == [
        ("log-1", "a"),
        ("log-3", "c"),
    ]
    assert "conversation 2 has no message of the user, and is left out" in drafts.warnings
    assert [task.id for task in drafts.tasks(log, "--id", "x")] == ["x-1", "x-3"]
    assert drafts.one(log, "--conversation", 3).id == "log-3"
    assert drafts.one(log + lines([{"role": "?"}]), "--conversation", 3, "--id", "007").id == "007"
    assert "the file holds 3 conversations" in drafts.refusal(log, "--conversation", 4)


def test_a_file_is_replaced_only_on_request(drafts, scratch):
    drafts.one(CHAT)
    assert scratch.passgate("task", "from", "log", expect=0).stdout == drafts.text
    assert "--overwrite" in drafts.refusal([user("other")], "--out", "tasks/draft.yaml")
    assert (scratch.root / "tasks/draft.yaml").read_text() == drafts.text


def test_keys_stay_out(drafts, scratch):
    keys = ["sk-proj-" + "aB3" * 12, "ghp_" + "x9" * 18, "plain words here", "own-spelling"]
    unlabelled = "0f" * 16
    text = "x" * 45 + " " + " and ".join(keys) + f" Bearer {unlabelled} task-management-for-2-teams"
    scratch.write({"passgate.yaml": "agent: {}\nmodel: {api_key_env: MINE}"})
    env = {"SHOP_API_KEY": keys[2], "MINE": keys[3]}
    call = agent(text, ("t", {"api_key": unlabelled, keys[0]: [text]}))
    nested = result("got " + json.dumps(f"\n{keys[0]}"))
    for log in ([user(text), call, nested], [user("a"), agent(text)]):
        drafts.one(log, env=env)
        assert [key for key in [*keys, unlabelled] if key[:5] in drafts.text] == []
        assert "task-management-for-2-teams" in drafts.text
        assert "keys were replaced" in drafts.warnings


def test_passwords_stay_out_and_half_an_emoji_is_no_crash(drafts):
    forms = [
        "db://app:%s@host",
        "bearer %s",
        "Authorization: Basic %s",
        "?token=%s",
        "password: %s",
    ]
    said = " ".join(form % ("0f" * 16) for form in forms)
    drafts.one([user(said), agent("", ("t", {"refresh_token": "0f" * 16})), result("cut \ud83d")])
    assert "0f0f" not in drafts.text


REFUSED = {
    "log: the file is empty": b" \n",
    "log:1: the format is unknown": {"a": 1},
    "log:2: invalid JSON at column 2": lines(CHAT) + b"{oops",
    "log:2: message 1: role: 'robot' is none of": lines(CHAT, [{"role": "robot"}]),
    "log:1: expected a list of messages": {"messages": "hi"},
    "message 2: a 'tool_use' part has no name": [user("a"), agent([{"type": "tool_use"}])],
    "has no message of the user": [agent("Hello.")],
    "has 202 turns, over a task's limit of 201": [user("a"), agent("b")] * 202,
    "over a task file's limit of 5 MB": [user("a" * 5 * 2**20)],
    "nested too deeply": b"[" * 100_000,
    "the gzip file is damaged": gzip.compress(lines(CHAT))[:-20],
    "unpacks to over the limit of 100 MB": gzip.compress(b" " * 2**20) * 101,
    "not UTF-8": json.dumps(CHAT).encode("utf-16"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_mistake_is_named(drafts, message):
    assert message in drafts.refusal(REFUSED[message])


def test_an_id_has_at_most_180_characters(drafts):
    assert drafts.one(CHAT, "--id", "x" * 180).id == "x" * 180
    assert "at most 180" in drafts.refusal(CHAT, "--id", "x" * 181)


def test_every_role_and_kind_of_part_is_known(drafts):
    words = [{"type": kind, "text": kind} for kind in ("text", "input_text", "output_text")]
    thoughts = [{"type": kind} for kind in ("thinking", "redacted_thinking", "reasoning")]
    log = [
        {"role": "developer", "content": "Be kind."},
        user("a"),
        agent(None, ("find", {})),
        {"role": "function", "tool_call_id": "c1", "content": "found"},
        agent([*thoughts, *words, {"type": "refusal", "refusal": "refusal"}]),
    ]
    task = drafts.one(log)
    assert (task.history, task.samples[0].tools[0].result) == ([], "found")
    assert "".join(task.script[-1].text.split()) == "textinput_textoutput_textrefusal"
