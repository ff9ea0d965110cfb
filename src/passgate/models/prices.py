"""What tokens cost: by the configured price, or else by the list prices of genai-prices."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from passgate.host.deadline import Deadline
from passgate.records import Usage
from passgate.suite.endpoints import address_of
from passgate.suite.model_config import ModelConfig, Price, Sdk, UpstreamConfig

_CACHE_WRITE, _HOUR_WRITE = 1.25, 2
"""Times the price of input, as Anthropic charges, and for the first OpenAI too."""
_LISTED_AS = {Sdk.GEMINI: "google"}
_LOOKUPS = ThreadPoolExecutor(1)

Rates = dict[str, float]
"""What a million of each count add. A part of another count adds only the difference to that."""
Tiers = list[tuple[int, Rates]]
"""Each price with the fewest input tokens of a request to which it applies. Empty if unknown."""


def tiers_of(model: str | None, config: UpstreamConfig, url: str, sdk: Sdk | None) -> Future[Tiers]:
    prices = config.price
    price = prices.get(model or "") if isinstance(prices, dict) else prices
    if model and not price:
        return _listed(model, url, _LISTED_AS.get(sdk, sdk.value) if sdk else "")
    return _given(price)


def tiers_of_named(model: ModelConfig) -> Future[Tiers]:
    return tiers_of(model.name, model, address_of(model) or "", model.api.sdk)


async def priced(usage: Usage | None, lookup: Future[Tiers], deadline: Deadline) -> Usage | None:
    if not lookup.done():
        # Other trials wait for the same lookup, so one that is cancelled must not cancel it.
        with deadline.holding():
            await asyncio.shield(asyncio.wrap_future(lookup))
    if not (usage and (tiers := lookup.result())):
        return usage
    return usage.model_copy(update={"cost": cost_of(usage, tiers)})


def cost_of(usage: Usage, tiers: Tiers, requests: int = 1) -> float:
    size = usage.input_tokens / max(requests, 1)
    rates = next(each for start, each in reversed(tiers) if size >= start or not start)
    counts = usage.details | {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "requests": requests,
    }
    return sum(rates.get(key, 0) * count for key, count in counts.items()) / 1_000_000


@cache
def _given(price: Price | None) -> Future[Tiers]:
    known: Future[Tiers] = Future()
    known.set_result([(0, _rates(price))] if price else [])
    return known


@cache
def _listed(*arguments: str) -> Future[Tiers]:
    def look_up() -> Tiers:
        from passgate.models.list_prices import list_prices

        return list_prices(*arguments)

    return _LOOKUPS.submit(look_up)


def _rates(price: Price) -> Rates:
    read = price.input if price.cached_input is None else price.cached_input
    write = price.input * _CACHE_WRITE if price.cache_write is None else price.cache_write
    return {
        "input_tokens": price.input,
        "output_tokens": price.output,
        "cache_read_tokens": read - price.input,
        "cache_write_tokens": write - price.input,
        "cache_write_1h_tokens": write * (_HOUR_WRITE / _CACHE_WRITE - 1),
    }
