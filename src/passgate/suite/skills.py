"""Find skills and plugins in a repository, and say where a trial has them."""

import json
import re
from collections.abc import Callable, Iterable
from itertools import chain, count, filterfalse
from pathlib import Path
from typing import Any, NamedTuple

from passgate.host.links import children, plain
from passgate.suite.agent_config import IN_HOME, AgentConfig
from passgate.suite.mentions import text_of

SKILL = "SKILL.md"
PLUGIN, MARKETPLACE = ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json"
_FRONT = re.compile(r"\A\W*?---[ \t]*\n(.*?\n)---", re.DOTALL)


class Skill(NamedTuple):
    name: str
    """Of its folder in a trial."""
    own_name: str
    """In its front matter. Empty if that is missing."""
    description: str
    is_for_model: bool
    """Otherwise only a user can call it."""

    @classmethod
    def at(cls, folder: Path, root: Path) -> "Skill":
        """A folder that holds the config's has another name in each clone, so that is not used."""
        found = _FRONT.match(text_of(folder / SKILL))
        front = found[1] if found else ""
        own = _value(front, "name")
        as_folder = re.sub(r"[^\w-]+", "-", own).strip("-")[:64] or "skill"
        name = as_folder if root.is_relative_to(folder) else folder.name
        is_for_model = _value(front, "disable-model-invocation") != "true"
        return cls(name, own, _value(front, "description"), is_for_model)


def _value(front: str, key: str) -> str:
    """Agents take front matter that is no valid YAML, such as a description with a colon."""
    found = re.search(rf"^{key}:[ \t]*(?:[>|][-+]?[ \t]*$)?(.*?)(?=^\S|\Z)", front, re.M | re.S)
    return " ".join(found[1].split()).strip("\"'") if found else ""


def tested_skill(file: Path) -> Path | None:
    """The folder of the skill that a file of tests lies in, or beside."""
    for folder in file.resolve().parents[:3]:
        if (folder / SKILL).is_file():
            return folder
    return None


def plugin_places(agent: AgentConfig, root: Path) -> dict[str, Path]:
    """The folders that `plugins` names, by their places in a trial's home.

    A plugin with no manifest is called as its folder is.
    """
    return _apart(
        (f"plugins/{plain(Path(name)).name.strip('.') or 'plugin'}", plain(root / name))
        for name in agent.plugins or ()
    )


def offered_places(agent: AgentConfig, root: Path, skip: Callable[[Path], bool]) -> dict[str, Path]:
    """What `skills` and `plugins` name, by its place in a trial."""
    skills = _apart(
        (f"{agent.known and agent.known.skills}/{Skill.at(path, root).name}", path)
        for name in agent.skills or ()
        for path in _flat(plain(root / name), skip)
    )
    return skills | {IN_HOME + place: path for place, path in plugin_places(agent, root).items()}


def _apart(wanted: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    """A place that is taken gets a number."""
    found: dict[str, Path] = {}
    for place, path in dict.fromkeys(wanted):
        numbered = chain([place], (f"{place}-{number}" for number in count(2)))
        found[next(each for each in numbered if each not in found)] = path
    return found


def _flat(folder: Path, skip: Callable[[Path], bool]) -> list[Path]:
    """Its skills, also those sorted into categories, and what else lies directly in it."""
    if (folder / SKILL).is_file():
        return [folder]
    found = []
    for path in filterfalse(skip, children(folder)):
        inner = [each for each in children(path) if (each / SKILL).is_file() and not skip(each)]
        found += inner if inner and not (path / SKILL).is_file() else [path]
    return found


def manifest(file: Path) -> dict[str, Any]:
    """Empty if it is missing or corrupt. The agent then loads nothing, and that is measured."""
    try:
        data = json.loads(text_of(file))
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def local_plugins(marketplace: dict[str, Any]) -> list[dict[str, Any]]:
    """Its entries, but for those that would be downloaded."""
    entries = marketplace.get("plugins")
    listed = entries if isinstance(entries, list) else []
    return [e for e in listed if isinstance(e, dict) and isinstance(e.get("source"), str)]


def plugin_skills(folder: Path) -> list[Path]:
    """The folders of those that a plugin or a marketplace offers."""
    entries = local_plugins(manifest(folder / MARKETPLACE))
    found = []
    for entry in [{"source": "."}] if is_plugin(folder) else entries:
        base = plain(folder / entry["source"])
        more = [_paths(each.get("skills")) for each in (entry, manifest(base / PLUGIN))]
        for path in (plain(base / name) for name in more[0] or ["skills", *more[1], "."]):
            is_skill = (path / SKILL).is_file()
            found += [path] if is_skill else [] if path == base else children(path)
    return [each for each in dict.fromkeys(found) if (each / SKILL).is_file()]


def is_plugin(folder: Path) -> bool:
    """Otherwise its users install it through the marketplace there, even if that is corrupt."""
    data = manifest(folder / MARKETPLACE)
    is_elsewhere = bool(data.get("plugins")) and not local_plugins(data)
    return not (folder / MARKETPLACE).exists() or is_elsewhere


def _paths(value: Any) -> list[str]:
    return [
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    ]
