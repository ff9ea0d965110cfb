"""Run passgate in a process of its own, forked from one that has its libraries loaded already.

Importing them takes over a second, and the tests run the command many hundreds of times.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["support.preloaded", __name__])
_SECONDS = 300


def run_forked(arguments, cwd, env):
    _start_server()
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_main, args=(arguments, cwd, env, outputs))
        process.start()
        process.join(_SECONDS)
        process.kill()
        assert process.exitcode is not None, "passgate never ended"
        texts = (path.read_text() for path in outputs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


@cache
def _start_server():
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()


def _main(arguments, cwd, env, outputs):
    from passgate.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with path.open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    main(arguments, prog_name="passgate")
