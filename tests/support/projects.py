"""Scratch projects, driven through the real command and real git."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.forked import run_forked

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, the real data, is absent")


_CACHE = tempfile.TemporaryDirectory(prefix="passgate-cache-")
atexit.register(_CACHE.cleanup)


def clean_environment():
    """No key, runner variable, git config or sandbox; `python` is the one that runs the tests."""
    kept = {name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ}
    return kept | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_CACHE_HOME": _CACHE.name,
        "LANG": "C.UTF-8",
        "PASSGATE_NO_SANDBOX": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }


@dataclass
class Scratch:
    root: Path
    env: dict = field(default_factory=clean_environment)

    def write(self, files):
        """Text is dedented, bytes are kept, and anything else becomes JSON, which is YAML too."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            elif isinstance(content, str):
                path.write_text(textwrap.dedent(content).lstrip("\n"))
            else:
                path.write_text(json.dumps(content, indent=1))
        return self

    def passgate(self, *arguments, expect=None, env=None, fresh=False):
        words, env = list(map(str, arguments)), self.env | (env or {})
        if fresh or any(name.startswith(("PYTHON", "LC_")) for name in env):
            # Only an interpreter that starts afresh reads these.
            done = subprocess.run(
                [sys.executable, "-m", "passgate", *words],
                cwd=self.root,
                env=env,
                capture_output=True,
                text=True,
                timeout=300,
            )
        else:
            done = run_forked(words, self.root, env)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert expect in (None, done.returncode), done.stdout + done.stderr
        return done

    def json(self, *arguments, expect=None, env=None):
        done = self.passgate(*arguments, "--format", "json", expect=expect, env=env)
        return json.loads(done.stdout)

    def trials(self, name):
        return [json.loads(line) for line in (self.root / name).read_text().split("\n")[1:-1]]

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(
            ["git", *identity, *map(str, arguments)],
            cwd=self.root,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def imported(self, export):
        """Make this the repository that `git fast-export` wrote to that file."""
        self.git("init", "-q", "-b", "main")
        command = ["git", "fast-import", "--quiet"]
        subprocess.run(command, input=export.read_bytes(), cwd=self.root, env=self.env, check=True)
        self.git("checkout", "-q", "-f", "main")
        return self

    def with_remote(self):
        """Make this a repository whose `origin` is a bare one beside it, and return that."""
        remote = self.root.with_name(f"{self.root.name}-remote.git")
        self.git("init", "-q", "-b", "main")
        self.git("init", "-q", "-b", "main", "--bare", remote)
        self.git("remote", "add", "origin", remote.as_uri())
        return remote


def refuse_pushes(remote, *, when="true", saying="refused"):
    """`when` is a shell's test of $ref and $new. It gives the hook, to be deleted."""
    hook = remote / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    test = f"if {when}; then echo {saying} >&2; exit 1; fi"
    hook.write_text(f"#!/bin/sh\nwhile read -r _ new ref; do {test}; done\n")
    hook.chmod(0o755)
    return hook


OF_A_BASELINE = 'git log -1 --format=%s "$new" 2>&1 | grep -q Store'
"""A refusal that no trial push can foresee."""
