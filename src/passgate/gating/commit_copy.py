"""A temporary copy of another commit, which shares the checkout's packages but not its code."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from passgate.errors import InputError, UsageError
from passgate.host.files import LITTER, MEGABYTE, walk
from passgate.host.git import Git
from passgate.host.installations import installation_of, is_installation
from passgate.host.json_text import map_text
from passgate.suite.loading import load_project
from passgate.suite.suite import Origin, Project, listed_files

COPIED_LIMIT = 256 * MEGABYTE
"""Of ignored files. The largest ones past it are linked."""
_NOT_SHARED = {*LITTER, ".passgate"}
_PACKAGE_MARKS = ("pyproject.toml", "setup.py", "setup.cfg")


@contextmanager
def copy_of(project: Project, commit: str) -> Iterator[Project]:
    """The project as that commit describes it, with its paths leading into the copy.

    Raises UsageError if the commit has no valid config in the place of the project's.
    """
    checkout = project.git.top()
    assert checkout
    with tempfile.TemporaryDirectory(prefix="passgate-base-", ignore_cleanup_errors=True) as folder:
        top = Path(folder).resolve() / checkout.name
        tracked = _export(Git(checkout, project.environ), commit, top)
        config = top / project.root.relative_to(checkout) / project.path.name
        if not config.is_file():
            raise UsageError(f"{commit[:12]} has no {project.path.name}")
        try:
            found = load_project(config, project.environ)
        except InputError as error:
            raise UsageError(f"its config is not valid now: {error.cause}") from error
        found = replace(found, origin=Origin(project, top, tracked))
        yield _Move(checkout, top).project(found, changed_files(project, commit))


def share_ignored(copy: Project) -> None:
    """Give a built copy what git ignores in the checkout, such as `.env` or a dataset.

    It gets copies, as its agent may write to them. They keep their times, so what the agent
    derives from its own files is older than those.
    """
    assert copy.origin
    checkout = copy.origin.project.top
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    sizes: dict[Path, int] = {}
    for name in Git(checkout, copy.environ).run("ls-files", "-z", *options).split("\0"):
        path, place = checkout / name, copy.top / name
        if place.name not in _NOT_SHARED and place.parent.is_dir() and not os.path.lexists(place):
            # What cannot be read here, the change's agent cannot read either.
            with suppress(OSError):
                files = dict(walk(path)).values() if name.endswith("/") else [path]
                sizes |= {each: each.lstat().st_size for each in files}
    room = COPIED_LIMIT
    for path in sorted(sizes, key=sizes.__getitem__):
        place = copy.top / path.relative_to(checkout)
        room -= sizes[path]
        with suppress(OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            if room < 0 or path.is_symlink():
                place.symlink_to(path)
            else:
                shutil.copy2(path, place)


def changed_files(project: Project, commit: str) -> list[str]:
    """The tracked files that differ from `commit`, named from the top of the checkout."""
    options = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules=untracked")
    return list(filter(None, project.git.run("diff", *options, "-z", commit, "--").split("\0")))


@dataclass(frozen=True)
class _Move:
    """Keeps a command, a variable or an installed package from leading to the checkout's code."""

    checkout: Path
    top: Path

    def project(self, project: Project, changed: Sequence[str]) -> Project:
        agent = project.config.agent
        paths = agent.model_dump(include={"command", "args", "function", "start", "build", "set"})
        agent = agent.model_copy(update=map_text(paths, self._text))
        environ = dict(project.environ)
        for name in environ.keys() & {"PATH", "PYTHONPATH", *agent.env}:
            environ[name] = self._text(environ[name])
        imports = [*self._import_paths(project, changed), environ.get("PYTHONPATH")]
        environ["PYTHONPATH"] = os.pathsep.join(filter(None, imports))
        if own := agent.set.get("PYTHONPATH"):
            both = os.pathsep.join([own, environ["PYTHONPATH"]])
            agent = agent.model_copy(update={"set": agent.set | {"PYTHONPATH": both}})
        config = project.config.model_copy(update={"agent": agent})
        return replace(project, config=config, environ=environ)

    def _text(self, text: str) -> str:
        return re.sub(rf"{re.escape(str(self.checkout))}(?=[/:]|$)", lambda _: str(self.top), text)

    def _import_paths(self, project: Project, changed: Sequence[str]) -> list[str]:
        above = sorted({self.top / folder for name in changed for folder in Path(name).parents})
        packages = [each for each in above if any((each / n).is_file() for n in _PACKAGE_MARKS)]
        folders = dict.fromkeys([project.root, self.top, *packages])
        return [str(path) for folder in folders for path in (folder / "src", folder)]


def _export(git: Git, commit: str, top: Path) -> dict[Path, str | None]:
    top.mkdir(exist_ok=True)
    index = top.with_name(f"{top.name}.passgate-index")
    scratch = git.with_variables(GIT_INDEX_FILE=str(index))
    scratch.run("read-tree", commit)
    scratch.run("checkout-index", "--all", f"--prefix={top}/")
    for name in git.run("ls-files", "-z", "--others", "--directory").split("\0"):
        link = top / name
        if is_installation(git.folder / name) and link.parent.is_dir() and not link.exists():
            _share(git.folder / name, git.folder, top)
    tracked = listed_files(scratch, top)
    index.unlink()
    for path, pin in tracked.items():
        submodule = git.inside(git.folder / path.relative_to(top))
        if pin and (submodule.folder / ".git").exists() and submodule.commit(pin):
            _export(submodule, pin, path)
    return tracked


def _share(path: Path, checkout: Path, top: Path) -> None:
    """A monorepo's own packages are links in node_modules, and must lead to the copy's code."""
    link, target = top / path.relative_to(checkout), path.resolve()
    inside = target.relative_to(checkout) if target.is_relative_to(checkout) else None
    holds_packages = path.name in ("node_modules", ".bin") or path.name.startswith("@")
    if holds_packages and path.is_dir():
        link.mkdir()
        for child in path.iterdir():
            _share(child, checkout, top)
    elif inside and not installation_of(target, checkout):
        link.symlink_to(top / inside)
    else:
        link.symlink_to(path)
