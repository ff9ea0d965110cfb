"""Read what a reply says that it used. Proxies mix one provider's names into another's format."""

from collections.abc import Mapping
from typing import Any

from passgate.models.wire import Json
from passgate.records import Usage

_CACHED = (
    *("input.cached_tokens", "cache_read_input_tokens"),
    *("cached_tokens", "prompt_cache_hit_tokens"),
)
_WRITTEN = (
    "input.cache_write_tokens",
    "input.cache_creation_tokens",
    "cache_creation_input_tokens",
)
_DETAILS = {
    "cache_write_1h_tokens": (
        "cache_creation.ephemeral_1h_input_tokens",
        "input.cache_creation_token_details.ephemeral_1h_input_tokens",
    ),
    "web_searches": ("server_tool_use.web_search_requests", "input.web_search_requests"),
    **{
        f"{side}_{medium}_tokens": (f"{side}.{medium}_tokens",)
        for side in ("input", "output")
        for medium in ("audio", "image", "video")
    },
}


def read_usage(
    usage: Json,
    names: tuple[str, str] = ("input_tokens", "output_tokens"),
    *,
    cache_apart: bool = False,
    seen: Mapping[str, int] | None = None,
) -> Usage | None:
    """`names` are those of the two counts. `seen` are details that only the content shows."""
    given, made = (usage.get(name) for name in names)
    if given is None or made is None:
        return None
    usage = usage | {
        "input": usage.get(f"{names[0]}_details"),
        "output": usage.get(f"{names[1]}_details"),
    }
    cached, written = _count(usage, _CACHED), _count(usage, _WRITTEN)
    if cache_apart or cached > given:
        given += cached + written
    elif cached + written > given:
        # LiteLLM has counted the reads of Anthropic's cache as input, but not the writes.
        given += written
    details = dict(seen or {})
    details |= {name: n for name, paths in _DETAILS.items() if (n := _count(usage, paths))}
    return Usage(
        input_tokens=given,
        # Some servers count thinking only in the total.
        output_tokens=max(made, (usage.get("total_tokens") or 0) - given),
        cached_tokens=cached,
        cache_write_tokens=written,
        details=details,
    )


def _count(usage: Json, paths: tuple[str, ...]) -> int:
    """The first that is given."""
    for path in paths:
        value: Any = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value:
            return int(value)
    return 0
