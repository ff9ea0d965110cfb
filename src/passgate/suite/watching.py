"""Which files define the agent."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from passgate.host.files import digest, walk
from passgate.host.git import Git
from passgate.suite.strict import Function
from passgate.suite.suite import Suite

_SUBMODULE_MODE = "160000"
_OF_ONE_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""git sets these for a hook, and they would lead out of a submodule."""


def watched_files(suite: Suite) -> dict[str, str]:
    """Their digests by name, relative to the config file's folder. The config is not among them.

    A submodule counts as one file.
    """
    top = suite.project.git.top()
    pins = {}
    if top is not None:
        paths = []
        listed = suite.project.git.run("ls-files", "-z", "--stage", "--full-name", ":/")
        for entry in filter(None, listed.split("\0")):
            fields, _, name = entry.partition("\t")
            mode, target, _ = fields.split()
            paths.append(top / name)
            if mode == _SUBMODULE_MODE:
                pins[top / name] = target
    elif suite.config.agent.watch is not None:
        paths = [path for _, path in walk(suite.root)]
    else:
        paths = []
    watched = watch_filter(suite, top or suite.root)
    config = suite.project.path.resolve()
    return {
        os.path.relpath(path, suite.root): (
            _submodule_digest(path, pins[path], suite.project.environ)
            if path in pins
            else digest(path)
        )
        for path in [*filter(watched, paths), *_named_files(suite)]
        if path != config
    }


def watch_filter(suite: Suite, top: Path) -> Callable[[Path], bool]:
    """A test for absolute paths in the checkout at `top`, whether they still exist or not."""
    patterns = suite.config.agent.watch
    always = {suite.project.path.resolve(), *_named_files(suite)}
    if patterns is not None:
        whole = _matcher(suite.root, [each + tail for each in patterns for tail in ("", "/**")])
        on_the_way = _matcher(suite.root, [part for each in patterns for part in _leading(each)])
        # The only folders that git lists are submodules, and a pattern may lead into one.
        return lambda path: (
            path in always
            or whole(str(path))
            or (on_the_way(str(path)) and path.is_dir() and not path.is_symlink())
        )

    def by_default(path: Path) -> bool:
        is_readme = path.parent == top and path.name.upper().startswith("README")
        is_aside = path.relative_to(top).parts[0] in {"docs", ".github"}
        return path in always or not (is_readme or is_aside or path in suite.task_files)

    return by_default


def _matcher(root: Path, patterns: list[str]) -> Callable[[str], bool]:
    from wcmatch import glob

    anchored = [
        ("!" if pattern.startswith("!") else "")
        + os.path.normpath(f"{glob.escape(str(root))}/{pattern.removeprefix('!')}")
        for pattern in patterns
    ]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.NEGATE
    return glob.compile(anchored, flags=flags, limit=0).match


def _leading(pattern: str) -> list[str]:
    """Patterns for the folders above what `pattern` matches, or for all that it excludes."""
    if pattern.startswith("!"):
        return [pattern, f"{pattern}/**"]
    return [str(folder) for folder in PurePosixPath(os.path.normpath(pattern)).parents]


def _submodule_digest(folder: Path, pin: str, environ: Mapping[str, str]) -> str:
    """The same whether it is checked out or not, as long as the checkout is what is pinned."""
    edits = b""
    if (folder / ".git").exists():
        git = Git(folder, {name: environ[name] for name in environ.keys() - _OF_ONE_CHECKOUT})
        options = ("--patch", "--full-index", "--submodule=diff", "--ignore-submodules=untracked")
        head = git.run("rev-parse", "HEAD")
        edits = (b"" if head == pin else head.encode()) + git.raw("diff-index", *options, "HEAD")
    return f"submodule:{pin}:{hashlib.sha256(edits).hexdigest()}"


def _named_files(suite: Suite) -> Iterator[Path]:
    agent = suite.config.agent
    functions = [*(tool for tool in agent.tools if ":" in tool), *filter(None, [agent.function])]
    names = [Function.parse(each).file for each in functions]
    names += [word.partition("{root}/")[2] for word in agent.command or [] if "{root}/" in word]
    names += [word.removeprefix("{root}/") for word in agent.start or [] if Path(word).suffix]
    if agent.build and names:
        # What a build writes is there in one checkout, and not yet in the next.
        names = (suite.project.git.ask("ls-files", "-z", "--", *names) or "").split("\0")
    for name in names:
        path = Path(os.path.normpath(suite.root / name))
        if os.path.isfile(path):  # noqa: PTH113 (a word may be too long for a name)
            yield path
