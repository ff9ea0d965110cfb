"""No agent gets the user's home unless it asks, and no trial finds what another left there."""

import site
import sys
from pathlib import Path

import pytest

from support.agents import KINDS, as_json, bot, first_trial, run_suite, step
from support.coding import ANY
from support.provider import FakeProvider

CACHING = """
    cache = os.path.expanduser("~/.cache/bot")
    os.makedirs(cache, exist_ok=True)

    def reply(prompt):
        if not os.path.exists(file := cache + "/reply"):
            open(file, "w").write(ask(prompt)["content"])
        return open(file).read()
"""
TASK = {"id": "a", "prompt": "a", "outcome": ANY}


@pytest.fixture
def home(scratch):
    scratch.env["HOME"] = str(scratch.root.with_name("home"))
    return Path(scratch.env["HOME"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("keys", "paid"), [({}, 2), ({"home": "shared"}, 1)])
def test_a_cache_in_the_home_answers_no_other_trial(scratch, home, kind, keys, paid):
    scratch.write(bot(kind, CACHING, keys, run={"concurrency": 1}) | {"tasks/a.yaml": TASK})
    with FakeProvider("yes") as provider:
        summary = run_suite(scratch, provider.env(), trials=2).summary
    assert (len(provider.requests), as_json(summary)["passed"], home.exists()) == (
        paid,
        paid,
        bool(keys),
    )


@pytest.mark.parametrize("keys", [{}, {"home": "shared", "sandbox": False}])
def test_the_builtin_agents_shell_and_tools_have_a_fresh_home_too(scratch, home, keys):
    agent = {"tools": ["shell", "tools.py:where"]} | ({"home": "shared"} if keys else {})
    script = [step("shell", command='printf %s "$HOME"'), step("where"), {"text": "Done."}]
    tools = "import os\ndef where(): return os.environ['HOME']"
    scratch.write({"passgate.yaml": {"agent": agent}, "tools.py": tools})
    scratch.write({"tasks/a.yaml": TASK | {"script": script}})
    calls = first_trial(scratch, live=False)["evidence"]["tools"]
    assert [each["result"] == str(home) for each in calls] == [bool(keys)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep them elsewhere")
def test_packages_of_pip_install_user_are_still_found(scratch, home, monkeypatch):
    python = Path(sys.base_prefix, "bin/python3")
    packages = Path(site.getusersitepackages()).relative_to(site.getuserbase())
    scratch.write({str(home / ".local" / packages / "mine.py"): "print('found')"})
    agent = {"type": "command", "command": [str(python), "-c", "import mine"]}
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": TASK})
    # Python works this out from the home as it starts.
    monkeypatch.setattr(site, "USER_BASE", str(home / ".local"))
    assert first_trial(scratch)["evidence"]["response"] == "found"
