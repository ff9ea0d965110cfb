"""A model's list prices from genai-prices, which is slow to import."""

from contextlib import suppress
from decimal import Decimal

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice, TieredPrices

_MEDIA = ("audio", "image", "video")
_SAMPLE = {
    "input_tokens": 1000,
    "output_tokens": 1000,
    "cache_read_tokens": 100,
    "cache_write_tokens": 100,
    "cache_write_1h_tokens": 10,
    "web_searches": 1,
    "storage_searches": 1,
    **{f"{side}_{each}_tokens": 100 for side in ("input", "output") for each in _MEDIA},
    **{f"cache_{each}_read_tokens": 10 for each in _MEDIA},
}
"""A usage in which any count can grow by one, and still lies within those that it is a part of."""


def list_prices(model: str, url: str, provider: str) -> list[tuple[int, dict[str, float]]]:
    """One entry for each tier. `provider` is the kind of provider that is at `url`."""
    return _tiers(found) if (found := _listed(model, url, provider)) else []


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
    if price.input_mtok is None:
        return []
    tiered = (rate for rate in vars(price).values() if isinstance(rate, TieredPrices))
    starts = sorted({0, *(tier.start + 1 for rate in tiered for tier in rate.tiers)})
    return [(start, _rates(price, start)) for start in starts]


def _rates(price: ModelPrice, start: int) -> dict[str, float]:
    """Within a tier a price is linear, so the library's sums show what one more of each adds."""

    def cost(counts: dict[str, int]) -> Decimal:
        return price.calc_price(Usage(**counts))["total_price"]

    sample = _SAMPLE | {"input_tokens": start + _SAMPLE["input_tokens"]}
    rates = {key: cost(sample | {key: n + 1}) - cost(sample) for key, n in sample.items()}
    rates["requests"] = cost(sample) - sum(rates[key] * n for key, n in sample.items())
    return {key: float(rate * 1_000_000) for key, rate in rates.items()}
