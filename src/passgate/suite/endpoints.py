"""Settle which model is called, from the config and the EVAL_ variables."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from passgate.errors import MissingKeyError, UsageError
from passgate.suite.config import Api, ModelConfig, web_address
from passgate.suite.suggestions import suggest

PROVIDERS = {
    "openai": Api.OPENAI_RESPONSES,
    "anthropic": Api.ANTHROPIC,
    "openai-compatible": Api.OPENAI_CHAT,
}
DEFAULT_URLS = {
    Api.OPENAI_RESPONSES: "https://api.openai.com/v1",
    Api.ANTHROPIC: "https://api.anthropic.com",
}


@dataclass(frozen=True)
class Endpoint:
    """A model with all that a live call needs."""

    config: ModelConfig
    name: str
    base_url: str
    key: str = field(repr=False)


def endpoint(model: ModelConfig | None, environ: Mapping[str, str], role: str) -> Endpoint:
    """Raises UsageError for whatever is missing. `role` is the config key: model or judge."""
    model = model or ModelConfig()
    key = environ.get(model.api_key_env, "").strip()
    if not key:
        raise MissingKeyError(model.api_key_env)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{model.api_key_env} holds characters that no API key has")
    if not model.name:
        raise UsageError(f"a live run needs a model: set {role}.name or EVAL_MODEL")
    base_url = model.base_url or DEFAULT_URLS.get(model.api)
    if not base_url:
        raise UsageError(
            f"a live run needs an address: set {role}.base_url or EVAL_BASE_URL, "
            "or set EVAL_PROVIDER to openai or anthropic"
        )
    return Endpoint(model, model.name, base_url, key)


def address_digest(model: ModelConfig | None) -> str | None:
    """Says whether two runs called the same provider, without giving away its URL."""
    url = model and (model.base_url or DEFAULT_URLS.get(model.api))
    return hashlib.sha256(url.encode()).hexdigest()[:16] if url else None


def model_overrides(environ: Mapping[str, str]) -> dict[str, Any]:
    """The keys of `model` that the environment sets. An empty variable is an unset one."""
    overrides: dict[str, Any] = {}
    if provider := environ.get("EVAL_PROVIDER", "").strip().lower():
        if provider not in PROVIDERS:
            raise UsageError(f"EVAL_PROVIDER is {provider!r}; {suggest(provider, PROVIDERS)}")
        overrides["api"] = PROVIDERS[provider]
    if name := environ.get("EVAL_MODEL", "").strip():
        overrides["name"] = name
    if url := environ.get("EVAL_BASE_URL", "").strip():
        try:
            overrides["base_url"] = web_address(url)
        except ValueError as error:
            raise UsageError(f"EVAL_BASE_URL: {error}") from error
    return overrides


def settle_judge(judge: ModelConfig | None, model: ModelConfig | None) -> ModelConfig | None:
    """A judge with no address of its own is served by the agent's provider."""
    written = {key: getattr(judge, key) for key in judge.model_fields_set} if judge else {}
    if model is None or written.keys() & {"api", "base_url"}:
        return judge
    if written.get("name", model.name) != model.name:
        written = {"params": {}, "price": None} | written
    return model.model_copy(update=written)
