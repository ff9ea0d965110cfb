"""Get an old commit, and make a repository of its files alone."""

import os
from contextlib import suppress
from pathlib import Path

from passgate.errors import GitError
from passgate.host.git import QUIET_FETCH, Git

_WHOLE_IDS = (40, 64)
_NAME, _EMAIL, _DATE = "Developer", "developer@localhost", "2020-01-01T12:00:00Z"
_SETTINGS = f"""\
[core]
\trepositoryformatversion = 0
\tlogAllRefUpdates = true
[user]
\tname = {_NAME}
\temail = {_EMAIL}
"""


def find_commit(git: Git, written: str, remote: str | None) -> str | None:
    """The whole id. If the clone lacks the commit, it is fetched from `remote`."""
    if (found := _known(git, written)) or remote not in (git.ask("remote") or "").split():
        return found
    assert remote
    is_shallow = git.run("rev-parse", "--is-shallow-repository") == "true"
    if len(written) in _WHOLE_IDS:
        with suppress(GitError):
            git.run(*QUIET_FETCH, *["--depth=1"] * is_shallow, remote, written)
            return _known(git, written)
    # A server knows no abbreviation, so that takes the whole history. No ref of the clone moves.
    tips = set(git.run("ls-remote", "--heads", "--tags", "--refs", remote).split()[::2])
    options = ["--unshallow"] * is_shallow
    git.run(*QUIET_FETCH, *options, "--stdin", remote, stdin="\n".join(tips).encode())
    return _known(git, written)


def _known(git: Git, written: str) -> str | None:
    """A branch or a tag can have a name that looks like an id."""
    ids = (git.ask("rev-parse", f"--disambiguate={written}") or "").split()
    commits = [each for each in ids if git.commit(each) == each]
    return commits[0] if len(commits) == 1 else None


def export(git: Git, commit: str, folder: Path) -> None:
    """`git` is at the top of its checkout. Unlike `git archive`, it leaves no file out."""
    folder.mkdir()
    scratch = git.with_variables(GIT_INDEX_FILE=str(folder.with_suffix(".index")))
    scratch.run("read-tree", commit)
    scratch.run("checkout-index", "--all", f"--prefix={folder}/")


def make_repository(folder: Path, search_path: str, excluded: list[str]) -> None:
    """With one commit of all that the folder holds. Its id depends on those files alone."""
    fixed = {f"GIT_{who}_DATE": _DATE for who in ("AUTHOR", "COMMITTER")}
    plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git, inside = Git(folder, {"PATH": search_path} | fixed | plain), folder / ".git"
    git.run("init", "--quiet", "--template=", "--initial-branch=main")
    (inside / "config").write_text(_SETTINGS)
    git.run("add", "--all", "--force")
    git.run(
        "-c",
        "maintenance.auto=false",
        "commit",
        "--quiet",
        "--allow-empty",
        "--message=Initial commit",
    )
    # One pack is quick to copy. An index that is read anew holds no inode and no time.
    git.run("repack", "-a", "-d", "-n", "--quiet", "--window=0")
    (inside / "index").unlink(missing_ok=True)
    git.run("read-tree", "HEAD")
    (inside / "info").mkdir(exist_ok=True)
    (inside / "info/exclude").write_text("".join(f"/{name}\n" for name in excluded))
