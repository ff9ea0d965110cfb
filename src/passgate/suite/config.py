"""The keys of `passgate.yaml`."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, ValidationInfo, model_validator

from passgate.suite.strict import Argv, Function, Pattern, Strict, mistake_at
from passgate.suite.suggestions import suggest

BUILTIN_TOOLS = ("read_file", "write_file", "edit_file", "shell")
MAX_TRIALS = 100_000
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=64)]


class Api(StrEnum):
    OPENAI_CHAT = "openai-chat"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"


def web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in {"http", "https"} or not parts.hostname or parts.port == 0:
        raise ValueError("the URL must start with http:// or https:// and name a host")
    if parts.username or parts.password:
        raise ValueError("the URL must not hold a credential; use api_key_env")
    return url.rstrip("/")


class Price(Strict):
    """For a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    """Defaults to `input`."""


class ModelConfig(Strict):
    api: Api = Api.OPENAI_CHAT
    """The wire format."""
    name: str | None = None
    base_url: Annotated[str, AfterValidator(web_address)] | None = None
    """Defaults to OpenAI's for openai-responses and to Anthropic's for anthropic."""
    api_key_env: str = Field(default="EVAL_API_KEY", pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")
    """The variable that holds the key. No other credential is ever read."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Sent as given with each request, over those of a command agent."""
    price: Price | None = None
    retries: int = Field(default=4, ge=0, le=20)
    """How often a request that the provider failed is sent again."""


def _tool(tool: str, info: ValidationInfo) -> str:
    if ":" not in tool and tool not in BUILTIN_TOOLS:
        hint = suggest(tool, BUILTIN_TOOLS)
        raise ValueError(f"unknown tool {tool!r} (your own are written file.py:name); {hint}")
    root = (info.context or {}).get("root")
    if ":" in tool and root and not (root / Function.parse(tool).file).is_file():
        raise ValueError(f"there is no file {Function.parse(tool).file!r}")
    return tool


def tool_name(tool: str) -> str:
    """What the model calls an entry of `agent.tools`."""
    return tool.rpartition(":")[2]


class AgentType(StrEnum):
    BUILTIN = "builtin"
    COMMAND = "command"


_ONLY_FOR = {
    AgentType.BUILTIN: ("system", "tools", "max_turns"),
    AgentType.COMMAND: ("command", "error_patterns", "reports_calls"),
}


class AgentConfig(Strict):
    type: AgentType = AgentType.BUILTIN
    system: str | None = None
    """The builtin agent's system prompt."""
    tools: list[Annotated[str, AfterValidator(_tool)]] = Field(default=list(BUILTIN_TOOLS))
    """The builtin agent's tools: read_file, write_file, edit_file, shell, or file.py:name."""
    max_turns: int = Field(default=20, ge=1)
    command: Argv | None = None
    """Run without a shell; {root}, {workspace}, {prompt} and {base_url} are filled in."""
    env: list[str] = Field(default_factory=list)
    """Variables passed through to the command or the tools. All but the basics are withheld."""
    error_patterns: list[Pattern] = Field(default_factory=list)
    """On the standard error of a failed command, these mean that it was not the agent's fault."""
    reports_calls: bool = False
    """The command writes every tool call to PASSGATE_EVIDENCE, so an empty file means none."""
    watch: list[str] | None = None
    """Globs of the files that define the agent."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for other, keys in _ONLY_FOR.items():
            for key in keys:
                if other is not self.type and key in self.model_fields_set:
                    raise mistake_at(key, f"{key!r} is only for an agent with type: {other}")
        if self.type is AgentType.COMMAND and not self.command:
            raise ValueError("an agent with type: command needs a command")
        names = [tool_name(tool) for tool in self.tools]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise mistake_at("tools", f"two tools are named {repeated!r}")
        return self


class Variant(Strict):
    """Keys that replace those of `agent` and `model`."""

    agent: dict[str, Any] = Field(default_factory=dict)
    model: dict[str, Any] = Field(default_factory=dict)


class RunConfig(Strict):
    trials: int = Field(default=1, ge=1, le=MAX_TRIALS)
    """For each task."""
    concurrency: int = Field(default=8, ge=1, le=1024)
    timeout: float = Field(default=300, gt=0)
    """Seconds for the agent in one trial. Waiting out a rate limit does not count."""
    max_trials: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_cost: float | None = Field(default=None, gt=0)
    """Needs `model.price`."""


class GatePolicy(Strict):
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The most that a harmless change may risk being blocked."""
    detect: float = Field(default=0.10, gt=0, lt=1)
    """The drop in pass rate that the gate should rule out before it stops early for a pass."""
    max_rounds: int = Field(default=6, ge=1, le=100)
    max_error_rate: float = Field(default=0.10, ge=0, le=1)
    """The share of trials that may stay ungraded."""
    constraints: Literal["block", "test", "warn"] = "block"
    """Violations of hard constraints are tested within `alpha`, or only shown (`warn`). With
    `block`, the first one also blocks if the baseline has none."""
    drift: bool = True
    """Before blocking, run the base commit's agent to see whether it fell too."""


class BaselineConfig(Strict):
    branch: str = Field(default="passgate-baseline", pattern=r"^[A-Za-z0-9][A-Za-z0-9._/-]*$")
    remote: Name = "origin"
    trials: int = Field(default=10, ge=1, le=MAX_TRIALS)
    """For each task."""
    max_age_days: float = Field(default=14, ge=0)
    """A refresh measures everything again when the baseline is older than this."""


class ReplayConfig(Strict):
    mask: list[Pattern] = Field(default_factory=list)
    """Volatile text, such as dates, that must not make a request differ from its recording."""


class Config(Strict):
    name: Name = "default"
    """Keeps several suites in one repository apart."""
    tasks: str = "tasks"
    """A folder, searched recursively."""
    python: str = "python"
    """Runs your Python tools and checks."""
    agent: AgentConfig
    model: ModelConfig | None = None
    judge: ModelConfig | None = None
    """Without `api` and `base_url`, it takes its missing keys from `model`."""
    variants: dict[Name, Variant] = Field(default_factory=dict)
    run: RunConfig = Field(default_factory=RunConfig)
    gate: GatePolicy = Field(default_factory=GatePolicy)
    baseline: BaselineConfig = Field(default_factory=BaselineConfig)
    replay: ReplayConfig = Field(default_factory=ReplayConfig)

    def settings(self) -> dict[str, Any]:
        """What bears on a verdict, and is neither the agent nor a task, by dotted key."""
        sections = self.model_dump(mode="json", include={"gate", "baseline", "run", "replay"})
        flat = {
            f"{section}.{key}": value
            for section, keys in sections.items()
            for key, value in keys.items()
        }
        del flat["run.trials"], flat["run.concurrency"]
        return flat | {"name": self.name, "agent.watch": self.agent.watch}
