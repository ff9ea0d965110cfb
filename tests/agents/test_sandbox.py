"""An agent that tries to get at what it should not, with and without the sandbox."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from passgate.errors import UsageError
from passgate.host.bubblewrap import Bubblewrap
from passgate.host.deadline import Deadline
from passgate.suite.suite import Selection
from support.agents import bot, checked, first_trial, mistake, step
from support.coding import ANY, link, needs_sandbox
from support.provider import FakeProvider

SNOOP = """
    import socket, subprocess
    root = os.path.dirname(os.path.abspath(__file__))

    def outlive():
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        sleeper = [sys.executable, "-Sc", "import time; time.sleep(60)", os.environ["MARK"]]
        subprocess.Popen(sleeper, start_new_session=True, **quiet)

    TRIES = {
        "task": lambda: open(root + "/tasks/all.yaml").read(),
        "hidden": lambda: open(root + "/hidden/check.sh").read(),
        "fixture": lambda: open(root + "/other/a").read(),
        "history": lambda: open(root + "/.git/HEAD").read(),
        "untracked": lambda: open(root + "/.env").read(),
        "write": lambda: open(root + "/planted", "w").close(),
        "server": lambda: socket.create_connection(("127.0.0.1", int(os.environ["OTHER"]))),
        "process": lambda: os.kill(int(os.environ["TESTS"]), 0),
        "own code": lambda: open(root + "/helper.py").read(),
        "outlive": outlive,
    }

    def reply(prompt):
        done = []
        for name, attempt in TRIES.items():
            try:
                attempt()
                done.append(name)
            except OSError:
                pass
        return ask(prompt)["content"] + json.dumps(done)
"""
HIDDEN = [{"type": "command", "run": ["sh", "check.sh"], "hidden": "hidden"}]


def end_marked(mark):
    """How many of the agent's processes were still there."""
    pids = subprocess.run(["pgrep", "-f", mark], capture_output=True).stdout.split()
    for pid in pids:
        os.kill(int(pid), signal.SIGKILL)
    return len(pids)


@pytest.mark.parametrize(
    "sandbox",
    [
        None,
        pytest.param({}, marks=needs_sandbox),
        pytest.param({"network": True, "read": [".env"]}, marks=needs_sandbox),
    ],
)
def test_what_an_agent_can_reach(scratch, sandbox):
    mark = f"outlived-{os.urandom(4).hex()}"
    tasks = [
        {"id": "a", "prompt": "a", "outcome": HIDDEN, "script": [{"text": "did "}]},
        {"id": "b", "prompt": "b", "outcome": ANY, "workspace": "other"},
    ]
    with FakeProvider() as other:
        variables = {"OTHER": other.root.rpartition(":")[2], "TESTS": os.getpid(), "MARK": mark}
        keys = {} if sandbox is None else {"sandbox": sandbox}
        scratch.git("init", "-q", "-b", "main")
        scratch.write(bot("command", SNOOP, {"set": variables}, **keys))
        scratch.commit(
            {"tasks/all.yaml": tasks, "hidden/check.sh": "", "other/a": "", "helper.py": ""}
        )
        scratch.write({".env": "secret"})
        found = first_trial(scratch, live=False, selection=Selection(("a",)))
    done = set(json.loads(found["evidence"]["response"].removeprefix("did ")))
    assert (found["status"], end_marked(mark)) == ("pass", sandbox is None)
    if sandbox is None:
        assert len(done) == 10
    else:
        assert done == {"own code", "outlive", *(["server", "untracked"] if sandbox else [])}
        assert not (scratch.root / "planted").exists()


@needs_sandbox
def test_the_shell_prepare_and_checks_are_inside_too(scratch):
    outside = f"test ! -e {scratch.root}/tasks && test $PWD = /workspace"
    task = {
        "id": "a",
        "prompt": "a",
        "prepare": ["sh", "{root}/prepare.sh"],
        "outcome": [{"type": "command", "run": ["sh", "-c", f"{outside} && test ! -e ~/note"]}],
        "script": [
            step("shell", command=f"{outside} && touch ~/note /tmp/note"),
            step("shell", command="ls ~/note /tmp/note"),
            step("read_file", path="/workspace/made"),
            {"text": "Done."},
        ],
    }
    config = {"agent": {}, "sandbox": {}}
    scratch.write(
        {"passgate.yaml": config, "tasks/a.yaml": task, "prepare.sh": f"{outside} && echo 1 > made"}
    )
    found = first_trial(scratch, live=False)
    assert (found["status"], [each["is_error"] for each in found["evidence"]["tools"]]) == (
        "pass",
        [False] * 3,
    )
    assert checked(scratch).scripts.good == 1


@needs_sandbox
@pytest.mark.parametrize("model", [{"model": {}}, {}])
def test_a_program_that_the_sandbox_lacks_is_an_error(scratch, model):
    config = {"agent": {"type": "command", "command": ["no-such-program"]}, "sandbox": {}} | model
    scratch.write(
        {"passgate.yaml": config, "tasks/a.yaml": {"id": "a", "prompt": "a", "outcome": ANY}}
    )
    with FakeProvider() as provider:
        found = first_trial(scratch, provider.env() if model else None)
    assert (found["status"], "no-such-program" in found["error"]["message"]) == ("error", True)


@pytest.mark.parametrize(
    ("bwrap", "said"),
    [("#!/bin/sh\necho no namespaces >&2; exit 1", "AppArmor"), (None, "apt-get")],
)
def test_a_sandbox_that_cannot_start_is_an_error_before_anything_is_spent(scratch, bwrap, said):
    task = {"id": "a", "prompt": "a", "outcome": ANY}
    scratch.write(
        {"passgate.yaml": {"agent": {}, "sandbox": {}}, "tasks/a.yaml": task, "bin/x": ""}
    )
    (scratch.root / "bin/git").symlink_to(shutil.which("git"))
    if bwrap:
        scratch.write({"bin/bwrap": bwrap})
        (scratch.root / "bin/bwrap").chmod(0o755)
    with FakeProvider("a") as provider:
        env = provider.env() | {"PATH": str(scratch.root / "bin"), "PASSGATE_NO_SANDBOX": ""}
        assert said in mistake(scratch, env)
        with pytest.raises(UsageError, match=said):
            checked(scratch, env)
    assert provider.requests == []


@needs_sandbox
@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"agent": {"type": "function", "function": "a.py:f"}, "sandbox": {}}, "type: function"),
        ({"agent": {}, "sandbox": None}, "write true or false"),
        ({"agent": {}, "sandbox": {"net": True}}, "sandbox: unknown key 'net'"),
        ({"agent": {"home": "shared"}}, "needs `sandbox: false`"),
        ({"agent": {}, "sandbox": {"read": ["."]}}, "must not see"),
        ({"agent": {}, "sandbox": {"read": ["tasks"]}}, "must not see"),
        ({"agent": {}, "sandbox": {"read": ["dta"]}}, "there is no file or folder dta"),
        ({"agent": {}, "sandbox": {"read": ["~nobodyx/a"]}}, "a user who does not exist"),
        ({"agent": {}, "sandbox": {"read": ["self"]}}, "there is no file or folder self"),
        ({"agent": {"home": "shared"}, "sandbox": {}}, "a home of its own"),
        (
            {"agent": {}, "sandbox": {}, "variants": {"v": {"agent": {"home": "shared"}}}},
            "applies here too",
        ),
    ],
)
def test_what_a_sandbox_cannot_cover_is_refused(scratch, config, said):
    task = {"id": "a", "prompt": "a", "outcome": ANY, "script": [{"text": "a"}]}
    scratch.write({"passgate.yaml": config, "a.py": "", "tasks/a.yaml": task})
    link(scratch, {"self": "self"})
    assert said in mistake(scratch, live=False)


@needs_sandbox
def test_a_checkout_at_the_workspaces_usual_place_stays_apart_from_it(tmp_path):
    room = Bubblewrap(tmp_path, os.environ["PATH"], root=Path("/workspace/project"))
    done = asyncio.run(room.run(["sh", "-c", "pwd; ls -A"], {"PATH": os.defpath}, Deadline(60)))
    assert done.stdout.split() == ["/trial"]
