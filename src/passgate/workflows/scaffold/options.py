"""What the options of `init` ask for: which agent, and whether it is behind the gateway."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from passgate.errors import UsageError
from passgate.host.files import INSTALLED, LITTER, walk
from passgate.host.git import Git
from passgate.suite.agent_config import OFFERED, AgentConfig
from passgate.suite.documents import explain
from passgate.suite.presets import Preset
from passgate.suite.root_paths import root_paths
from passgate.workflows.scaffold.command_paths import rooted_command
from passgate.workflows.scaffold.offers import offered

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ACTION = re.compile(r"\./[\w./-]*|[\w.-]+/[\w./-]+@[\w./-]+")
_PROVIDERS = {
    "OPENAI_API_KEY": "openai",
    "ANTHROPIC_API_KEY": "anthropic",
    "GEMINI_API_KEY": "gemini",
}
_ADDRESS = re.compile(r"(OPENAI|ANTHROPIC|GEMINI)_\w*(URL|BASE|ENDPOINT)$")
_CLIENT = re.compile(rb"openai|anthropic|litellm|pydantic.ai|from agents import", re.IGNORECASE)
_MANIFESTS = ("requirements.txt", "pyproject.toml", "package.json")


@dataclass(frozen=True)
class InitOptions:
    action: str
    command: str | None = None
    env: tuple[str, ...] = ()
    function: str | None = None
    start: str | None = None
    url: str | None = None
    body: str | None = None
    answer: str | None = None
    build: str | None = None
    gateway: bool | None = None
    preset: str | None = None
    model: str | None = None
    judge: str | None = None

    def __post_init__(self) -> None:
        if not _ACTION.fullmatch(self.action):
            raise UsageError("--action takes OWNER/REPOSITORY@REF, or ./FOLDER in this repository")
        # The value is not shown: it may be NAME=key.
        if not all(map(_VARIABLE.fullmatch, self.env)):
            raise UsageError("--env takes the name of a variable, without its value")
        if sum(each is not None for each in (self.command, self.function, self.url)) > 1:
            raise UsageError("--command, --function and --url exclude each other")
        if self.preset and (self.command or self.function or self.url or self.gateway is False):
            raise UsageError("--preset has its own command, which is always behind the gateway")
        if self.model and (self.command or self.function or self.url):
            raise UsageError("--model is for a preset or the builtin agent; yours names its own")
        if self.url is None and (self.start or self.body or self.answer):
            raise UsageError("--start, --body and --answer need --url, such as --url /chat")
        if self.gateway and self.url and not self.start:
            raise UsageError("--gateway needs --start: a running service has its own provider")

    @property
    def describe_an_agent(self) -> bool:
        return self != InitOptions(self.action)


@dataclass(frozen=True)
class AgentSetup:
    agent: dict[str, Any]
    """The keys of `agent`."""
    gateway: bool
    providers: dict[str, str]
    """The variable that holds the key of each."""
    preset: Preset | None = None

    @property
    def offers(self) -> dict[str, list[str]]:
        """The names under each of the keys `skills`, `plugins` and `servers` that it has."""
        return {key: list(self.agent[key]) for key in OFFERED if self.agent.get(key)}


def setup_for(options: InitOptions, root: Path, environ: Mapping[str, str]) -> AgentSetup:
    agent = _agent(options, root, environ) | ({"build": options.build} if options.build else {})
    try:
        config = AgentConfig.model_validate(agent, context={"root": root})
    except ValidationError as error:
        place, cause = explain(error)
        raise UsageError(f"--{place[0]}: {cause}" if place else cause) from error
    if config.known and not (options.model or config.chooses_model):
        raise UsageError(
            f"--preset {config.preset} needs --model NAME, the model that it is to use"
        )
    if config.known:
        found = offered(config.known, root, *repository_files(root, environ))
        found |= {"env": list(options.env)} | ({"build": config.build} if config.build else {})
        return AgentSetup(config.model_dump(mode="json") | found, True, {}, config.known)
    can = config.is_started_here and not config.is_builtin
    gateway = can and (
        _suits_gateway(options, config, root) if options.gateway is None else options.gateway
    )
    providers = {_PROVIDERS[name]: name for name in options.env if gateway and name in _PROVIDERS}
    env = [name for name in dict.fromkeys(options.env) if name not in providers.values()]
    return AgentSetup(config.model_dump(mode="json") | {"env": env}, gateway, providers)


def _agent(options: InitOptions, root: Path, environ: Mapping[str, str]) -> dict[str, Any]:
    if options.preset is not None:
        return {"preset": options.preset}
    if options.command is not None:
        return {"type": "command", "command": rooted_command(options.command, root, environ)}
    if options.function is not None:
        file, colon, name = options.function.rpartition(":")
        function = f"{os.path.relpath(file, root)}:{name}" if file and colon else options.function
        return {"type": "function", "function": function}
    if options.url is None:
        return {}
    if options.start and Path.cwd() != root:
        raise UsageError("--start runs in the config file's folder, so run init there")
    try:
        body = json.loads(options.body or '{"message": "{prompt}", "session": "{session}"}')
    except ValueError as error:
        raise UsageError(f"--body is not JSON: {error}") from error
    host = "http://127.0.0.1:{port}" if options.start and options.url.startswith("/") else ""
    keys = {
        "start": options.start,
        "url": host + options.url,
        "body": body,
        "answer": options.answer,
    }
    return {"type": "http"} | {key: value for key, value in keys.items() if value is not None}


def _suits_gateway(options: InitOptions, config: AgentConfig, root: Path) -> bool:
    """A command may call no model at all, or one that the gateway could not stand in for."""
    if config.command is None:
        return True
    if any(map(_ADDRESS.search, options.env)):
        return False
    if keys := [name for name in options.env if re.search("KEY|TOKEN", name)]:
        return any(name in _PROVIDERS for name in keys)
    files = [*root_paths(config.command, root), *(root / name for name in _MANIFESTS)]
    return any(os.path.isfile(each) and _CLIENT.search(each.read_bytes()) for each in files)  # noqa: PTH113


def git_around(root: Path, environ: Mapping[str, str]) -> Git:
    """`root` need not exist yet."""
    return Git(next(each for each in (root, *root.parents) if each.is_dir()), environ)


def repository_files(root: Path, environ: Mapping[str, str]) -> tuple[Path, list[Path]]:
    """Its top, and the files that git has or would add."""
    git = git_around(root, environ)
    if not (top := git.top()):
        found = walk(root, LITTER | INSTALLED) if root.is_dir() else ()
        return root, sorted(path for _, path in found)
    names = git.run("ls-files", "-z", "-co", "--exclude-standard", "--full-name", ":/").split("\0")
    paths = (top / name for name in sorted(set(names)) if name)
    return top, [each for each in paths if INSTALLED.isdisjoint(each.relative_to(top).parts)]
