"""The keys of `agent`."""

import errno
import re
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    model_validator,
)

from passgate.suite.model_config import IN_HEADER, check_header_names, web_address
from passgate.suite.presets import NAMES, Preset, preset
from passgate.suite.strict import (
    Argv,
    Function,
    FunctionReference,
    Pattern,
    Strict,
    Variable,
    inside_workspace,
    mistake_at,
    root_of,
    words,
)
from passgate.suite.suggestions import suggest

BUILTIN_TOOLS = ("read_file", "write_file", "edit_file", "shell")
IN_HOME = "~/"
WORKER = "PASSGATE_WORKER"


def _tool(tool: str, info: ValidationInfo) -> str:
    if ":" not in tool and tool not in BUILTIN_TOOLS:
        hint = suggest(tool, BUILTIN_TOOLS)
        raise ValueError(f"unknown tool {tool!r} (your own are written file.py:name); {hint}")
    root = root_of(info)
    if ":" in tool and root and not (root / Function.parse(tool).file).is_file():
        raise ValueError(f"there is no file {Function.parse(tool).file!r}")
    return tool


def tool_name(tool: str) -> str:
    """What the model calls an entry of `agent.tools`."""
    return tool.rpartition(":")[2]


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _service_address(url: str) -> str:
    from httpx import URL, InvalidURL

    url = url.strip()
    try:
        URL(web_address(url.replace("{port}", "65535")))
    except InvalidURL as error:
        raise ValueError(f"the URL is not valid: {error}") from None
    return url


def _headers(headers: dict[str, str]) -> dict[str, str]:
    check_header_names(headers, own="content-length|transfer-encoding")
    return headers


def _preset(name: str) -> str:
    if name not in NAMES:
        raise ValueError(f"unknown preset {name!r}; {suggest(name, NAMES)}")
    return name


def _place(place: str) -> str:
    lead = IN_HOME if place.startswith(IN_HOME) else ""
    return lead + inside_workspace(place.removeprefix(lead))


def _source(name: str, info: ValidationInfo) -> str:
    root = root_of(info)
    if PurePosixPath(name).is_absolute() or name.startswith("~"):
        raise ValueError(f"{name!r} must be a path in the repository, from the config's folder")
    if not root:
        return name
    try:
        (root / name).stat()
    except OSError as error:
        if error.errno != errno.ENOENT:
            raise ValueError(f"{name!r} cannot be used: {error.strerror}") from None
        if not info.data.get("build"):
            cause = f"there is no file or folder {name!r}; paths start at the config's folder"
            raise ValueError(cause) from None
    return name


def _path(path: str) -> str:
    if not path.startswith(("/", "*")):
        raise ValueError(f"{path!r} is no path; it must start with a slash")
    return path


Text = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float | bool)]
UrlPath = Annotated[str, AfterValidator(_path)]
Source = Annotated[str, AfterValidator(_source)]


class Server(Strict):
    command: Argv
    """It starts in the workspace, so name its code as {root}/FILE. In a sandbox with bubblewrap
    0.11 or later it can write beside that code, and what it writes is thrown away. Install its
    packages before passgate runs, also in the workflows. `init` copies your package's entry point
    here, so change both together."""
    set: dict[Variable, Text] = Field(default_factory=dict)
    """Variables for it, with literal values."""


class AgentType(StrEnum):
    BUILTIN = "builtin"
    COMMAND = "command"
    FUNCTION = "function"
    HTTP = "http"


OFFERED = ("skills", "plugins", "servers")
"""The keys that name what a repository offers to others."""
_OF_PROGRAMS = ("error_patterns", "reports_calls", "ignore_paths")
_KEYS = {
    AgentType.BUILTIN: ("system", "tools", "max_turns"),
    AgentType.COMMAND: ("command", "preset", "args", *OFFERED, *_OF_PROGRAMS),
    AgentType.FUNCTION: ("function", "start_timeout", *_OF_PROGRAMS),
    AgentType.HTTP: (
        *("url", "start", "ready", "body", "headers", "answer", "start_timeout"),
        *_OF_PROGRAMS,
    ),
}
"""The keys that not every type has."""
_NEEDED = {AgentType.COMMAND: "command", AgentType.FUNCTION: "function", AgentType.HTTP: "url"}


class AgentConfig(Strict):
    type: AgentType = AgentType.BUILTIN
    """`builtin` is passgate's own tool loop. It stops at the first reply that calls none of its
    tools, which is the answer, without any <think> part. In Anthropic's format it asks for up to
    20,000 tokens, unless `model.params` has `max_tokens`."""
    system: str | None = None
    """The builtin agent's system prompt."""
    tools: list[Annotated[str, AfterValidator(_tool)]] = Field(default=list(BUILTIN_TOOLS))
    """The builtin agent's tools. read_file(path) reads UTF-8 text of up to 256 KB. write_file(path,
    content) creates missing folders. edit_file(path, old, new) needs `old` to occur exactly once.
    Those three stay inside the workspace. shell(command) runs /bin/sh for up to 120 s and keeps
    30,000 characters, and what it starts in the background lives until the agent's last answer, or
    until a command times out or prints over 1 MB. file.py:name is your function, which its
    docstring and type hints describe to the model. An unknown tool, bad arguments, a non-zero exit
    or an exception come back to the model as a tool error. A Python tool that hangs, dies or cannot
    be loaded makes the trial an error."""
    max_turns: int = Field(default=20, ge=1)
    """The most replies that the builtin agent may take. A turn that the provider pauses counts
    too."""
    command: Argv | None = None
    """It starts in the workspace without a shell, reads the prompt on standard input and prints its
    answer. {root}, {workspace}, {prompt}, {session}, {worker}, {model}, {base_url} and {home} are
    filled in, and other braces are left alone. In a conversation it runs once for each turn, and
    the file named by PASSGATE_MESSAGES holds the conversation as JSON."""
    build: Argv | None = None
    """Run once in {root} before any trial, and once in each copy of another commit, for up to 30
    minutes. Build your agent here, or the base agent runs the change's build."""
    preset: (
        Annotated[str, AfterValidator(_preset), Field(json_schema_extra={"enum": [*NAMES]})] | None
    ) = None
    """An off-the-shelf coding agent, in place of `type` and `command`. It runs with all permission
    questions turned off. It is given the instructions, skills and settings that its program would
    find in the config's folder and above it, tracked instructions in other folders if it reads
    those, what they import with @, and the programs that settings such as .mcp.json start, with the
    modules and files that their source names. Name anything else that those need in `files`. A
    task's `history` is in its first prompt. In a conversation it resumes its own session, but aider
    and mini-swe-agent get the earlier turns in their prompt. The answer of those two is the model's
    last text. Claude Code's reminders are taken out of tool results before checks see them."""
    args: Annotated[list[Text], BeforeValidator(words, json_schema_input_type=list[Text] | str)] = (
        Field(default_factory=list)
    )
    """Further flags for the preset's program."""
    skills: list[Source] | None = None
    """For a preset to load: each is a skill's folder, or a folder of skills. With this key,
    `plugins` or `servers`, it is not given the repository's own instructions. All presets but aider
    and mini-swe-agent load skills. What git ignores stays out unless `build` is set, and so do a
    skill's `evals` and NAME-workspace folders. Installed packages are linked, and not copied."""
    plugins: list[Source] | None = None
    """For claude-code to load: each is the folder of a plugin, or of a marketplace, whose local
    plugins are all enabled."""
    servers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")], Server] | None = None
    """For claude-code, codex, gemini-cli or opencode to start: MCP servers, by their names. The
    agent waits up to a minute for one. One that fails to connect, here or in settings such as
    .mcp.json, makes the trial an error. A remote server needs `sandbox: {network: true}`."""
    files: dict[Annotated[str, AfterValidator(_place)], Source | None] = Field(default_factory=dict)
    """For a place in the workspace, or under ~/ in the home, the file or folder to lay there. null
    leaves out one that a preset would find. They are laid in after `prepare`, replace the fixture's
    files of the same name, and count as no change. The base agent gets the base commit's. The
    config, task files, fixtures and hidden tests are never laid in."""
    home: Literal["fresh", "shared"] | None = None
    """By default it is fresh, so the agent finds no credential, cache or note of yours there,
    though packages from `pip install --user` can still be imported. A command or a shell has one
    for each trial. A function or a service has one for each worker, and a worker that writes there
    is replaced. With `shared`, the agent has yours."""
    state: Literal["fresh", "shared"] = "fresh"
    """With `fresh`, a service is started anew for each trial, and a function or a Python tool
    starts as it was after its import. On Linux its worker forks, and reseeds `random`, NumPy and
    PyTorch, though the first two keep a seed that the import set. It takes a new process instead on
    other systems, after a trial that changed a file which the import wrote, and if the import
    leaves a thread, a child process, a NumPy generator, or an open socket or file other than a log.
    With `shared`, they run on from one trial to the next."""
    function: FunctionReference | None = None
    """file.py:name. It takes `prompt` or `messages`, and may take `session`, an id of the trial. It
    needs `messages` to be given a `history`. It may be async. It returns or yields its answer as
    text, or returns JSON data, a dataclass or a pydantic model. It runs in the trial's workspace.
    If its process dies or hangs, that trial fails and the process is replaced."""
    start: Argv | None = None
    """Starts the service in {root}, on {port}, which is also in PORT. To stop it, passgate sends
    SIGTERM to its process group, and SIGKILL three seconds later. Without this key, `url` is
    already running. passgate then cannot put it behind the gateway or run its base commit, so every
    drop counts as a regression, every refresh measures it in full, and a verdict holds only for its
    commit."""
    url: Annotated[str, AfterValidator(_service_address)] | None = None
    """Where each prompt is posted."""
    ready: UrlPath | None = None
    """A path that answers once the service is ready. By default, an open port is enough."""
    body: JsonValue = Field(default=cast(JsonValue, {"prompt": "{prompt}"}))
    """JSON in which {prompt}, {messages}, {session} and {workspace} are filled in as data. A
    conversation needs {messages}, or {prompt} and {session}."""
    headers: Annotated[dict[str, Text], AfterValidator(_headers)] = Field(default_factory=dict)
    """For the service. {session} is filled in, and {env.NAME} for a variable in `env`."""
    answer: str | None = None
    """A dotted path into the JSON reply, or into each event of a stream. By default, the whole
    reply is the answer."""
    start_timeout: float | None = Field(default=None, gt=0)
    """Seconds for a worker or service to start, off the trial's clock. Defaults to `run.timeout`,
    and at least 20."""
    env: list[str] = Field(default_factory=list)
    """Variables passed through to the agent and its tools. All others but the basics, such as PATH
    and LANG, are withheld. Behind the gateway, so is any that holds a provider's key. SHELL is
    /bin/bash unless you name it."""
    set: dict[Variable, Text] = Field(default_factory=dict)
    """Variables with literal values. {root} is the config file's folder. {worker} numbers the
    trials in flight from 0, as the variable PASSGATE_WORKER does, so that each can have its own
    database. Checks get the variables that hold {worker}. Shards number their trials alike, so each
    needs its own server."""
    error_patterns: list[Pattern] = Field(default_factory=list)
    """In the error output of a failed agent, these mean that it was not its fault. So does the exit
    code 75."""
    tool_error_patterns: list[Pattern] = Field(default_factory=list)
    """In a tool's result, these mean that the call failed. So do Anthropic's flag `is_error`, an
    object whose `error`, `is_error` or `isError` is set, and a text that reads like a framework's
    error, such as "Error:", "ValueError(", "An error occurred", "Traceback (" or "ENOENT:"."""
    ignore_paths: list[UrlPath] = Field(default_factory=list)
    """Globs of requests, such as traces, that the gateway only reports, and never forwards. Any
    other request that it cannot serve makes the trial an error, but for a GET, HEAD or OPTIONS
    probe of a model's provider."""
    reports_calls: bool = False
    """The agent writes every tool call to PASSGATE_EVIDENCE, so an empty file means none. Without
    the gateway and this key, checks on calls give no pass until the agent reports some call. This
    key is no part of the agent's fingerprint."""
    watch: list[str] | None = None
    """Globs of the files that define the agent, from the config file's folder. A folder covers all
    that is in it, and a glob that starts with ! excludes files. By default they are all tracked
    files but docs/, .github/, the root README and the tasks, or outside git the files that the
    config names. An agent without recordings then has docs/ watched too. A submodule counts with
    its commit and any edits."""

    @property
    def is_builtin(self) -> bool:
        """passgate makes its model calls itself, with no server between."""
        return self.type is AgentType.BUILTIN

    @property
    def is_started_here(self) -> bool:
        """Only such an agent can be pointed at the gateway, or run from another commit's copy."""
        return self.type is not AgentType.HTTP or self.start is not None

    @property
    def known(self) -> Preset | None:
        """The data of the preset that `preset` names."""
        return preset(self.preset) if self.preset else None

    @property
    def chooses_model(self) -> bool:
        """Whether it is a preset whose program can do without `model.name`."""
        return bool(self.known and self.known.chooses_model)

    @property
    def argv(self) -> list[str]:
        known = self.known
        return [*known.command, *self.args, *known.last] if known else self.command or []

    @property
    def all_words(self) -> list[str]:
        """All in which it can name a file of the project."""
        servers = (self.servers or {}).values()
        of_servers = [word for own in servers for word in (*own.command, *own.set.values())]
        return [*self.argv, *self.set.values(), *of_servers]

    @property
    def reads(self) -> list[str]:
        """The preset's, unless it stands for a user of what the repository offers."""
        is_user = any(getattr(self, key) is not None for key in OFFERED)
        return self.known.reads if self.known and not is_user else []

    @property
    def starts_before_trials(self) -> bool:
        """So it can be in no trial's sandbox."""
        return self.type in (AgentType.FUNCTION, AgentType.HTTP)

    @property
    def runs_any_command(self) -> bool:
        """Whichever its model asks for."""
        return bool(self.preset) or (self.is_builtin and "shell" in self.tools)

    def numbered(self, worker: int) -> dict[str, str]:
        """Those of `set` that hold {worker}."""
        own = {name: value for name, value in self.set.items() if "{worker}" in value}
        return {name: value.replace("{worker}", str(worker)) for name, value in own.items()}

    @property
    def python_tools(self) -> list[str]:
        return [tool for tool in self.tools if ":" in tool]

    @property
    def python_files(self) -> list[str]:
        """Those of its function and its tools."""
        functions = [*self.python_tools, *filter(None, [self.function])]
        return [Function.parse(each).file for each in functions]

    @property
    def keeps_its_home(self) -> bool:
        """It has the user's, or one that `set` names."""
        return self.home == "shared" or (self.home is None and "HOME" in self.set)

    @property
    def has_home_for_each_trial(self) -> bool:
        """Otherwise it shares the user's, or has one for each of its workers."""
        starts_programs = self.type is AgentType.COMMAND or self.runs_any_command
        return self.needs_own_home or (starts_programs and not self.keeps_its_home)

    @property
    def needs_own_home(self) -> bool:
        return bool(self.preset) or any(place.startswith(IN_HOME) for place in self.files)

    @model_validator(mode="before")
    @classmethod
    def _preset_is_a_command(cls, data: Any) -> Any:
        is_preset = isinstance(data, dict) and data.get("preset")
        return {"type": AgentType.COMMAND} | data if is_preset else data

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.preset and self.command:
            raise mistake_at("command", "a preset has its own command; `args` adds flags to it")
        if self.args and not self.preset:
            raise mistake_at("args", "`args` is for a preset; write them into `command`")
        for key, field in zip(OFFERED, ("skills", "plugin", "servers"), strict=True):
            if getattr(self, key) and not getattr(self.known, field, None):
                able = ", ".join(name for name in NAMES if getattr(preset(name), field))
                raise mistake_at(key, f"`{key}` needs one of these presets: {able}")
        if self.needs_own_home and self.home == "shared":
            raise mistake_at("home", "a preset or a file under ~/ would write into a shared home")
        if self.starts_before_trials and self.needs_own_home:
            cause = f"an agent with type: {self.type} starts before its trials, with an empty home"
            raise mistake_at("files", cause)
        return self

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for key in sorted(self.model_fields_set):
            types = [each for each, keys in _KEYS.items() if key in keys]
            if types and self.type not in types:
                raise mistake_at(key, f"{key!r} is only for an agent with type: {', '.join(types)}")
        if (needed := _NEEDED.get(self.type)) and not (getattr(self, needed) or self.preset):
            raise ValueError(f"an agent with type: {self.type} needs a {needed}")
        names = [tool_name(tool) for tool in self.tools]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise mistake_at("tools", f"two tools are named {repeated!r}")
        return self

    @model_validator(mode="after")
    def _reaches_its_service(self) -> Self:
        if self.url and ("{port}" in self.url) != bool(self.start):
            cause = "each trial in flight gets its own service, so `url` needs {port}"
            raise mistake_at("url", cause if self.start else "{port} needs a `start` command")
        if not re.search(r"\{(prompt|messages)\}", str(self.body)):
            cause = 'the body must hold "{prompt}" or "{messages}", in quotes'
            raise mistake_at("body", cause)
        if self.reports_calls and not self.is_started_here:
            raise mistake_at("reports_calls", "only a service with `start` can report its calls")
        for name in IN_HEADER.findall(" ".join(self.headers.values())):
            if name not in self.env:
                raise mistake_at("headers", f"{name} must also be named in agent.env")
        return self
