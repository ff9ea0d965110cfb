"""The agents in examples/, on their real frameworks. `make examples` installs and runs these."""

import itertools
import re
import shutil

import pytest

from support.projects import REPOSITORY
from support.provider import KEY, FakeProvider, call, embeddings

INSTALLED = REPOSITORY / ".examples"
WEAKER = ('"gpt-6.1-sol"', '"gpt-5.4-nano"')
EXAMPLES = {
    "openai-agents": ("support.py", "ORDERS", {"gpt-6.1-sol", "gpt-6-luna"}, [WEAKER]),
    "langchain": (
        "app.py",
        "POLICIES",
        {"gpt-6.1-sol", "text-embedding-3-small"},
        [WEAKER, ("similarity_search(query,", 'similarity_search("policy",')],
    ),
    "vercel-ai": ("src/agent.ts", "ORDERS", {"gpt-6.1-sol"}, [WEAKER]),
}
"""The agent's file, a name in it to change, the models that it calls, and harmful edits."""


def made_up_model():
    """It uses each tool once, and repeats the last result. The nano one does so 1 time in 20."""
    answers = itertools.count(1)

    def reply(seen):
        if seen.path.endswith("/embeddings"):
            return embeddings(seen)
        if "whether" in seen.system:
            return '{"is_about_orders": true}'
        tools = [each.get("function", each)["name"] for each in seen.body["tools"]]
        if tools[0].startswith("transfer"):
            return call(tools[0])
        results = [each.text for each in seen.results if "assistant" not in each.text]
        if not results:
            order = re.search(r"[A-Z]\d", seen.prompt)
            return call(tools[0], **{"order": order[0]} if order else {"query": seen.prompt})
        text = "I do not know." if "nano" in seen.model and next(answers) % 20 else results[-1]
        return call("Answer", text=text) if "Answer" in tools else text

    return reply


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_refactor_passes_and_harm_is_blocked(scratch, name):
    file, variable, models, harms = EXAMPLES[name]
    shutil.copytree(REPOSITORY / "examples" / name, scratch.root, dirs_exist_ok=True)
    if name == "vercel-ai":
        shutil.copytree(INSTALLED / "node_modules", scratch.root / "node_modules", symlinks=True)
    scratch.env["PATH"] = f"{INSTALLED}/venv/bin:{scratch.env['PATH']}"
    code = (scratch.root / file).read_text()
    assert "passgate" not in code
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    scratch.passgate("check", expect=0)

    with FakeProvider(made_up_model()) as provider:
        live = {"EVAL_BASE_URL": provider.url, "EVAL_API_KEY": KEY}
        doctor = scratch.json("doctor", "--live", env=live, expect=0)
        assert (doctor["replays"], doctor["volatile"]) == (True, [])
        assert not any(each["is_error"] for each in doctor["trial"]["evidence"]["tools"])
        summary = scratch.json("baseline", "refresh", env=live, expect=0)["summary"]
        assert (summary["passed"], summary["trials"], summary["unserved"]) == (16, 16, {})
        assert {use["name"] for use in summary["models"]} == models
        assert summary["usage"]["cost"] > 0

        scratch.write({file: code.replace(variable, "RENAMED")})
        assert [each["state"] for each in scratch.json("check", expect=0)["replays"]] == [
            "same"
        ] * 4
        gate = ("gate", "--live", "--base", "main")
        assert scratch.json(*gate, env=live, expect=0)["verdict"] == "pass"

        for harm in harms:
            scratch.write({file: code.replace(*harm)})
            assert {each["state"] for each in scratch.json("check")["replays"]} == {"stale"}
            result = scratch.json(*gate, env=live, expect=1)
            assert result["runs"]["control"]["pass_rate"] == 1

        provider.requests.clear()
        scratch.write({file: code.replace(*harm).replace(variable, "RENAMED")})
        assert scratch.json(*gate, env=live, expect=1)["bill"]["saved"]["trials"]
        assert provider.requests == []
