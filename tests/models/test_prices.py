"""A reply's cost, against what genai-prices itself gives for the whole usage."""

import json

import pytest
from genai_prices import Usage as Counts
from genai_prices import calc_price, data

from passgate.models import list_prices
from passgate.models.formats import FORMATS
from passgate.models.prices import cost_of, tiers_of
from passgate.records import Usage
from passgate.suite.model_config import ModelConfig
from support.agents import as_json, bot, gated, refreshed
from support.provider import FakeProvider, Say
from support.shop import tasks, verdict

CLAUDE = "claude-sonnet-5"
HOUR = {"ephemeral_1h_input_tokens": 3000}
CACHE = {"cache_read_input_tokens": 9000, "cache_creation_input_tokens": 4000}
SEARCHES = {"server_tool_use": {"web_search_requests": 5}}
CACHED = {"input_tokens": 13_100, "cache_read_tokens": 9000, "cache_write_tokens": 4000}
WHOLE = CACHED | {"cache_write_1h_tokens": 3000, "web_searches": 5}
LITELLM = {"cached_tokens": 9000, "cache_creation_tokens": 4000}


def anthropic(**usage):
    return "anthropic", {"content": [], "usage": {"output_tokens": 50} | usage}


def chat(**usage):
    return "openai-chat", {"choices": [{"message": {}}], "usage": {"completion_tokens": 50} | usage}


def responses(*output, **usage):
    return "openai-responses", {"output": output, "usage": {"output_tokens": 50} | usage}


def gemini(version, queries, **usage):
    candidate = {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": queries}}
    usage |= {"promptTokenCount": 900, "candidatesTokenCount": 50}
    return "gemini", {"candidates": [candidate], "modelVersion": version, "usageMetadata": usage}


def web(action):
    return {"type": "web_search_call", "action": {"type": action}}


def audio(tokens):
    return [{"modality": "AUDIO", "tokenCount": tokens}]


CASES = [
    (CLAUDE, anthropic(input_tokens=100, cache_creation=HOUR, **CACHE, **SEARCHES), WHOLE),
    (CLAUDE, chat(prompt_tokens=13_100, **CACHE), CACHED),
    (CLAUDE, chat(prompt_tokens=9100, total_tokens=9150, **CACHE), CACHED),
    (CLAUDE, chat(prompt_tokens=100, total_tokens=13_150, **CACHE), CACHED),
    (
        CLAUDE,
        chat(
            prompt_tokens=13_100,
            prompt_tokens_details=LITELLM | {"cache_creation_token_details": HOUR},
            **SEARCHES,
        ),
        WHOLE,
    ),
    (CLAUDE, responses(input_tokens=13_100, input_tokens_details=LITELLM), CACHED),
    (
        "claude-sonnet-4-5",
        anthropic(input_tokens=300_000, cache_creation=HOUR, **CACHE, **SEARCHES),
        WHOLE | {"input_tokens": 313_000},
    ),
    (
        "gpt-5",
        responses(web("search"), web("open_page"), {"type": "file_search_call"}, input_tokens=9),
        {"input_tokens": 9, "web_searches": 1, "storage_searches": 1},
    ),
    (
        "gpt-audio",
        chat(prompt_tokens=900, prompt_tokens_details={"audio_tokens": 800}),
        {"input_tokens": 900, "input_audio_tokens": 800},
    ),
    (
        "gemini-2.5-flash",
        gemini("gemini-2.5-flash", ["a", "b"]),
        {"input_tokens": 900, "web_searches": 1},
    ),
    (
        "gemini-3-flash-preview",
        gemini(
            "gemini-3",
            ["a", "b"],
            promptTokensDetails=audio(800),
            cacheTokensDetails=audio(400),
            cachedContentTokenCount=450,
        ),
        {"input_tokens": 900, "input_audio_tokens": 800, "web_searches": 2}
        | {"cache_read_tokens": 450, "cache_audio_read_tokens": 400},
    ),
]


def tiers(model, **config):
    return tiers_of(model, ModelConfig(**config), "http://127.0.0.1", None).result()


@pytest.mark.parametrize(("model", "reply", "counts"), CASES)
def test_the_cost_is_the_librarys_for_plain_streamed_and_stored_usage(model, reply, counts):
    wire, body = FORMATS[reply[0]], reply[1]
    wanted = float(calc_price(Counts(output_tokens=50, **counts), model).total_price)
    usage = wire.read(body).usage
    payloads = [json.loads(each.data) for each in wire.events(body) if each.data != "[DONE]"]
    assert wire.read(wire.assemble(payloads)).usage == usage
    assert cost_of(usage, tiers(model)) == pytest.approx(wanted)
    stored = Usage.model_validate_json(Usage.total([usage, usage]).model_dump_json())
    assert cost_of(stored, tiers(model), requests=2) == pytest.approx(2 * wanted)


def test_every_listed_price_of_the_three_makers_can_be_taken_apart():
    makers = (each for each in data.providers if each.id in ("openai", "anthropic", "google"))
    usage = Usage(input_tokens=5000, output_tokens=70, cached_tokens=800)
    counts = Counts(input_tokens=5000, output_tokens=70, cache_read_tokens=800)
    prices = [each.prices for maker in makers for each in maker.models]
    prices = [each for each in prices if getattr(each, "input_mtok", None)]
    assert len(prices) > 100
    for price in prices[::5]:
        wanted = float(price.calc_price(counts)["total_price"])
        assert cost_of(usage, list_prices._tiers(price)) == pytest.approx(wanted)


def test_a_configured_price_doubles_for_a_write_that_lasts_an_hour():
    million = {"input_tokens": 10**6, "cache_write_tokens": 10**6}
    usage = Usage(**million, details={"cache_write_1h_tokens": 10**6})
    assert cost_of(usage, tiers("m", price={"input": 4, "output": 1})) == pytest.approx(8)


@pytest.mark.long
def test_a_baseline_without_the_detail_convicts_no_change_and_a_new_search_does(scratch):
    searches = {"old": 0}

    def model(seen):
        count = 20 if "eager" in seen.system else searches["old"]
        detail = {"server_tool_use": {"web_search_requests": count}}
        return Say("yes", edit=lambda body: body["usage"].update(detail))

    code = f"""
        def reply(prompt):
            system = {{"role": "system", "content": "brief"}}
            return ask(system, prompt, model="{CLAUDE}")["content"]
    """
    with FakeProvider(model) as fake:
        scratch.git("init", "-q", "-b", "main")
        config = {"baseline": {"trials": 6}, "gate": {"metrics": {"cost": "25%"}}}
        scratch.commit(bot("function", code, **config) | {"tasks/all.yaml": tasks(0, 8)})
        refreshed(scratch, env := fake.env(model=""))

        def gate(prompt):
            scratch.write(bot("function", code.replace("brief", prompt), **config))
            return verdict(as_json(gated(scratch, env)))

        searches["old"] = 5
        said, codes = gate("short")
        assert (said, "metric-drift" in codes) == ("pass", True)
        said, codes = gate("eager")
        assert (said, "metric-worse" in codes) == ("regression", True)
