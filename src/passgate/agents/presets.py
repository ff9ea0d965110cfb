"""Set a preset's program up for one trial: its settings, plugins and servers."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from passgate.agents.contract import Assignment
from passgate.agents.program import filled
from passgate.errors import RunnerError
from passgate.suite.presets import Addition, Preset
from passgate.suite.skills import MARKETPLACE, is_plugin, local_plugins, manifest, plugin_places
from passgate.suite.suite import Project

_VALID_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
"""Of a marketplace. With another, nobody can add it."""


def set_up(
    project: Project, known: Preset, assignment: Assignment, values: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Write its settings, and give its command and its variables. Raises RunnerError."""
    agent, home = project.config.agent, assignment.home
    assert home
    words = list(known.command)
    if "model" not in values:
        at = words.index("{model}")
        del words[at - 1 : at + 1]
    words = [filled(word, values) for word in words]
    _write(home, known.settings, values)
    for addition, data in (*_plugins(project, known, home, values), *_servers(project, values)):
        _write(home, addition.settings, data)
        # A word is a whole value, or it holds values as JSON.
        as_json = {key: json.dumps(each, ensure_ascii=False) for key, each in data.items()}
        as_json |= {key: data[key] for key in ("name", "path") if key in data}
        words += (filled(word, as_json) for word in addition.args)
    flags, variables = (known.servers.flags, known.servers.set) if known.servers else ([], {})
    rest = [*flags, *agent.args, *(known.resume if assignment.turn > 1 else ()), *known.last]
    env = {name: filled(value, values) for name, value in (known.set | variables).items()}
    return [*words, *(filled(word, values) for word in rest)], env


def _plugins(
    project: Project, known: Preset, home: Path, values: Mapping[str, str]
) -> Iterator[tuple[Addition, dict[str, Any]]]:
    for number, place in enumerate(plugin_places(project.config.agent, project.root)):
        assert known.plugin and known.marketplace
        folder, path = home / place, f"{values['home']}/{place}"
        if is_plugin(folder):
            yield known.plugin, {"path": path}
        elif _VALID_NAME.fullmatch(str((data := manifest(folder / MARKETPLACE)).get("name", ""))):
            # The program refuses the name of an official marketplace to a local folder.
            name = f"local-{number}"
            _write(folder, {MARKETPLACE: {"name": name}}, {})
            for each in local_plugins(data):
                yield known.marketplace, {"name": name, "path": path, "plugin": each.get("name")}


def _servers(
    project: Project, values: Mapping[str, str]
) -> Iterator[tuple[Addition, dict[str, Any]]]:
    agent = project.config.agent
    for name, server in (agent.servers or {}).items():
        assert agent.known and agent.known.servers
        variables = [f"{key}={value}" for key, value in server.set.items()]
        words = [*(["env", *variables] if variables else []), *project.argv(server.command)]
        program, *args = command = [filled(word, values) for word in words]
        data = {"name": name, "program": program, "args": args, "command": command}
        yield agent.known.servers, data | {"variables": [*agent.env, *agent.set]}


def _write(folder: Path, files: Mapping[str, Any], data: Mapping[str, Any]) -> None:
    for name, settings in files.items():
        path = folder / name
        try:
            theirs = json.loads(path.read_bytes()) if path.exists() else {}
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(_merged(theirs, _with_data(settings, data))))
        except (OSError, ValueError) as error:
            raise RunnerError(f"cannot add the preset's settings to {name}: {error}") from error


def _with_data(settings: Any, data: Mapping[str, Any]) -> Any:
    if isinstance(settings, dict):
        return {_with_data(key, data): _with_data(each, data) for key, each in settings.items()}
    if isinstance(settings, list):
        return [_with_data(each, data) for each in settings]
    if not isinstance(settings, str):
        return settings
    whole = {f"{{{key}}}": each for key, each in data.items()}
    return whole.get(settings, filled(settings, {key: str(each) for key, each in data.items()}))


def _merged(theirs: Any, ours: Any) -> Any:
    """Ours lead to the gateway, so they win."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
    return ours
