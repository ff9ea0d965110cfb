"""What a repository offers to the users of a coding agent: plugins, skills or MCP servers."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from passgate.host.links import plain, real
from passgate.suite.mentions import PROGRAMS, text_of
from passgate.suite.presets import Preset
from passgate.suite.skills import MARKETPLACE, PLUGIN, SKILL, local_plugins, manifest

_SERVES = re.compile(
    r"\b(FastMCP|MCPServer|McpServer)\(|mcp\.server\b|@modelcontextprotocol/(sdk/)?server|tools/list"
)
_NO_PRODUCT = re.compile(
    r"\.(?!curated|experimental).*|_*(tests?|examples?|fixtures?|templates?|evals|docs)_*"
)


def offered(known: Preset, root: Path, top: Path, files: Sequence[Path]) -> dict[str, Any]:
    """As keys of `agent` in a config in `root`. `files` are those of the repository."""
    for folder in (each for each in (root, *root.parents) if each.is_relative_to(top)):
        below = [each for each in files if folder in each.parents and _is_shipped(each, folder)]
        if found := _in(folder, known, root, below):
            return found
    return {}


def _is_shipped(file: Path, folder: Path) -> bool:
    names = file.relative_to(folder).parts[:-1]
    return not any(_NO_PRODUCT.fullmatch(each) for each in names if each != ".claude-plugin")


def _in(folder: Path, known: Preset, root: Path, files: Sequence[Path]) -> dict[str, Any]:
    def named(paths: Sequence[Path]) -> list[str]:
        return [os.path.relpath(each, root) for each in dict.fromkeys(paths)]

    listed = [plain(folder / e["source"]) for e in local_plugins(manifest(folder / MARKETPLACE))]
    own = [each.parent.parent for each in files if each.match(PLUGIN)]
    if known.plugin and (listed or own):
        return {"plugins": named([folder] if listed else own)}
    if known.skills and (folder / SKILL).is_file():
        return {"skills": named([folder])}
    places = {folder, *(each / "skills" for each in (folder, *listed, *own))}
    holders = [each.parent.parent for each in files if each.name == SKILL]
    # Skills may be sorted into folders. Those that the program finds itself are its contributors'.
    holders = [e.parent if e.parent in places - {folder} else e for e in holders]
    holders = [each for each in holders if each in places]
    holders = [e for e in holders if known.skills and real(e) != real(folder / known.skills)]
    if holders:
        return {"skills": named(holders)}
    starts_one = ".mcp.json" in known.reads and '"command"' in text_of(folder / ".mcp.json")
    if not known.servers or starts_one or not (found := list(_servers(folder, root, files))):
        return {}
    builds = [each for _, _, each in found if each]
    build = shlex.split(builds[0]) if len(builds) == 1 else ["sh", "-c", " && ".join(builds)]
    return {"servers": {name: each for name, each, _ in found}} | (
        {"build": build} if builds else {}
    )


def _servers(
    folder: Path, root: Path, files: Sequence[Path]
) -> Iterator[tuple[str, dict[str, Any], str | None]]:
    """Each with its name, and the command that builds it."""

    def rooted(path: Path) -> str:
        return str(Path("{root}", os.path.relpath(path, root)))

    sources = [e for e in files if e.suffix in PROGRAMS and _SERVES.search(text_of(e))]
    manifests = [each for each in files if each.name in ("package.json", "pyproject.toml")]
    packaged: set[Path] = set()
    for file in sorted(manifests, key=lambda each: (-len(each.parts), each)):
        package, build = file.parent, None
        own = {each for each in sources if package in each.parents} - packaged
        if not (own and (entry := _entry_point(file))):
            continue
        name, start = entry
        if file.name == "package.json":
            server: dict[str, Any] = {"command": ["node", rooted(package / start)]}
            if plain(package / start) not in files:
                build = f"npm run build --prefix {shlex.quote(os.path.relpath(package, root))}"
        else:
            module, _, function = start.partition(":")
            code = f"import {module}; {module}.{function}()"
            source = package / "src" if (package / "src").is_dir() else package
            server = {"command": ["python", "-c", code], "set": {"PYTHONPATH": rooted(source)}}
        packaged |= own
        yield _short(name), server, build
    for file in sources if not packaged else ():
        if file.parent == folder and file.suffix in (".py", ".js", ".mjs"):
            program = "python" if file.suffix == ".py" else "node"
            yield _short(file.stem), {"command": [program, rooted(file)]}, None


def _entry_point(file: Path) -> tuple[str, str] | None:
    """The name of the package's first program, and its file or function."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, StopIteration):
        if file.suffix == ".toml":
            programs = tomllib.loads(text_of(file))["project"]["scripts"]
        else:
            data = manifest(file)
            programs = data.get("bin") or data["main"]
            programs = {data["name"]: programs} if isinstance(programs, str) else programs
        name, start = next(iter(programs.items()))
        return str(name), str(start)
    return None


def _short(name: str) -> str:
    """Some programs part a server's name from a tool's by an underscore."""
    words = re.findall(r"[A-Za-z0-9]+", name.rpartition("/")[2])
    return "-".join(e for e in words if e.lower() not in ("mcp", "server"))[:40] or "server"
