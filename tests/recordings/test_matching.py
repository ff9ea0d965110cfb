"""Which differences between two requests count."""

import pytest

from passgate.recordings.matching import Difference, differences, essence

HI = {"messages": [{"role": "user", "content": "Hi"}]}


def places(recorded, sent):
    return [each.place for each in differences(essence(recorded, []), essence(sent, []))]


@pytest.mark.parametrize(
    "key",
    [
        *("stream", "stream_options", "metadata", "client_metadata"),
        *("user", "prompt_cache_key", "safety_identifier"),
    ],
)
def test_a_key_that_the_model_never_sees_is_ignored_only_at_the_top(key):
    assert places(HI | {key: "a"}, HI | {key: "b"}) == places(HI, HI | {key: "b"}) == []
    assert places({"text": {key: "a"}}, {"text": {key: "b"}}) == [f"text.{key}"]


@pytest.mark.parametrize(
    "key",
    [
        *("tool_choice", "response_format", "model", "tools", "system", "instructions"),
        *("temperature", "top_p", "seed", "stop", "max_tokens", "parallel_tool_calls"),
        *("reasoning_effort", "thinking", "generationConfig", "store", "yet_to_be_invented"),
    ],
)
def test_any_other_key_counts(key):
    assert places(HI | {key: "a"}, HI | {key: "b"}) == places(HI, HI | {key: "b"}) == [key]


@pytest.mark.parametrize("talk", ["messages", "input", "contents"])
@pytest.mark.parametrize("key", ["id", "call_id", "tool_call_id", "tool_use_id"])
def test_ids_in_a_conversation_may_change_if_they_pair_up_as_before(talk, key):
    def request(ids, holder=talk):
        return {holder: [{key: each} for each in ids]}

    assert places(request("aba"), request("xyx")) == []
    assert places(request("aba"), request("xyy")) != []
    assert places(request("a", "prompt"), request("x", "prompt")) == [f"prompt[0].{key}"]


@pytest.mark.parametrize(
    "key", ["input", "input_schema", "parameters", "schema", "args", "response", "function"]
)
def test_an_id_or_a_null_counts_only_in_the_users_own_data(key):
    recorded, sent = ({"messages": [{key: e}]} for e in ({"id": "a"}, {"id": "b", "n": None}))
    own = [f"messages[0].{key}.id", f"messages[0].{key}.n"]
    assert places(recorded, sent) == ([] if key == "function" else own)


def test_a_difference_shows_a_hundred_characters_from_thirty_before_it():
    def shown(before, after):
        return str(Difference("a", "." * before + "x" * after, "." * before))

    assert ["…" in shown(*each) for each in [(30, 70), (31, 1), (30, 71)]] == [False, True, True]
