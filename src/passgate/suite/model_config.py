"""The keys of `model`, `judge`, `user` and `providers`."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Discriminator, Field, JsonValue, Tag, model_validator

from passgate.suite.strict import Strict, Variable, mistake_at

IN_HEADER = re.compile(r"\{env\.(\w+)\}")
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


class Api(StrEnum):
    OPENAI_CHAT = "openai-chat"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    GEMINI_INTERACTIONS = "gemini-interactions"

    @property
    def sdk(self) -> "Sdk":
        return Sdk(self.partition("-")[0])


class Sdk(StrEnum):
    """The clients whose variables, paths and way of sending a key are known."""

    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    AZURE = "azure"


def sdk_of(provider: str) -> Sdk | None:
    """An entry of `providers` is known by its name."""
    return next((sdk for sdk in Sdk if sdk == provider), None)


def web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in {"http", "https"} or not parts.hostname or parts.port == 0:
        raise ValueError("the URL must start with http:// or https:// and name a host")
    if parts.username or parts.password:
        raise ValueError("the URL must not hold a credential; use api_key_env")
    return url.rstrip("/")


Address = Annotated[str, AfterValidator(web_address)]


def check_header_names(names: Iterable[str], own: str) -> None:
    """`own` is a pattern for those that passgate sets itself."""
    for written in names:
        if not _HEADER_NAME.fullmatch(written):
            raise mistake_at(written, "a header's name has no spaces, colons or accents")
        if re.fullmatch(own, name := written.lower()):
            raise mistake_at(written, f"passgate sets the header {name} itself")


def _headers(headers: dict[str, str]) -> dict[str, str]:
    """No message quotes a value, which may be a key that was pasted in."""
    check_header_names(headers, own=r"host|connection|content-(length|type)|\w+-encoding")
    checked: dict[str, str] = {}
    for written, value in headers.items():
        name = written.lower()
        if name in checked:
            raise mistake_at(written, f"the header {name} is repeated")
        if not (value.isascii() and value.isprintable()):
            raise mistake_at(written, f"the header {name} has characters that HTTP does not allow")
        if re.search(r"\$\{|\{\s*env\b", IN_HEADER.sub("{}", value)):
            raise mistake_at(written, "a variable is written {env.NAME}")
        if name in KEY_HEADERS and not IN_HEADER.search(value):
            raise mistake_at(written, f"{name} must not hold a credential; write {{env.NAME}}")
        checked[name] = value.strip()
    return checked


class Price(Strict):
    """For a million tokens."""

    input: float = Field(ge=0)
    """For a million tokens that the model reads."""
    output: float = Field(ge=0)
    """For a million tokens that it writes, which include its thinking."""
    cached_input: float | None = Field(default=None, ge=0)
    """For tokens that are read from the provider's cache. Defaults to `input`."""
    cache_write: float | None = Field(default=None, ge=0)
    """Defaults to a quarter more than `input`. A write for an hour costs 1.6 times this."""


def _kind_of_price(value: Any) -> str:
    entries = list(value.values()) if isinstance(value, dict) else []
    return "[each]" if entries and isinstance(entries[0], dict | Price) else "[one]"


Prices = Annotated[
    Annotated[Price, Tag("[one]")] | Annotated[dict[str, Price], Tag("[each]")],
    Discriminator(_kind_of_price),
]


class UpstreamConfig(Strict):
    base_url: Address | None = None
    """Defaults to the provider's own, except for openai-chat, which many servers speak. The gateway
    follows no redirect. It trusts the certificates in SSL_CERT_FILE or SSL_CERT_DIR, or else the
    system's. With `auth: bearer`, Bedrock is at https://bedrock-mantle.REGION.api.aws/anthropic or
    /openai/v1, and Vertex, with `api: gemini`, at
    https://aiplatform.googleapis.com/v1beta1/projects/PROJECT/locations/global. A Vertex agent gets
    GOOGLE_VERTEX_BASE_URL, and must send the throw-away key, not credentials of its own."""
    auth: Literal["bearer"] | None = None
    """Sends the key as a Bearer token, and not in the header that is usual for the provider.
    passgate signs no request and renews no token, so a token must outlast the run."""
    headers: Annotated[dict[str, str], AfterValidator(_headers)] = Field(default_factory=dict)
    """Sent with each request, over the agent's own. {env.NAME} fills in a secret, which is redacted
    like the key, never reaches the agent, and is sent only to the host of `base_url`. If the config
    has none, EVAL_BASE_URL names that host. On GitHub, pass it wherever the workflows pass
    EVAL_API_KEY. A header can change a reply, so none is reused across an edit here. Renewing a
    secret costs nothing."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Sent as given with each model request, over the agent's own. There is no default
    temperature."""
    price: Prices | None = None
    """One price, or one for each model by name. It covers only tokens, and overrides the list
    prices in US dollars that come with genai-prices. Those also cover the provider's searches,
    caching, and audio, image and video tokens. Nothing is fetched, and an unknown price stays
    unknown."""
    retries: int = Field(default=4, ge=0, le=20)
    """How often a request that the provider failed is sent again, unless the agent has had part of
    its stream. passgate waits as long as the provider asks, up to 300 s, or else from 0.5 s to 8 s.
    A rate limit also halves the requests in flight for a while. If the retries run out, the trial
    is an error whatever the agent does next."""

    @property
    def header_variables(self) -> list[str]:
        return IN_HEADER.findall(" ".join(self.headers.values()))


class ModelConfig(UpstreamConfig):
    api: Api = Api.OPENAI_CHAT
    """The wire format. The gateway does not translate between formats. With `gemini`, an agent may
    use both generateContent and Interactions. `gemini-interactions` makes the builtin agent, the
    judge and the simulated user speak Interactions."""
    name: str | None = None
    """Replaces every model that the agent asks for. Without it, the agent's own names are sent.
    With it, a change of the agent's own model is inconclusive, unless that is now this one.
    passgate then also asks Chat streams for their usage, which `params: {stream_options: null}`
    turns off."""
    api_key_env: Variable = "EVAL_API_KEY"
    """The variable that holds the key. Only a credential that the config names is ever read. For a
    server that needs no key, set it to any word."""


class ProviderConfig(UpstreamConfig):
    """A further upstream: openai, anthropic, gemini, azure, or any HTTP service."""

    api_key_env: Variable | None = None
    """The variable that holds its key, which the agent never gets."""
    url_env: Variable | None = None
    """The variable in which the agent is given the gateway's address for it."""
    key_env: Variable | None = None
    """The variable in which the agent is given a throw-away key. Defaults to `api_key_env`."""
    reuse: bool = False
    """The service only reads, so its replies are reused like a model's."""

    @model_validator(mode="after")
    def _has_a_key_to_send(self) -> Self:
        if self.auth and not self.api_key_env:
            raise mistake_at("auth", "`auth` says how the key is sent, and so needs api_key_env")
        return self
