"""The keys of `model`, `judge` and `providers`."""

from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Discriminator, Field, JsonValue, Tag

from passgate.suite.strict import Strict, Variable


class Api(StrEnum):
    OPENAI_CHAT = "openai-chat"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"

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


class Price(Strict):
    """For a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    """Defaults to `input`."""
    cache_write: float | None = Field(default=None, ge=0)
    """Defaults to a quarter more than `input`."""


def _kind_of_price(value: Any) -> str:
    entries = list(value.values()) if isinstance(value, dict) else []
    return "[each]" if entries and isinstance(entries[0], dict | Price) else "[one]"


Prices = Annotated[
    Annotated[Price, Tag("[one]")] | Annotated[dict[str, Price], Tag("[each]")],
    Discriminator(_kind_of_price),
]


class UpstreamConfig(Strict):
    base_url: Address | None = None
    """Defaults to the provider's own, where that is known."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Sent as given with each model request, over the agent's own."""
    price: Prices | None = None
    """One price, or one for each model by name. It overrides the list price."""
    retries: int = Field(default=4, ge=0, le=20)
    """How often a request that the provider failed is sent again."""


class ModelConfig(UpstreamConfig):
    api: Api = Api.OPENAI_CHAT
    """The wire format."""
    name: str | None = None
    """Replaces every model that the agent asks for. Without it, the agent's own names are sent."""
    api_key_env: Variable = "EVAL_API_KEY"
    """The variable that holds the key. No other credential is ever read."""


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
