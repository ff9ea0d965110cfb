"""Which words a report shows as edited, where a request leaves its recording."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.host.keys import guarding
from passgate.recordings.edits import edits
from passgate.records import Edit, Exchange
from support.lookups import lookup_in

RULES = " ".join(
    f"Rule {word} holds." for word in ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"]
)
SKILL = "---\nname: notes\n---\nWrite the release notes from the log, with the newest change first."


def plain(old, new):
    return edits({"it": old}, {"it": new}, lambda old, _: old)


def chat(system="Be brief.", result=None, **tools):
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": "Where is my order?"})
    messages += [{"role": "tool", "tool_call_id": "c", "content": result}] if result else []
    described = [
        {"type": "function", "function": {"name": name, "description": text}}
        for name, text in tools.items()
    ]
    return Exchange(api="openai-chat", request={"messages": messages, "tools": described}, reply={})


def missed(recorded, sent):
    miss = lookup_in([recorded], []).explain(sent, {"c": "Skill"})
    return miss.step, [(each.old.strip(), each.new.strip()) for each in miss.edits]


@pytest.mark.parametrize(
    ("recorded", "sent", "step", "words"),
    [
        (chat(), chat("Be rude."), "the system prompt", [("brief.", "rude.")]),
        (chat(), chat("Be brief. Never ask."), "the system prompt", [("", "Never ask.")]),
        (
            chat(pay="Pays.", refund="Pays back in dollars."),
            chat(pay="Pays.", refund="Pays back in cents."),
            "the description of refund",
            [("dollars.", "cents.")],
        ),
        (
            chat(result=SKILL),
            chat(result=SKILL.replace("newest", "oldest")),
            "the result of Skill",
            [("newest", "oldest")],
        ),
        (chat(result="It is $12.99"), chat(result="It is $1299"), "the result of Skill", []),
        (chat(a="Does a.", b="Does b."), chat(b="Does b."), "the definitions of the tools", []),
        (chat(None), chat(), "the system prompt", [("", "Be brief.")]),
    ],
)
def test_reworded_prose_has_edits_and_nothing_else_has(recorded, sent, step, words):
    assert missed(recorded, sent) == (step, words)


def test_a_long_prompt_gives_each_edit_with_a_few_words_around_it():
    old = f"{RULES} Ask first. {RULES} Be kind. {RULES}"
    first, second = plain(old, old.replace("Ask first", "Act at once").replace("Be kind. ", ""))
    assert first == Edit(
        place="it",
        before="…j holds. Rule k holds. Rule l holds. ",
        old="Ask first.",
        new="Act at once.",
        after=" Rule a holds. Rule b holds. Rule c…",
    )
    assert (second.old, second.new) == ("Be kind. ", "")


def test_a_date_that_follows_the_clock_is_no_edit():
    def aligned(old, new):
        return old.replace("Monday", "Friday") if "Ask" not in old else old

    old, new = f"Ask. {RULES} It is Monday.", f"Act. {RULES} It is Friday."
    found = edits({"it": old}, {"it": new}, aligned)
    assert [(each.old, each.new) for each in found] == [("Ask.", "Act.")]


def in_blocks(*texts):
    system = [{"type": "text", "text": each} for each in texts]
    request = {"system": system, "messages": [{"role": "user", "content": "Hi"}]}
    return Exchange(api="anthropic", request=request, reply={})


def test_a_block_that_is_added_or_removed_edits_no_other():
    two, three = (
        in_blocks("Be exact.", "Sign as Bob."),
        in_blocks("Be exact.", "Never pay.", "Sign as Bob."),
    )
    assert missed(two, three) == ("the system prompt", [("", "Never pay.")])
    assert missed(three, two)[1] == [("Never pay.", "")]


def test_every_edited_place_of_the_request_is_found():
    recorded = chat(RULES, status="Says where.", refund="Pays back.")
    sent = chat(
        RULES.replace("holds", "fails"), status="Says how.", refund="Deprecated. Pays back."
    )
    found = lookup_in([recorded], []).explain(sent, {}).edits
    assert [each.place for each in found[-2:]] == [
        f"the description of {e}" for e in ("status", "refund")
    ]
    assert found[-1].new == "Deprecated. "


def test_a_long_insertion_removes_nothing():
    added = " ".join(f"new{number}" for number in range(400)) + " Rule k holds. "
    first, second = plain(f"Start. {RULES} Ask.", f"Start. {added}{RULES} Act.")
    assert (first.old, second.old, second.new) == ("", "Ask.", "Act.")


def test_a_renamed_id_beside_an_edit_is_not_one():
    old, new = (f"Session: 0a1b2c3d-{e * 4}-4aaa-8bbb-0123456789ab. {RULES} Be " for e in "12")
    lookup = lookup_in([chat(old + "exact.")], [re.compile(r"[0-9a-f-]{36}")])
    [edit] = lookup.explain(chat(new + "loose."), {}).edits
    assert (edit.old, edit.new) == ("exact.", "loose.")


def test_a_secret_in_the_prompt_is_no_edit_of_it():
    with guarding(["crm_9f8e7d6c5b4a"]):
        found = missed(chat("Use [redacted] here."), chat("Use crm_9f8e7d6c5b4a here."))
    assert found == ("a secret, which no recording holds", [])


def test_a_script_without_spaces_is_cut_into_characters():
    [edit] = plain(
        "先询问用户再退款然后结束对话" * 50,
        "先询问用户再退款然后结束对话" * 49 + "先退款然后结束对话",
    )
    assert (edit.old, edit.new) == ("询问用户再", "")


def test_no_stump_of_a_key_is_left_where_an_edit_is_cut():
    key = "sk-" + "k" * 600
    with guarding([key]):
        assert "kkk" not in str(plain("Use no key.", f"Use {key} key."))


@given(*[st.text("ab \n", max_size=40)] * 2)
def test_texts_that_differ_have_an_edit_that_is_in_them(old, new):
    found = plain(old, new)
    assert bool(found) == (old != new)
    assert all(each.old in old and each.new in new and each.old != each.new for each in found)
