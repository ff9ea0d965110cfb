"""Run git."""

import os
import signal
import subprocess
import threading
import time
from asyncio import CancelledError
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from passgate.errors import GitError

TIMEOUT_SECONDS = 600
QUIET_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
_OUTSIDE = "not a git repository (or any"
_OF_ONE_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""git sets these for a hook."""
_TIDYING_SECONDS = 0.2

_running: set[subprocess.Popen[bytes]] = set()
_interrupted = False
"""No Event, whose lock a signal's handler could find taken."""


def interrupt() -> None:
    """Make the calls that are running, or else the next one, raise CancelledError.

    It is for a signal's handler, as git blocks the event loop that would cancel its caller.
    """
    global _interrupted
    _interrupted = True
    for process in list(_running):
        _running.discard(process)
        _end(process)


def resume() -> None:
    """Take back `interrupt` once the cancellation is under way, as tidying up may need git."""
    global _interrupted
    _interrupted = False


@dataclass(frozen=True)
class Git:
    """git, run in one folder with one environment."""

    folder: Path
    environ: Mapping[str, str]

    def with_variables(self, **variables: str) -> Self:
        return replace(self, environ={**self.environ, **variables})

    def inside(self, folder: Path) -> Self:
        """For another repository, such as a submodule."""
        kept = {name: self.environ[name] for name in self.environ.keys() - _OF_ONE_CHECKOUT}
        return replace(self, folder=folder, environ=kept)

    def raw(self, *arguments: str, stdin: bytes = b"", none_found: int = 0) -> bytes:
        """`none_found` is the exit code with which the command says so."""
        try:
            env = {**self.environ, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
            done = _run(["git", *arguments], self.folder, env, stdin)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"cannot run git {arguments[0]}: {error}") from error
        if done.returncode not in (0, none_found):
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise GitError(f"git {arguments[0]} failed: {said}")
        return done.stdout

    def run(self, *arguments: str, stdin: bytes = b"", none_found: int = 0) -> str:
        output = self.raw(*arguments, stdin=stdin, none_found=none_found)
        return output.decode(errors="surrogateescape").rstrip("\n")

    def ask(self, *arguments: str) -> str | None:
        """The output, or None for a question that git answers by failing, as all do outside git.

        Raises GitError if git will not work in this checkout at all, which is no answer.
        """
        try:
            return self.run(*arguments)
        except GitError:
            self._require_working()
            return None

    def commit(self, revision: str = "HEAD") -> str | None:
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def branch(self) -> str | None:
        """The one that is checked out."""
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def default_branch(self, remote: str) -> str | None:
        """The remote's, as far as this clone knows it, or else one with a usual name."""
        theirs = f"refs/remotes/{remote}/"
        if head := self.ask("symbolic-ref", "--quiet", f"{theirs}HEAD"):
            return head.removeprefix(theirs)
        usual = (
            name
            for name in ("main", "master")
            if self.commit(f"refs/heads/{name}") or self.commit(theirs + name)
        )
        return next(usual, None)

    def top(self) -> Path | None:
        """The root of the checkout; None outside git."""
        top = self.ask("rev-parse", "--show-toplevel")
        return Path(top) if top else None

    def _require_working(self) -> None:
        folder = self.folder.resolve()
        if not (
            folder.is_dir() and any((up / ".git").exists() for up in (folder, *folder.parents))
        ):
            return
        try:
            self.run("rev-parse", "--git-dir")
        except GitError as error:
            if _OUTSIDE not in str(error):
                raise GitError(f"git does not work in {folder}: {error}") from error


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """On a busy machine, git can be well under way before anything knows its id."""
    is_main = threading.current_thread() is threading.main_thread()
    stops = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    held = [each for each in stops if signal.getsignal(each) is signal.default_int_handler]
    received: list[int] = []
    for each in held:
        signal.signal(each, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for each in held:
            signal.signal(each, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt


def _run(
    argv: list[str], cwd: Path, env: Mapping[str, str], stdin: bytes
) -> subprocess.CompletedProcess[bytes]:
    with ExitStack() as stack:
        with _interrupts_held():
            pipe = subprocess.PIPE
            process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
            stack.callback(_end, stack.enter_context(process))
            stack.callback(_running.discard, process)
            _running.add(process)
        if not _interrupted:
            output = process.communicate(stdin, TIMEOUT_SECONDS)
            if process in _running:
                return subprocess.CompletedProcess(argv, process.returncode, *output)
        resume()
        raise CancelledError


def _end(process: subprocess.Popen[bytes]) -> None:
    """With its helpers and hooks. In a group of its own, ssh could not ask for a passphrase."""
    if process.returncode is None:
        family = _family(process.pid)
        _send(signal.SIGTERM, family)
        # git removes its lock files meanwhile.
        time.sleep(_TIDYING_SECONDS)
        _send(signal.SIGKILL, family)


def _family(pid: int) -> list[int]:
    """It and its descendants, where the system lists them."""
    children: list[str] = []
    with suppress(OSError):
        for listed in Path(f"/proc/{pid}/task").glob("*/children"):
            children += listed.read_text().split()
    return [pid, *(each for child in children for each in _family(int(child)))]


def _send(number: int, pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
