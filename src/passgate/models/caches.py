"""Notice a reply that a proxy served from its cache. It repeats a trial, and is no new one."""

import re

import httpx

from passgate.blame.refusals import Cause, Refusal

_STATUS = re.compile(r"(?!.*(prompt|prefix|kv)).*cache(d|-status)?")
"""A cache of prompts only makes a fresh reply cheaper."""
_HIT = re.compile(r"\bhit\b", re.IGNORECASE)
_LITELLM = "x-litellm-cache-key"
"""LiteLLM sends it only with a hit."""
_KNOWN = {
    _LITELLM: ("LiteLLM", "put `cache: {no-cache: true}` in the model's `params`"),
    "helicone-cache": ("Helicone", "do not send the header Helicone-Cache-Enabled"),
    "x-portkey-cache-status": ("Portkey", "take `cache` out of the Portkey config"),
    "cf-aig-cache-status": ("Cloudflare AI Gateway", "send the header `cf-aig-skip-cache: true`"),
    "x-openrouter-cache-status": ("OpenRouter", "send the header `X-OpenRouter-Cache: false`"),
    "x-bt-cached": ("Braintrust", "send the header `x-bt-use-cache: never`"),
}
_OTHER = ("a proxy", "change the proxy's settings for this key or route")


def require_fresh(response: httpx.Response) -> None:
    """Raises Refusal. It stops the run, as every task's further trials would be repeats too."""
    for name, value in response.headers.items() if response.is_success else ():
        if value and (name == _LITELLM or (_HIT.search(value) and _STATUS.fullmatch(name))):
            proxy, advice = _KNOWN.get(name, _OTHER)
            message = (
                f"{proxy} served a reply from its cache (see the header {name}), and a cached "
                f"reply is no new trial. To turn the cache off, {advice}"
            )
            raise Refusal(Cause.FATAL, message)
