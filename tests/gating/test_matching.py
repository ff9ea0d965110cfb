"""Which requests a recorded reply may answer."""

import pytest

from passgate.records import Exchange
from support.lookups import lookup_in

UPSTREAM = {"address": "here", "header x-tier": "digest"}


def talk(system="Help.", result="found", call="id_1"):
    calls = [{"id": call, "type": "function", "function": {"name": "look", "arguments": "{}"}}]
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": call, "content": result},
    ]


def asking(upstream=UPSTREAM, **fields):
    request = {"model": "m-2024-08-06", "messages": talk()} | fields
    return Exchange(api="openai-chat", request=request, reply={}, upstream=upstream)


def step(recorded, sent, *masks):
    """Where it leaves the recording, if it does."""
    lookup = lookup_in([recorded], masks)
    return None if lookup.take(sent) else lookup.explain(sent, {"id_1": "look"}).step


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("tool_choice", "auto", "required"),
        ("response_format", {"type": "text"}, {"type": "json_object"}),
        ("temperature", 0.5, 0.6),
        ("seed", 1, 2),
        ("max_tokens", 100, 10),
        ("parallel_tool_calls", True, False),
        ("prompt", {"id": "good"}, {"id": "bad"}),
    ],
)
def test_a_setting_that_bears_on_the_reply_reuses_nothing(key, before, after):
    recorded = asking(**{key: before})
    assert step(recorded, asking(**{key: before})) is None
    assert step(recorded, asking(**{key: after})) == f"the request's {key}"
    assert step(recorded, asking()) == step(asking(), recorded) == f"the request's {key}"


@pytest.mark.parametrize(
    "key",
    [
        "stream",
        "stream_options",
        "metadata",
        "client_metadata",
        "user",
        "prompt_cache_key",
        "safety_identifier",
    ],
)
def test_a_key_that_the_model_never_sees_may_differ(key):
    assert step(asking(**{key: "a"}), asking(**{key: "b"})) is None


@pytest.mark.parametrize(
    ("change", "where"),
    [
        ({"messages": talk(system="Help!")}, "the system prompt"),
        ({"messages": talk(result="lost")}, "the result of look"),
        ({"messages": talk(call="id_2")}, None),
        ({"tools": [{"type": "function"}]}, "the definitions of the tools"),
        ({"model": "other"}, "the model"),
        ({"upstream": UPSTREAM | {"address": "there"}}, "the provider's address"),
        ({"upstream": UPSTREAM | {"header x-tier": "other"}}, "the headers"),
        ({"upstream": UPSTREAM | {"header x-new": "digest"}}, "the headers"),
    ],
)
def test_the_step_that_differs_is_named(change, where):
    assert step(asking(), asking(**change)) == where


def test_a_mask_hides_a_header_but_no_date_and_no_setting():
    date = r"\d{4}-\d\d-\d\d"
    then, now = (asking(messages=talk(system=each)) for each in ("2024-08-06", "2024-05-13"))
    assert step(then, now, date) == "the system prompt"
    assert step(asking(), asking(model="m-2024-05-13"), date) == "the model"
    assert step(asking(), asking(UPSTREAM | {"header x-tier": "other"}), "header x-tier") is None


def test_the_order_of_a_schemas_properties_counts():
    then, now = (asking(schema={"properties": dict.fromkeys(e, 1)}) for e in ("ab", "ba"))
    assert step(then, now) == "the order of a schema's properties"
