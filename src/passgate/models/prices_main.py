"""Print a model's list prices from genai-prices: a JSON list, with one entry for each tier.

It runs in a process of its own, as that library takes a sixth of a run's memory and, in a short
run, of its time. The arguments are the model, its provider's address and the kind of provider.
"""

import json
import sys
from contextlib import suppress
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice, TieredPrices

_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


def _listed(model: str, url: str, provider: str) -> ModelPrice | None:
    usage = Usage(input_tokens=1)
    with suppress(LookupError):
        return calc_price(usage, model, provider_api_url=url).model_price
    # At an address that the list does not know, as a proxy's, the model's own maker is meant.
    maker, _, name = model.rpartition("/")
    for each in (maker or provider, None):
        with suppress(LookupError):
            return calc_price(usage, name, provider_id=each or None).model_price
    return None


def _tiers(price: ModelPrice) -> list[tuple[int, dict[str, float]]]:
    rates = {
        key: rate for key, theirs in _KEYS.items() if (rate := getattr(price, theirs)) is not None
    }
    if "input" not in rates:
        return []
    rates = {"output": 0, "cache_write": rates["input"]} | rates
    tiered = (rate for rate in rates.values() if isinstance(rate, TieredPrices))
    starts = sorted({0, *(tier.start + 1 for rate in tiered for tier in rate.tiers)})
    return [(start, {key: _at(rate, start) for key, rate in rates.items()}) for start in starts]


def _at(rate: Any, tokens: int) -> float:
    if not isinstance(rate, TieredPrices):
        return float(rate)
    return float([rate.base, *(tier.price for tier in rate.tiers if tokens > tier.start)][-1])


if __name__ == "__main__":
    found = _listed(*sys.argv[1:])
    print(json.dumps(_tiers(found) if found else []))
