"""The keys of `passgate.yaml`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    model_validator,
)

from passgate.host.links import real
from passgate.suite.agent_config import AgentConfig
from passgate.suite.model_config import ModelConfig, ProviderConfig, Sdk, sdk_of
from passgate.suite.strict import Label, Pattern, Strict, Tolerance, mistake_at, root_of

MAX_TRIALS = 100_000
MOST_ROUNDS = 100
THIN_TRIALS, FULL_TRIALS = 4, 10
"""Of each task in a baseline that the base agent can top up, and in one that must stand alone."""
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=64)]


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
    """Needs a known price for every model."""


class Slice(Strict):
    rounds: int = Field(default=10, ge=1, le=MOST_ROUNDS)
    """The fewest trials of each of its tasks."""
    tasks: list[str] = Field(default_factory=list)
    """Ids that belong to it beside those with its tag, for results that have no tags."""


class GatePolicy(Strict):
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The most that a harmless change may risk being blocked."""
    detect: float = Field(default=0.10, gt=0, lt=1)
    """The drop in pass rate that the gate should rule out before it stops early for a pass."""
    max_rounds: int = Field(default=6, ge=1, le=MOST_ROUNDS)
    """Unless it is set, it is 10 against a baseline of the default 4 trials."""
    max_error_rate: float = Field(default=0.10, ge=0, le=1)
    """The share of trials that may stay ungraded."""
    constraints: Literal["block", "test", "warn"] = "test"
    """Violations of hard constraints are tested within `alpha`, or only shown (`warn`). With
    `block`, the first one also blocks if the baseline has none."""
    drift: bool = True
    """Before blocking, run the base commit's agent to see whether it fell too."""
    floor: float | None = Field(default=None, gt=0, lt=1)
    """A pass rate that is significantly lower blocks, whatever the baseline's is."""
    metrics: dict[Label, Tolerance] = Field(default_factory=dict)
    """How much worse cost, tokens, seconds, tool_calls or a check's score may get."""
    slices: dict[Label, Slice] = Field(default_factory=dict)
    """Tags whose tasks have a test of their own."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def fixed_rounds(self) -> dict[str, int]:
        """For each task of a slice. No result may decide how many trials a slice's test sees."""
        slices = sorted(self.slices.values(), key=lambda each: each.rounds)
        return {task: max(each.rounds, self.max_rounds) for each in slices for task in each.tasks}


class BaselineConfig(Strict):
    branch: str = Field(default="passgate-baseline", pattern=r"^[A-Za-z0-9][A-Za-z0-9._/-]*$")
    remote: Name = "origin"
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    """For each task. By default, 4 if the base agent can be proven, and else 10."""
    max_age_days: float = Field(default=14, ge=0)
    """A refresh measures everything again when the baseline is older than this."""


class ReplayConfig(Strict):
    mask: list[Pattern] = Field(default_factory=list)
    """Volatile text, such as dates, that must not make a request differ from its recording."""


def _readable(name: str, info: ValidationInfo) -> str:
    if "\0" in name:
        raise ValueError(f"{name!r} is no path")
    try:
        path = Path(name).expanduser()
    except RuntimeError:
        raise ValueError(f"{name!r} starts at the home of a user who does not exist") from None
    root = root_of(info)
    if root and root.is_relative_to(real(root / path)):
        raise ValueError(f"{name!r} holds the config and its tasks, which the agent must not see")
    return name


class SandboxConfig(Strict):
    read: list[Annotated[str, AfterValidator(_readable)]] = Field(default_factory=list)
    """Further files and folders that are shown, read-only, at their own paths."""
    network: bool = False
    """Otherwise the gateway is all that can be reached."""


def _sandbox(value: Any, info: ValidationInfo) -> Any:
    if value is None:
        raise ValueError("write true or false, or leave the key out")
    if value is False:
        return value
    # Validated here, so that a mistake in it is not reported once for each form that it can have.
    return SandboxConfig.model_validate({} if value is True else value, context=info.context)


class Config(Strict):
    name: Name = "default"
    """Keeps several suites in one repository apart."""
    tasks: str = "tasks"
    """A folder, searched recursively."""
    python: str = "python"
    """Runs your Python tools and checks."""
    agent: AgentConfig
    model: ModelConfig | None = None
    providers: dict[Name, ProviderConfig] = Field(default_factory=dict)
    """Further upstreams, each with its own key."""
    judge: ModelConfig | None = None
    """Without `api` and `base_url`, it takes its missing keys from `model`."""
    user: ModelConfig | None = None
    """Plays the user of a conversation. It takes the keys of `judge`, and has the same defaults."""
    variants: dict[Name, Variant] = Field(default_factory=dict)
    run: RunConfig = Field(default_factory=RunConfig)
    gate: GatePolicy = Field(default_factory=GatePolicy)
    baseline: BaselineConfig = Field(default_factory=BaselineConfig)
    replay: ReplayConfig = Field(default_factory=ReplayConfig)
    reuse: bool = True
    """Gates and refreshes take the baseline's replies for as long as the agent asks the same."""

    sandbox: Annotated[
        SandboxConfig | Literal[False] | None,
        BeforeValidator(_sandbox, json_schema_input_type=SandboxConfig | bool),
    ] = None
    """Runs each trial's processes under bubblewrap. By default, it is on in live trials of a preset
    or of the builtin agent with `shell`."""

    @property
    def live_sandbox(self) -> SandboxConfig | None:
        if self.sandbox is None and self.agent.runs_any_command:
            return SandboxConfig()
        return self.sandbox or None

    @property
    def masks(self) -> list[str]:
        return [*(self.agent.known.masks if self.agent.known else ()), *self.replay.mask]

    @model_validator(mode="after")
    def _sandbox_covers_the_agent(self) -> Self:
        if cause := self.why_uncovered():
            raise mistake_at("sandbox" if self.sandbox else "agent", cause)
        return self

    def why_uncovered(self) -> str | None:
        """Why its sandbox cannot hold its agent, if it cannot."""
        agent = self.agent
        if not self.live_sandbox:
            return None
        if agent.starts_before_trials:
            return (
                f"it cannot cover an agent with type: {agent.type}, which starts before its trials"
            )
        if agent.home == "shared" and not agent.python_tools:
            return "a sandbox has a home of its own, so `home: shared` needs `sandbox: false`"
        return None

    @model_validator(mode="after")
    def _providers_are_complete(self) -> Self:
        for name, provider in self.providers.items():
            sdk = sdk_of(name)
            needed = ["api_key_env"] if sdk else ["url_env"]
            needed += ["base_url"] if sdk in (None, Sdk.AZURE) else []
            if missing := [key for key in needed if not getattr(provider, key)]:
                raise mistake_at("providers", f"the provider {name} needs {' and '.join(missing)}")
        told = [each.url_env for each in self.providers.values() if each.url_env]
        if repeated := next((name for name in told if told.count(name) > 1), None):
            raise mistake_at("providers", f"two providers have the url_env {repeated}")
        if self.providers and (self.agent.is_builtin or not self.agent.is_started_here):
            cause = "`providers` is for a command, a function, or a service with `start`"
            raise mistake_at("providers", cause)
        return self

    def baseline_trials(self, *, provable: bool) -> int:
        """Where the first violation blocks, a thin baseline would too often have none by luck.

        Where drift is no excuse, today's trials of the base agent cannot add to it.
        """
        can_be_thin = provable and self.gate.drift and self.gate.constraints != "block"
        return self.baseline.trials or (THIN_TRIALS if can_be_thin else FULL_TRIALS)

    def params(self) -> dict[str | None, dict[str, JsonValue]]:
        """Those of each of `providers` by its name, and those of `model` under None."""
        upstreams = [(None, self.model), *self.providers.items()]
        return {name: upstream.params if upstream else {} for name, upstream in upstreams}

    def key_variables(self) -> list[str]:
        """The variables that hold the real keys, and the secrets in headers."""
        models = [model or ModelConfig() for model in (self.model, self.judge, self.user)]
        names = [each.api_key_env for each in models]
        names += (name for e in (*models, *self.providers.values()) for name in e.header_variables)
        return names + [each.api_key_env for each in self.providers.values() if each.api_key_env]

    def settings(self) -> dict[str, Any]:
        """What bears on a verdict, and is neither the agent nor a task, by dotted key."""
        sections = self.model_dump(mode="json", include={"gate", "baseline", "run", "replay"})
        flat = {
            f"{section}.{key}": value
            for section, keys in sections.items()
            for key, value in keys.items()
        }
        del flat["run.trials"], flat["run.concurrency"]
        for key in ("baseline.trials", "gate.floor"):
            if flat[key] is None:
                del flat[key]
        flat["sandbox"] = self.sandbox and self.sandbox.model_dump(mode="json")
        return flat | {"name": self.name, "reuse": self.reuse, "agent.watch": self.agent.watch}
