"""A sandbox on bubblewrap: new namespaces, and a file system made of what is listed here alone."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from passgate.errors import RunnerError, UsageError
from passgate.host.cancelling import stop
from passgate.host.deadline import Deadline
from passgate.host.files import MEGABYTE
from passgate.host.installations import needed
from passgate.host.layers import add_layer, layer_options
from passgate.host.process import Finished, run_process, tail
from passgate.host.rooms import Needs, Room, Tunnel

WORKSPACE, HOME = Path("/workspace"), Path("/home/agent")
_TUNNEL_MAIN = Path(__file__).with_name("tunnel_main.py")
_SYSTEM = [Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store")]
_SETTINGS = (
    "alternatives ca-certificates* crypto-policies fonts group hosts java* ld.so.* localtime "
    "mime.types nsswitch.conf os-release passwd perl pki protocols python3* resolv.conf services "
    "ssl/certs ssl/*.cnf ssl/*.pem terminfo"
)
"""Of /etc, where others can hold credentials."""
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "localhost")
"""That name resolves with any machine's /etc/hosts."""
_WITHOUT = (
    "To let the agent's commands run on this machine as it is, pass --no-sandbox, or set "
    "`sandbox: false` in the config"
)
_REMEDY = (
    "On Ubuntu 24.04 and later, GitHub's runners included, AppArmor must allow it: see the step "
    f"that `passgate init` writes. It cannot run in an unprivileged container. {_WITHOUT}"
)


@dataclass(frozen=True)
class Bubblewrap(Room):
    folder: Path
    """The workspace, on this machine."""
    search_path: str
    root: Path
    """The config's folder, which must be there for {root}/.. to lead anywhere."""
    private: tuple[Path, ...] = ()
    """Folders that stay out of sight even if they lie inside one that is shown."""
    read: Sequence[Path] = ()
    stand_ins: Mapping[Path, Path] = field(default_factory=dict)
    """For a place, the folder that is shown there, read-only."""
    scratch: Path | None = None
    """The one of those that takes writes, where it can. They end with the process."""
    network: bool = False
    lasting: tuple[Path, Path] | None = None
    """Its home and /tmp. Without them, each process gets empty ones."""

    @property
    def workspace(self) -> Path:
        """Many containers keep the checkout at the usual place."""
        is_taken = any(each.is_relative_to(WORKSPACE) for each in (self.root, *self.private))
        return Path("/trial") if is_taken else WORKSPACE

    @property
    def home(self) -> Path:
        return HOME

    async def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        deadline: Deadline,
        *,
        stdin: str = "",
        needs: Needs | None = None,
    ) -> Finished:
        needs = needs or Needs()
        search_path, home = env.get("PATH", self.search_path), env.get("HOME", "/")
        read = {*needs.read, *needed(argv[0], search_path, self.private, home)}
        async with AsyncExitStack() as stack:
            status = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            passed = [status.fileno()]
            if needs.tunnel and not self.network:
                ours, theirs = map(stack.enter_context, socket.socketpair())
                stack.push_async_callback(stop, asyncio.create_task(_open(needs.tunnel, ours)))
                passed.append(theirs.fileno())
                python = os.path.realpath(sys.executable)
                read |= {_TUNNEL_MAIN, *needed(python, "", self.private, home)}
                argv = [
                    python,
                    "-IS",
                    str(_TUNNEL_MAIN),
                    str(passed[-1]),
                    str(needs.tunnel.port),
                    *argv,
                ]
            copies = {}
            for path in filter(_is_small_file, needs.outputs):
                with suppress(OSError):
                    copies[path] = stack.enter_context(path.open("rb")).fileno()
            passed += copies.values()
            options = [
                *self._options(read, needs.write, copies),
                "--json-status-fd",
                str(passed[0]),
            ]
            finished = await run_process(
                [_program(self.search_path), *options, "--", *argv],
                cwd=Path("/"),
                env={**env, "HOME": str(HOME), "TMPDIR": "/tmp"},
                deadline=deadline,
                stdin=stdin,
                pass_fds=passed,
            )
            status.seek(0)
            started = b"exit-code" in status.read()
        if not (started or finished.timed_out or finished.flooded):
            raise RunnerError(f"cannot start in the sandbox: {finished.last_words()}")
        return finished

    def _options(
        self, read: set[Path], write: Sequence[Path], copies: Mapping[Path, int]
    ) -> Iterator[str]:
        yield from _ISOLATION
        if self.network:
            yield "--share-net"
        yield from ("--proc", "/proc", "--dev", "/dev", "--chdir", str(self.workspace))
        # A program may lie in the project, which is no reason to show more of that.
        found = {e for e in (*read, *_system()) if self.stand_ins.keys().isdisjoint(e.parents)}
        shown = set(filter(os.path.exists, found.union(self.read) - self.stand_ins.keys()))
        mounts = {self.root: ["--dir"]} | {each: ["--ro-bind-try", str(each)] for each in shown}
        for each, number in copies.items():
            if shown.isdisjoint(each.parents):
                mounts[each] = ["--file", str(number)]
        # A path that is not there yet is a command's output, which is thrown away.
        for each in (found - shown) & read:
            if os.path.isdir(each.parent) and shown.isdisjoint(each.parents):  # noqa: PTH112
                mounts[each.parent] = ["--dir"]
        for each in (*self.private, _scratch()):
            if not shown.isdisjoint(each.parents):
                mounts[each] = ["--tmpfs"]
        mounts |= {place: ["--ro-bind", str(each)] for place, each in self.stand_ins.items()}
        code = self.stand_ins.get(self.scratch) if self.scratch else None
        if self.scratch and code and can_layer(self.search_path, code):
            mounts[self.scratch] = ["--overlay-src", str(code), "--tmp-overlay"]
        for place, kept in zip((HOME, Path("/tmp")), self.lasting or (None, None), strict=True):
            mounts[place] = ["--bind", str(kept)] if kept else ["--tmpfs"]
        mounts |= {each: ["--bind", str(each)] for each in write}
        mounts[self.workspace] = ["--bind", str(self.folder)]
        for place in sorted(mounts, key=lambda each: each.parts):
            above = next((each for each in place.parents if each in mounts), None)
            if not (place in shown and above and mounts[above][0] == "--ro-bind-try"):
                yield from (*mounts[place], str(place))
        yield from layer_options(self.folder, self.workspace)


@cache
def require_bubblewrap(search_path: str) -> None:
    """Raises UsageError, with the remedy, unless a sandbox starts here."""
    done = _try(search_path)
    if done.returncode:
        cause = tail(done.stderr.decode(errors="replace"))
        raise UsageError(f"the sandbox cannot start, so nothing was run: {cause}. {_REMEDY}")


@cache
def can_layer(search_path: str, source: Path) -> bool:
    """It hangs on bubblewrap's version, the kernel and both file systems, so it is tried."""
    with tempfile.TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True) as folder:
        (workspace := Path(folder).resolve() / "trial").mkdir()
        add_layer(workspace, "shared", source)
        return not _try(search_path, *layer_options(workspace, WORKSPACE)).returncode


def _try(search_path: str, *options: str) -> subprocess.CompletedProcess[bytes]:
    system = (word for each in _SYSTEM for word in ("--ro-bind-try", str(each), str(each)))
    command = [_program(search_path), *_ISOLATION, *system, "--proc", "/proc", "--dev", "/dev"]
    command += [*options, "/bin/sh", "-c", ":"]
    return subprocess.run(command, capture_output=True, check=False)


@cache
def _program(search_path: str) -> str:
    if program := shutil.which("bwrap", path=search_path):
        return program
    raise UsageError(
        "the sandbox needs bubblewrap, so nothing was run. On Linux, install it with "
        f"`sudo apt-get install bubblewrap`. {_WITHOUT}"
    )


def _is_small_file(path: Path) -> bool:
    """One that is no program, and quick to copy."""
    is_data = os.path.isfile(path) and not os.access(path, os.X_OK)  # noqa: PTH113
    return is_data and path.stat().st_size < 16 * MEGABYTE


@cache
def _scratch() -> Path:
    """It holds the other trials."""
    return Path(tempfile.gettempdir()).resolve()


@cache
def _system() -> list[Path]:
    return [*_SYSTEM, *(each for name in _SETTINGS.split() for each in Path("/etc").glob(name))]


async def _open(tunnel: Tunnel, link: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    number = link.fileno()
    loop.add_reader(number, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(number)
    for each in socket.recv_fds(link, 1, 1)[1]:
        await tunnel.serve(socket.socket(fileno=each))
