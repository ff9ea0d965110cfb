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
    """These replace the keys of `agent`."""
    model: dict[str, Any] = Field(default_factory=dict)
    """These replace the keys of `model`, and win over the EVAL_ variables too. A variant that leads
    to another host needs its own `headers`."""


class RunConfig(Strict):
    trials: int = Field(default=1, ge=1, le=MAX_TRIALS)
    """Trials of each task in `run` and `ab`."""
    concurrency: int = Field(default=8, ge=1, le=1024)
    """Trials at once. Each needs 16 open files, so passgate raises `ulimit -n` as far as it may,
    and says if fewer run."""
    timeout: float = Field(default=300, gt=0)
    """Seconds for the agent in all turns of one trial, and again for `prepare`, for `cleanup` and
    for each call of a Python tool. Waiting to send a failed request again does not count."""
    max_trials: int | None = Field(default=None, ge=1)
    """A cap on all the trials of one command or shard, with those of the base agent. At a cap no
    new trial starts, and a gate is inconclusive. The trials in flight finish, so a cap on tokens or
    cost can be passed by up to `concurrency` trials."""
    max_tokens: int | None = Field(default=None, ge=1)
    """A cap on the tokens of the agents, the judge and the simulated user. It needs the gateway or
    the builtin agent, and a provider that reports usage. It does not count reused replies, replies
    that were cut off, or what a Python check spends with a key of its own."""
    max_cost: float | None = Field(default=None, gt=0)
    """A cap like `max_tokens`, in US dollars. It needs a known price for every model."""


class Slice(Strict):
    rounds: int = Field(default=10, ge=1, le=MOST_ROUNDS)
    """The trials of each of its tasks, or `gate.max_rounds` if that is more."""
    tasks: list[str] = Field(default_factory=list)
    """Ids that belong to it beside those with its tag, for results that have no tags."""


class GatePolicy(Strict):
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The most that a harmless change may risk being blocked."""
    detect: float = Field(default=0.10, gt=0, lt=1)
    """The drop in pass rate that the gate should rule out before it stops early for a pass."""
    max_rounds: int = Field(default=6, ge=1, le=MOST_ROUNDS)
    """A round is one trial of every task. Retests and retries come on top. Unless it is set, it is
    10 against a baseline of the default 4 trials."""
    max_error_rate: float = Field(default=0.10, ge=0, le=1)
    """The share of either side's trials that may stay ungraded. It also applies to a slice, to the
    trials that went live, and to the passing trials that lack a gated metric."""
    constraints: Literal["block", "test", "warn"] = "test"
    """With `test`, violations of constraints have tests of their own within `alpha`. With `block`,
    the first one also blocks if the baseline has none, which is outside `alpha`. With `warn`, a
    violation is shown and counts only as a failed trial."""
    drift: bool = True
    """Before blocking, run the base commit's agent to see whether it fell too."""
    floor: float | None = Field(default=None, gt=0, lt=1)
    """A pass rate that is significantly lower blocks, even if main is under it too or the provider
    drifted. It covers all of the change's tasks, new and edited ones included. It is not tested by
    the offline check or `ab`, without a baseline, or when --task, --tag or --split leave tasks out.
    A refresh that is under it stores the baseline, with a warning. To lower it while main is under
    it, merge that change with the accept label."""
    metrics: dict[Label, Tolerance] = Field(default_factory=dict)
    """How much worse a number may get, as a share such as 25% or as an amount. `cost` and `tokens`
    are the agent's, without the judge and the simulated user, and both sides are priced from
    today's table. `seconds` leaves out its start-up, rate limits and failed replies. `tool_calls`
    counts the attempted calls. Any other name is a check's `score`, where lower is worse, and which
    is compared once the baseline has it. Only live trials have metrics. Before one blocks, the base
    agent runs too, so that a slow runner or a wordier provider is not blamed on the change. Without
    an entry, a significant rise by more than half in cost, tokens or time (of a second at least) is
    reported and does not block."""
    slices: dict[Label, Slice] = Field(default_factory=dict)
    """Tags whose tasks have a test of their own, as a few critical tasks barely move the suite's
    pass rate."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def fixed_rounds(self) -> dict[str, int]:
        """For each task of a slice. No result may decide how many trials a slice's test sees."""
        slices = sorted(self.slices.values(), key=lambda each: each.rounds)
        return {task: max(each.rounds, self.max_rounds) for each in slices for task in each.tasks}


class BaselineConfig(Strict):
    branch: str = Field(default="passgate-baseline", pattern=r"^[A-Za-z0-9][A-Za-z0-9._/-]*$")
    """The git branch that holds the baselines. It has store.json, which marks it as passgate's, and
    for each suite SUITE/index.json, SUITE/trend.jsonl.zst and a run file SUITE/COMMIT/run.jsonl for
    each baseline. The recordings lie below refs/passgate/BRANCH/SUITE/, which `git ls-remote origin
    'refs/passgate/*'` lists. No other branch is ever written. A change to this key, to `remote` or
    to the suite's `name` is still held to the baseline under the old names."""
    remote: Name = "origin"
    """Where that branch is kept, and where a task's commit is fetched from. In a repository without
    any remote, the branch is local. A shallow clone is deepened as far as it takes to find a
    baseline."""
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    """Trials of each task. By default a refresh runs 4, and goes on to 10 unless a copy of the
    commit replays them all, which shows that the base agent can be proven. It also runs 10 for the
    tasks of a slice, and under `constraints: block` or `drift: false`. A sharded refresh runs 4
    only if the last baseline could be proven and no task is held out. A baseline keeps any further
    rounds that it has while no trial is touched."""
    max_age_days: float = Field(default=14, ge=0)
    """Older replies are not reused, and a refresh measures their trials again. Reuse does not make
    a reply younger. The offline check compares with recordings of any age."""


class ReplayConfig(Strict):
    mask: list[Pattern] = Field(default_factory=list)
    """Regular expressions for varying text that is no id or date, such as a short random number.
    `passgate doctor` suggests them. A request's `metadata`, `client_metadata`, `user`,
    `safety_identifier` and `prompt_cache_key` need none. `header NAME` leaves out a header. The
    matches of a group `(?P<unordered>...)` may come in any order, also as all choices of an `enum`.
    Those of `(?P<appended>...)` may follow any of several parallel tool results. No mask hides a
    date or a model, or applies to the judge or the simulated user. A masked id is renamed, or its
    task runs fresh. A new mask takes effect after the merge."""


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
    """Further files and folders that are shown, read-only, at their own paths, such as a build's
    output or a dataset. One that is missing, or holds the suite's files, is an error."""
    network: bool = False
    """It lets the trial reach all that the machine can, including loopback. Otherwise the gateway
    is all that can be reached, also for `prepare` and `command` checks."""


def _sandbox(value: Any, info: ValidationInfo) -> Any:
    if value is None:
        raise ValueError("write true or false, or leave the key out")
    if value is False:
        return value
    # Validated here, so that a mistake in it is not reported once for each form that it can have.
    return SandboxConfig.model_validate({} if value is True else value, context=info.context)


class Config(Strict):
    name: Name = "default"
    """Keeps several suites in one repository apart. Each has its own baselines and its own
    comment."""
    tasks: str = "tasks"
    """The folder of the task files, which is searched recursively."""
    python: str = "python"
    """The interpreter that runs your Python functions, tools and checks."""
    agent: AgentConfig
    """The agent under test."""
    model: ModelConfig | None = None
    """The agent's usual provider. With this key, even as {}, or with `providers`, the agent is
    behind the gateway. The variables EVAL_PROVIDER, EVAL_MODEL and EVAL_BASE_URL override it,
    unless they are empty."""
    providers: dict[Name, ProviderConfig] = Field(default_factory=dict)
    """Further upstreams, each with its own key. The clients of those named `openai`, `anthropic`,
    `gemini` and `azure` find the gateway in their usual variables. Those of OpenAI and Anthropic
    lead to `model` unless they are named here. `azure` needs a `base_url`, and any other name needs
    `url_env` too. A service's 4xx, such as "not found", is an answer for the agent to deal with,
    unless it is about the key, a quota, a rate limit or a timeout."""
    judge: ModelConfig | None = None
    """The model of `judge` checks. Without `api` and `base_url`, it takes its missing keys from
    `model`. With either it takes none, so that a secret header stays with its host."""
    user: ModelConfig | None = None
    """Plays the user of a conversation. It takes the keys of `judge`, and has the same defaults."""
    variants: dict[Name, Variant] = Field(default_factory=dict)
    """Other versions of the agent by name, for `ab` and --variant."""
    run: RunConfig = Field(default_factory=RunConfig)
    """How trials run, and the caps on spending."""
    gate: GatePolicy = Field(default_factory=GatePolicy)
    """What blocks a change. A change that loosens these is held to the stricter value until it is
    merged."""
    baseline: BaselineConfig = Field(default_factory=BaselineConfig)
    """Where the baseline is kept, how large it is, and how long it holds."""
    replay: ReplayConfig = Field(default_factory=ReplayConfig)
    """What may differ between a request and its recording."""
    reuse: bool = True
    """Gates and refreshes take the baseline's replies for as long as the agent asks the same."""
    sandbox: Annotated[
        SandboxConfig | Literal[False] | None,
        BeforeValidator(_sandbox, json_schema_input_type=SandboxConfig | bool),
    ] = None
    """Runs each trial's processes under bubblewrap, on Linux. If it is left out, it is on in the
    live trials and replays of a preset or of the builtin agent with `shell`, and `prepare` and
    `command` checks also see the checkout, read-only and without untracked dot files. With true or
    any keys, it covers every trial, sample and attack, and such a command sees only what it names
    as {root}/PATH. A new file that it writes there is thrown away. The workspace is at /workspace,
    or at /trial if your checkout lies there. It cannot cover a function or a service. A pull
    request can edit this key, and the comment then shows that."""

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
