"""What an agent and its tools may see of the environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from passgate.host.environment import child_environment, with_home
from passgate.host.keys import SHORTEST_KEY
from passgate.models.routing import PROVIDERS_PATH
from passgate.suite.agent_config import WORKER
from passgate.suite.model_config import Api, Sdk, UpstreamConfig, sdk_of
from passgate.suite.suite import Project

_SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


class _Usual(NamedTuple):
    """The variables that the clients of one kind of provider read."""

    addresses: tuple[str, ...]
    keys: tuple[str, ...]
    suffix: str = ""


_USUAL = {
    Sdk.OPENAI: _Usual(("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",), "/v1"),
    Sdk.ANTHROPIC: _Usual(("ANTHROPIC_BASE_URL",), ("ANTHROPIC_API_KEY",)),
    Sdk.GEMINI: _Usual(("GOOGLE_GEMINI_BASE_URL",), ("GEMINI_API_KEY",)),
    Sdk.AZURE: _Usual(
        ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"), ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY")
    ),
}


def real_keys(project: Project) -> list[str]:
    keys = {project.environ.get(name, "").strip() for name in project.config.key_variables()}
    return sorted((key for key in keys if len(key) >= SHORTEST_KEY), key=len, reverse=True)


def agent_environment(project: Project, worker: int = 0) -> dict[str, str]:
    """Without any variable that holds a provider's key, if passgate calls the providers."""
    asked_for = _asked_for(project) | project.numbered(worker) | {WORKER: str(worker)}
    withheld = _with_keys(project, asked_for)
    return {name: value for name, value in asked_for.items() if name not in withheld}


def at_home(project: Project, env: Mapping[str, str], home: Path) -> dict[str, str]:
    """For a process that starts before its trials."""
    return dict(env) if project.config.agent.keeps_its_home else with_home(env, home)


def withheld_variables(project: Project) -> list[str]:
    """Those that the config gives the agent, and whose value it does not get."""
    return _with_keys(project, _asked_for(project))


def _with_keys(project: Project, variables: Mapping[str, str]) -> list[str]:
    if not project.has_model:
        return []
    names, keys = project.config.key_variables(), real_keys(project)
    return sorted(
        name
        for name, value in variables.items()
        if name in names or any(_holds(value, key) for key in keys)
    )


def _holds(value: str, key: str) -> bool:
    # A stand-in for a server that needs no key, such as "localhost", can be part of any value.
    return value.strip() == key or (key in value and not key.isalpha())


def _asked_for(project: Project) -> dict[str, str]:
    agent = project.config.agent
    literal = {
        name: value.replace("{root}", str(project.root)) for name, value in agent.set.items()
    }
    # Coding agents name the shell in their prompts, so it is the same whoever starts passgate.
    shell = {} if "SHELL" in agent.env else {"SHELL": _SHELL}
    return child_environment(project.environ, agent.env) | shell | literal


def gateway_environment(project: Project, url: str, key: str, worker: int) -> dict[str, str]:
    """The agent's, in which the common clients are pointed at the gateway, past any proxy."""
    config, env = project.config, agent_environment(project, worker)
    # Agents often choose their provider by the variables that are set, so the rarer ones are
    # announced only where they are configured.
    for sdk in {Sdk.OPENAI, Sdk.ANTHROPIC, config.model.api.sdk if config.model else Sdk.OPENAI}:
        env |= _announcement(sdk, url, key, config.model)
    for name, provider in config.providers.items():
        address, known = f"{url}{PROVIDERS_PATH}{name}", sdk_of(name)
        if known:
            usual = _announcement(known, address, key, provider)
            env = usual | env if provider.url_env and config.model else env | usual
            address += _USUAL[known].suffix
        told = {provider.url_env: address, provider.key_env or provider.api_key_env: key}
        env |= {variable: value for variable, value in told.items() if variable}
    if env.get("GEMINI_API_KEY") == key:
        # Google's other services read the first of these too, and the agent may have its own.
        env = dict.fromkeys(("GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"), key) | env
    # The OpenAI Agents SDK would post each transcript to OpenAI, with a key that is no good there.
    env.setdefault("OPENAI_AGENTS_DISABLE_TRACING", "1")
    exempt = env.get("no_proxy") or env.get("NO_PROXY")
    no_proxy = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
    return env | {"NO_PROXY": no_proxy, "no_proxy": no_proxy}


def _announcement(sdk: Sdk, url: str, key: str, upstream: UpstreamConfig | None) -> dict[str, str]:
    usual = _USUAL[sdk]
    addresses = usual.addresses
    if sdk is Sdk.GEMINI and upstream and upstream.auth:
        # Otherwise the agent may reach Vertex with credentials of its own.
        addresses += ("GOOGLE_VERTEX_BASE_URL",)
    return dict.fromkeys(addresses, url + usual.suffix) | dict.fromkeys(usual.keys, key)


def gateway_address(env: Mapping[str, str], api: Api) -> str:
    """As the clients of that format take it."""
    return env.get(_USUAL[api.sdk].addresses[0]) or env["ANTHROPIC_BASE_URL"]
