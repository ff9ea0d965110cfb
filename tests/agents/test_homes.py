"""No agent gets the user's home unless it asks, and no trial finds what another left there."""

import site
import sys
from pathlib import Path

import pytest

from support.agents import KINDS, bot, step
from support.coding import ANY
from support.provider import FakeProvider

CACHING = """
    import pathlib
    cache = pathlib.Path.home() / ".cache/bot"
    cache.mkdir(parents=True, exist_ok=True)

    def reply(prompt):
        file = cache / "reply"
        if not file.exists():
            file.write_text(ask(prompt)["content"])
        return file.read_text()
"""
TASK = {"id": "a", "prompt": "a", "outcome": ANY}


@pytest.fixture
def home(scratch):
    scratch.env["HOME"] = str(scratch.root.with_name("home"))
    return Path(scratch.env["HOME"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("keys", "paid"), [({}, 3), ({"home": "shared"}, 1)])
def test_a_cache_in_the_home_answers_no_other_trial(scratch, home, kind, keys, paid):
    scratch.write(bot(kind, CACHING, keys, run={"concurrency": 1}) | {"tasks/a.yaml": TASK})
    with FakeProvider("yes") as provider:
        summary = scratch.json("run", "--live", "--trials", "3", env=provider.env())
    assert (len(provider.requests), summary["passed"], home.exists()) == (paid, paid, bool(keys))


@pytest.mark.parametrize("keys", [{}, {"home": "shared", "sandbox": False}])
def test_the_builtin_agents_shell_and_tools_have_a_fresh_home_too(scratch, home, keys):
    agent = {"tools": ["shell", "tools.py:where"]} | ({"home": "shared"} if keys else {})
    script = [step("shell", command='printf %s "$HOME"'), step("where"), {"text": "Done."}]
    tools = "import os\ndef where(): return os.environ['HOME']"
    scratch.write({"passgate.yaml": {"agent": agent}, "tools.py": tools})
    scratch.write({"tasks/a.yaml": TASK | {"script": script}}).passgate("run", "--out", "run.jsonl")
    calls = scratch.trials("run.jsonl")[0]["evidence"]["tools"]
    assert [each["result"] == str(home) for each in calls] == [bool(keys)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep them elsewhere")
def test_packages_of_pip_install_user_are_still_found(scratch, home):
    python = Path(sys.base_prefix, "bin/python3")
    packages = Path(site.getusersitepackages()).relative_to(site.getuserbase())
    scratch.write({str(home / ".local" / packages / "mine.py"): "print('found')"})
    agent = {"type": "command", "command": [str(python), "-c", "import mine"]}
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": TASK})
    scratch.passgate("run", "--live", "--out", "run.jsonl", fresh=True)
    assert scratch.trials("run.jsonl")[0]["evidence"]["response"] == "found"
