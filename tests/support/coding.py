"""For agents that work in a workspace: a stand-in for `claude`, links, and single trials."""

import shutil
import subprocess

import pytest

from support.agents import CLIENT

_WORKS = shutil.which("bwrap") and not subprocess.call(
    ["bwrap", "--unshare-all", "--bind", "/", "/", "true"]
)
needs_sandbox = pytest.mark.skipif(not _WORKS, reason="bubblewrap does not run here")
ANY = [{"type": "regex", "value": "."}]


def program(scratch, name, text):
    """Write it, and put its folder first on the PATH."""
    path = scratch.write({name: text}).root / name
    path.chmod(0o755)
    scratch.env["PATH"] = f"{path.parent.resolve()}:{scratch.env['PATH']}"


def install_claude(scratch, code, version="1.0.0"):
    start = f'import sys\nif "--version" in sys.argv: sys.exit(print("{version} (Claude Code)"))'
    program(scratch, "../bin/claude", f"#!/usr/bin/env python\n{start}{CLIENT}{code}")


def link(scratch, links):
    for name, target in links.items():
        (scratch.root / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.root / name).symlink_to(target)
