"""The builtin agent's shell: where it runs by default, and what lasts from call to call."""

import asyncio
import os
import re
import shutil
import subprocess

import pytest

from passgate.host.rooms import OpenRoom
from passgate.host.shell import Shell
from support.agents import checked, first_trial, mistake, refreshed, step
from support.coding import ANY, install_claude, needs_sandbox
from support.echo import wait_until
from support.provider import FakeProvider, call

TASK = {"id": "a", "prompt": "a", "outcome": ANY, "script": [{"text": "Done."}]}
SERVE = """
import os, pathlib, socket
server = socket.create_server(("127.0.0.1", 0))
pathlib.Path("part").write_text(str(server.getsockname()[1]))
os.rename("part", "port")
while client := server.accept()[0]:
    print("logged", flush=True)
    client.send(b"hello")
"""
FETCH = """
import socket
print(socket.create_connection(("127.0.0.1", int(open("port").read()))).recv(9))
"""


def calling(*calls):
    return FakeProvider(lambda seen: [*calls, "Done."][len(seen.results)])


@needs_sandbox
def test_a_live_shell_is_in_the_sandbox_and_python_tools_stay_outside(scratch):
    secret = scratch.write({"../secret": "mine"}).root.with_name("secret")
    agent = {"tools": ["shell", "tools.py:peek"]}
    tools = f"def peek(): return open('{secret}').read()"
    scratch.write({"passgate.yaml": {"agent": agent}, "tools.py": tools, "tasks/a.yaml": TASK})

    def run(**env):
        with calling(call("shell", command=f"cat {secret}"), call("peek")) as provider:
            found = first_trial(scratch, provider.env() | env)
        return [each["result"] == "mine" for each in found["evidence"]["tools"]], found["agent"]

    read, fingerprint = run()
    assert read == [False, True]
    assert run(PASSGATE_NO_SANDBOX="1") == ([True, True], fingerprint)
    scratch.write({"passgate.yaml": {"agent": agent, "sandbox": False}})
    assert run() == ([True, True], fingerprint)


@needs_sandbox
def test_a_replay_of_the_models_commands_is_in_the_sandbox_too(scratch):
    planted = scratch.root.with_name("planted")
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(
        {"passgate.yaml": {"agent": {}, "baseline": {"trials": 1}}, "tasks/a.yaml": TASK}
    )
    with calling(call("shell", command=f"touch {planted}; pwd")) as provider:
        refreshed(scratch, provider.env())
    assert (checked(scratch).touch.same, planted.exists()) == (True, False)


def without_bubblewrap(scratch, agent):
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": TASK})
    install_claude(scratch, "print(ask('a')['content'])")
    folder = scratch.root.with_name("bin")
    (folder / "git").symlink_to(shutil.which("git"))
    python = scratch.env["PATH"].split(os.pathsep)[1]
    scratch.env |= {"PATH": f"{folder}:{python}", "PASSGATE_NO_SANDBOX": ""}


def test_without_bubblewrap_only_live_commands_are_refused(scratch):
    without_bubblewrap(scratch, {})
    for command in ("check", "run", "doctor"):
        scratch.passgate(command, expect=0)
    with FakeProvider("Done.") as provider:
        done = scratch.passgate("run", "--live", env=provider.env(), expect=2)
        assert ("--no-sandbox" in done.stderr, provider.requests) == (True, [])
        scratch.passgate("run", "--live", "--no-sandbox", env=provider.env(), expect=0)


def test_a_live_preset_needs_bubblewrap_too_and_the_file_tools_do_not(scratch):
    without_bubblewrap(scratch, {"preset": "claude-code"})
    assert first_trial(scratch, live=False)["status"] == "pass"
    with FakeProvider("Done.") as provider:
        assert ("--no-sandbox" in mistake(scratch, provider.env()), provider.requests) == (True, [])
        scratch.write({"passgate.yaml": {"agent": {"tools": ["read_file"]}}})
        assert first_trial(scratch, provider.env())["status"] == "pass"


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_sandbox)])
def test_a_server_in_the_background_lives_until_the_trial_ends(scratch, sandbox):
    mark = f"served-{os.urandom(4).hex()}"
    script = [
        step("shell", command=f"nohup python serve.py {mark} &"),
        step("shell", command="until [ -e port ]; do sleep 0.02; done; python fetch.py"),
        {"text": "Done."},
    ]
    task = TASK | {"files": {"serve.py": SERVE, "fetch.py": FETCH}, "script": script}
    scratch.write(
        {
            "passgate.yaml": {"agent": {}, "sandbox": sandbox, "run": {"timeout": 20}},
            "tasks/a.yaml": task,
        }
    )
    assert [each["result"] for each in first_trial(scratch, live=False)["evidence"]["tools"]] == [
        "",
        "b'hello'\n",
    ]
    wait_until(lambda: subprocess.call(["pgrep", "-f", mark], stdout=subprocess.DEVNULL))


@pytest.mark.parametrize(
    ("command", "ending", "output"),
    [
        ("echo out; echo err > /dev/stderr; printf end; exit 3", "exited with 3", "out\nerr\nend"),
        ('cat; echo "it\'s"; cd /', "exited with 0", "it's\n"),
        ("echo begun; sleep 60", "timed out", "begun\n"),
        ("yes", "printed more than 1 MB", "y\n" * 2**19),
        ("kill -9 0", "was ended by signal 9 (Killed)", ""),
    ],
    ids=["streams", "input", "hangs", "floods", "kills"],
)
def test_however_a_command_ends_the_next_one_runs(tmp_path, command, ending, output):
    async def both():
        shell = Shell(OpenRoom(tmp_path), {"PATH": os.defpath})
        try:
            return await shell.run(command, 0.5 if "sleep" in command else 60), await shell.run(
                "pwd", 60
            )
        finally:
            await shell.aclose()

    first, second = asyncio.run(both())
    assert (first.ending(), first.stdout == output, second.stdout) == (
        ending,
        True,
        f"{tmp_path}\n",
    )


def test_the_model_is_told_of_a_command_that_the_shell_cannot_read(scratch):
    script = [step("shell", command="echo it's"), {"text": "Done."}]
    scratch.write({"passgate.yaml": {"agent": {}}, "tasks/a.yaml": TASK | {"script": script}})
    assert re.search(
        "Unterminated|unexpected",
        first_trial(scratch, live=False)["evidence"]["tools"][0]["result"],
    )


@needs_sandbox
@pytest.mark.parametrize(("config", "status"), [({}, "pass"), ({"sandbox": True}, "fail")])
def test_the_default_sandbox_leaves_a_check_its_helpers_and_data(scratch, config, status):
    verify = """
        import common, os, sys
        os.chdir(sys.path[0] + "/..")
        assert open("expected/port").read() == "9000" and not os.path.exists(".env")
        open(sys.argv[1], "w").write("report")
    """
    check = {"type": "command", "run": ["python", "{root}/checks/v.py", "{root}/checks/out.txt"]}
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(
        {"passgate.yaml": {"agent": {}} | config, "tasks/a.yaml": TASK | {"outcome": [check]}}
        | {"checks/v.py": verify, "checks/common.py": "", "expected/port": "9000"}
    )
    scratch.write({".env": "KEY=1"})
    with calling() as provider:
        assert first_trial(scratch, provider.env())["status"] == status
    assert not (scratch.root / "checks/out.txt").exists()
