"""Settle which upstreams are called, from the config and the EVAL_ variables."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from passgate.errors import MissingKeyError, UsageError
from passgate.suite.config import Config
from passgate.suite.model_config import (
    IN_HEADER,
    Api,
    ModelConfig,
    ProviderConfig,
    Sdk,
    UpstreamConfig,
    sdk_of,
    web_address,
)
from passgate.suite.suggestions import suggest

PROVIDERS = {
    "openai": Api.OPENAI_RESPONSES,
    "anthropic": Api.ANTHROPIC,
    "gemini": Api.GEMINI,
    "gemini-interactions": Api.GEMINI_INTERACTIONS,
    "openai-compatible": Api.OPENAI_CHAT,
}
_OWN_URLS = {
    Sdk.OPENAI: "https://api.openai.com/v1",
    Sdk.ANTHROPIC: "https://api.anthropic.com",
    Sdk.GEMINI: "https://generativelanguage.googleapis.com",
}


@dataclass(frozen=True)
class Endpoint:
    """An upstream with all that a live call needs."""

    config: UpstreamConfig
    name: str | None
    """Replaces the models that are asked for."""
    base_url: str
    key: str = field(repr=False)
    provider: str | None = None
    """Its name under `providers`. None for the config's `model` or `judge`."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those that its headers name."""

    @property
    def headers(self) -> dict[str, str]:
        return {
            name: IN_HEADER.sub(lambda found: self.variables[found[1]], template)
            for name, template in self.config.headers.items()
        }

    @property
    def secrets(self) -> list[str]:
        """Longest first, as one may hold another."""
        return sorted([self.key, *self.variables.values()], key=len, reverse=True)

    @property
    def sdk(self) -> Sdk | None:
        if isinstance(self.config, ModelConfig):
            return self.config.api.sdk
        return sdk_of(self.provider or "")


def endpoint(
    model: ModelConfig | None, environ: Mapping[str, str], role: str, *, named: bool = True
) -> Endpoint:
    """Raises UsageError for whatever is missing. `role` is the config key, such as `judge`."""
    model = model or ModelConfig()
    key = _key(model.api_key_env, environ)
    if named and not model.name:
        raise UsageError(f"a live run needs a model: set {role}.name or EVAL_MODEL")
    if not (base_url := address_of(model)):
        raise UsageError(
            f"a live run needs an address: set {role}.base_url or EVAL_BASE_URL, "
            "or set EVAL_PROVIDER to openai, anthropic or gemini"
        )
    return Endpoint(model, model.name, base_url, key, variables=_variables(model, environ, role))


def agent_endpoints(config: Config, environ: Mapping[str, str]) -> list[Endpoint]:
    """All that the agent can reach in a live run. Raises UsageError for whatever is missing."""
    found = []
    if not config.providers or address_of(config.model):
        found.append(endpoint(config.model, environ, "model", named=config.agent.is_builtin))
    elif config.model and config.model.name:
        raise UsageError(
            "model.name and EVAL_MODEL replace names only in requests to `model`, which has no "
            "address; requests to `providers` keep the agent's own names"
        )
    for name, provider in config.providers.items():
        sdk = sdk_of(name)
        if found and not found[0].provider and sdk is found[0].sdk and not provider.url_env:
            raise UsageError(
                f"`model` and providers.{name} would both be announced through the same "
                f"variables; give providers.{name} a url_env, or keep only one of them"
            )
        found.append(_provider(name, provider, environ))
    return found


def service_endpoints(config: Config, environ: Mapping[str, str]) -> list[Endpoint]:
    """Those of `providers` that are none of the known providers of models."""
    return [
        _provider(name, each, environ)
        for name, each in config.providers.items()
        if not sdk_of(name)
    ]


def _provider(name: str, provider: ProviderConfig, environ: Mapping[str, str]) -> Endpoint:
    key = _key(provider.api_key_env, environ) if provider.api_key_env else ""
    variables = _variables(provider, environ, f"providers.{name}")
    return Endpoint(provider, None, provider_address(name, provider), key, name, variables)


def provider_address(name: str, provider: ProviderConfig) -> str:
    return provider.base_url or _OWN_URLS[Sdk(name)]


def _variables(config: UpstreamConfig, environ: Mapping[str, str], place: str) -> dict[str, str]:
    needed = f"the secrets in {place}.headers"
    return {name: _key(name, environ, needed) for name in config.header_variables}


def _key(variable: str, environ: Mapping[str, str], needed: str = "an API key") -> str:
    key = environ.get(variable, "").strip()
    if not key:
        raise MissingKeyError(variable, needed)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that no API key has")
    return key


def address_of(model: ModelConfig | None) -> str | None:
    if model is None:
        return None
    # So many servers speak Chat Completions that it says nothing about the address.
    return model.base_url or (None if model.api is Api.OPENAI_CHAT else _OWN_URLS[model.api.sdk])


def address_digest(model: ModelConfig | None) -> str | None:
    """Says whether two runs called the same provider, without giving away its URL."""
    url = address_of(model)
    return hashlib.sha256(url.encode()).hexdigest()[:16] if url else None


def model_choice(model: ModelConfig | None) -> dict[str, str]:
    """Those of its keys that the EVAL_ variables can override, as far as they are set."""
    if model is None:
        return {}
    api = model.api if "api" in model.model_fields_set else None
    keys = {"name": model.name, "api": api, "base_url": model.base_url and address_digest(model)}
    return {key: str(value) for key, value in keys.items() if value}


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


def overridden(model: ModelConfig, overrides: Mapping[str, Any]) -> ModelConfig:
    """Raises UsageError. A config without a `base_url` leaves the address to EVAL_BASE_URL."""
    moved = model.model_copy(update=overrides)
    if (model.base_url or "base_url" not in overrides) and misdirects(model, moved):
        raise UsageError(
            "the EVAL_ variables lead to another host than the config does, and the secrets in "
            "model.headers are not sent there; unset them, or name that address in the config"
        )
    return moved


def misdirects(model: ModelConfig, moved: ModelConfig) -> bool:
    """Whether secret headers that were written for `model`'s host would go to another."""
    before, after = (urlsplit(address_of(each) or "")[:2] for each in (model, moved))
    return bool(model.header_variables and all(before) and before != after)


def configured_headers(config: Config) -> dict[str | None, dict[str, str]]:
    """As they are written: each of `providers` by its name, and `model` under None."""
    upstreams = [(None, config.model), *config.providers.items()]
    return {name: upstream.headers for name, upstream in upstreams if upstream}


def settle_role(role: ModelConfig | None, model: ModelConfig | None) -> ModelConfig | None:
    """A judge or a user with no address of its own is served by the agent's provider."""
    written = {key: getattr(role, key) for key in role.model_fields_set} if role else {}
    if model is None or written.keys() & {"api", "base_url"}:
        return role
    if written.get("name", model.name) != model.name:
        written = {"params": {}, "price": None} | written
    return model.model_copy(update=written)
