"""Run passgate in a process of its own, forked from one that has its libraries loaded already.

Importing them takes over a second, and the tests run the command many hundreds of times.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from functools import cache, partial
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["support.preloaded", __name__])
_SECONDS = 900
"""A service that restarts for each trial takes minutes to be blocked."""


class Forked:
    """A command that is under way. Leaving its `with` block kills it, if it has not ended."""

    def __init__(self, arguments, cwd, env, prepare=None):
        """`prepare` is first called in the new process, so it must be picklable."""
        _start_server()
        self._arguments = list(map(str, arguments))
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        given = (self._arguments, cwd, env, self._outputs, prepare)
        self._process = _FORKS.Process(target=_main, args=given)
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._folder.cleanup()

    def wait(self):
        self._process.join(_SECONDS)
        assert self._process.exitcode is not None, "passgate never ended"
        texts = (path.read_text() for path in self._outputs)
        return subprocess.CompletedProcess(self._arguments, self._process.exitcode, *texts)

    def stop(self, signal_number):
        os.kill(self.pid, signal_number)
        return self.wait()


def run_forked(arguments, cwd, env):
    with Forked(arguments, cwd, env) as command:
        return command.wait()


def start_forked(scratch, *arguments, env=None, limits=None):
    """For a command that is to be stopped. It leads a session and has a reaper of its own."""
    prepare = partial(_stand_alone, limits or {})
    return Forked(arguments, scratch.root, scratch.env | (env or {}), prepare)


def _stand_alone(limits):
    from passgate.host import reaper

    os.setsid()
    reaper._pipe.cache_clear()
    for kind, values in limits.items():
        resource.setrlimit(kind, values)


@cache
def _start_server():
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()


def _main(arguments, cwd, env, outputs, prepare):
    from passgate.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with path.open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    if prepare:
        prepare()
    main(arguments, prog_name="passgate")
