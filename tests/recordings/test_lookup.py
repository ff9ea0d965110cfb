from passgate.recordings.lookup import Lookup
from passgate.records import Exchange


def asking(model, text):
    request = {"model": model, "messages": [{"role": "user", "content": text}]}
    return Exchange(api="openai-chat", asked=model, request=request, reply={})


def test_another_model_is_not_explained_by_a_later_request_to_that_model():
    lookup = Lookup([asking("big", "Hi"), asking("small", "Is it safe?")], [])
    assert lookup.explain(asking("small", "Hi"), {}).step == "the model"
