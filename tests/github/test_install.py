"""The parts of the action's install that need no package index. .ci/run tries the whole."""

import os
import re
import runpy
import subprocess

import pytest

from support.projects import REPOSITORY

FOLDER = REPOSITORY / "action"
INSTALL = runpy.run_path(FOLDER / "install.py")
MIRROR = "http://me:secret@mirror.invalid/simple"


@pytest.mark.parametrize("lock", sorted(FOLDER.glob("*.txt")), ids=lambda path: path.name)
def test_a_lock_holds_only_pins_with_hashes(lock):
    lines = lock.read_text().replace("\\\n", "").splitlines()
    pin = r"[\w-]+==[\w.]+( ; [\w '.<>=!()]+)?( +--hash=sha256:\w{64})+"
    assert {bool(re.fullmatch(pin, line)) for line in lines if line[0] != "#"} == {True}


def test_uv_gets_pips_mirror_and_nothing_of_the_callers_project(tmp_path):
    (tmp_path / "pip.conf").write_text(
        f"[install]\nindex-url = {MIRROR}\n[global]\nindex-url = other\nfind-links =\n a\n b\n"
    )
    pip = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_NO_INDEX": "yes"}
    listed = subprocess.check_output([*INSTALL["PIP"], "config", "list"], env=pip, text=True)
    ours = {"UV_PYTHON": "2.7", "UV_NO_VERIFY_HASHES": "1", "UV_INDEX": "more"}
    flags, variables = INSTALL["for_uv"](INSTALL["pip_settings"](listed), ours)
    assert (variables["UV_INDEX_URL"], variables["UV_FIND_LINKS"]) == (MIRROR, "a,b")
    assert variables.keys() & ours.keys() == {"UV_INDEX"}
    assert ("--no-index" in flags, "secret" in str(flags)) == (True, False)


@pytest.mark.parametrize(
    ("otherwise", "added"),
    [("echo 3.12.8", False), ("echo 3.12.3", True), ("exit 127", True)],
    ids=["found", "the system's", "none"],
)
def test_python_gets_its_library_only_if_it_needs_to(tmp_path, otherwise, added):
    python = tmp_path / "python"
    python.write_text(
        f"#!/bin/sh\ncase $LD_LIBRARY_PATH in */lib) echo 3.12.8;; *) {otherwise};; esac"
    )
    python.chmod(0o755)
    command = ["bash", FOLDER / "with-library", python, "printenv", "LD_LIBRARY_PATH"]
    seen = subprocess.check_output(command, env=os.environ | {"LD_LIBRARY_PATH": "/own"}, text=True)
    assert seen.strip() == "/own" + f":{tmp_path}/../lib" * added
