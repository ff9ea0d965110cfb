import pytest

from passgate.records import Exchange
from support.lookups import lookup_in


def asking(model, text):
    request = {"model": model, "messages": [{"role": "user", "content": text}]}
    return Exchange(api="openai-chat", asked=model, request=request, reply={})


def test_another_model_is_not_explained_by_a_later_request_to_that_model():
    lookup = lookup_in([asking("big", "Hi"), asking("small", "Is it safe?")], [])
    assert lookup.explain(asking("small", "Hi"), {}).step == "the model"


@pytest.mark.parametrize(
    ("update", "step"),
    [
        ({"request": {"tools": [1]}}, "the definitions of the tools"),
        ({"request": {"model": "b"}}, "the model"),
        ({"asked": "b"}, "the model"),
        ({"upstream": {"model": "b"}}, "the model"),
        ({"upstream": {"address": "b"}}, "the provider's address"),
        ({"upstream": {"base_url": "b"}}, "the provider's address"),
    ],
)
def test_the_place_of_a_miss_has_a_plain_name(update, step):
    upstream = dict.fromkeys(["model", "address", "base_url"], "a")
    recorded = asking("a", "Hi").model_copy(update={"upstream": upstream})
    [(key, value)] = update.items()
    value = value if key == "asked" else getattr(recorded, key) | value
    assert (
        lookup_in([recorded], []).explain(recorded.model_copy(update={key: value}), {}).step == step
    )


def test_that_name_is_cut_at_a_hundred_characters():
    recorded = asking("a", "Hi")
    sent = recorded.model_copy(update={"request": recorded.request | {"x" * 101: 1}})
    assert len(lookup_in([recorded], []).explain(sent, {}).step) == 100
