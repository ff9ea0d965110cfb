"""Off-the-shelf coding agents. Each is one file of data in this folder."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, JsonValue

from passgate.suite.documents import YamlFile
from passgate.suite.model_config import ModelConfig
from passgate.suite.strict import Pattern, Strict, Variable

_FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in _FOLDER.glob("*.yaml"))
ANYWHERE = "**/"
"""Before a name in `reads`, it finds that in any folder."""


class Addition(Strict):
    """How the program is told of one more plugin or server. Among words, data is put in as JSON."""

    args: list[str] = Field(default_factory=list)
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)


class Servers(Addition):
    """For MCP servers. {name}, {program}, {args}, {command} and {variables} are filled in."""

    flags: list[str] = Field(default_factory=list)
    set: dict[Variable, str] = Field(default_factory=dict)
    """These two have it wait for any server, and say if one fails, wherever that was named."""
    failed: list[Pattern]
    """How it says so, to its model, in its error output or in `logs`. A group holds the cause."""
    logs: str | None = None
    """A glob in its home."""
    said: Pattern | None = None
    """In those, a JSON string of what the server printed."""
    tools: str
    """A glob of the names that it gives a server's tools."""


class Preset(Strict):
    """{home} is filled in as the trial's home, beside the placeholders of any command."""

    version: str
    """The one that it was tried with."""
    install: str
    model: ModelConfig
    """For the keys that a config leaves out. It has no name, as any would soon be retired."""
    chooses_model: bool = False
    """It needs no name. Without one, {model} and the flag before it are left out."""
    command: list[str]
    """The program and its flags, after which come `agent.args`."""
    resume: list[str] = Field(default_factory=list)
    """Words that make it go on with the last conversation in its home."""
    last: list[str] = Field(default_factory=list)
    """Words that must end the command."""
    version_flag: str = "--version"
    set: dict[Variable, str] = Field(default_factory=dict)
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """JSON files in the home. They are merged with those that `agent.files` lays there."""
    reads: list[str]
    """The files and folders in which it looks for a repository's instructions and skills.
    Those that the repository has are laid into every workspace."""
    skills: str | None = None
    """Where `agent.skills` are laid."""
    loads_skill: dict[str, JsonValue] | None = None
    """The call with which a script loads a skill, by its {name}, {own_name} or {folder}."""
    plugin: Addition | None = None
    """For the plugin at {path}."""
    marketplace: Addition | None = None
    """For the {plugin} of the marketplace {name}, at {path}."""
    servers: Servers | None = None
    packages: list[str] = Field(default_factory=list)
    """Debian's, which it needs and would try to download."""
    answer: Literal["output", "last-reply"] = "output"
    masks: list[Pattern] = Field(default_factory=list)
    failed_calls: list[Pattern] = Field(default_factory=list)
    result_noise: list[Pattern] = Field(default_factory=list)
    """What it adds to a tool's result that is no part of it."""
    code_tools: list[str] = Field(default_factory=list)
    """Tools that take a program, inside which it makes its calls."""
    litter: list[str] = Field(default_factory=list)
    """Its own files in the workspace, which are no change."""
    ignore_paths: list[str] = Field(default_factory=list)
    finish: dict[str, JsonValue] | None = None
    """The call with which a script must end, if it does not stop at a plain answer."""


@cache
def preset(name: str) -> Preset:
    document = YamlFile(_FOLDER / f"{name}.yaml")
    return document.validate(Preset, document.data, [], {})
