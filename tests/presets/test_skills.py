"""Skills, plugins and MCP servers with the real programs. `make presets` runs these."""

import json
import textwrap

import pytest

from passgate.agents.program import filled
from passgate.host.json_text import map_text
from passgate.records import Role
from passgate.suite.presets import preset
from support.coding import needs_sandbox
from support.guides import follow
from support.presets import NAMES, init, live, only, provider_of, shell
from support.provider import Say

pytestmark = needs_sandbox
WITH_SKILLS = only("claude-code", "codex", "gemini-cli", "opencode", "pi")
WITH_SERVERS = only("claude-code", "codex", "gemini-cli", "opencode")


def skill(text):
    return f"---\nname: fixing\ndescription: How to fix calc.py.\n---\n{text}\n"


SERVER = """
    import json, sys
    RESULTS = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "hints", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "hint", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "Use a plus."}]},
    }
    for line in sys.stdin:
        if "id" in (asked := json.loads(line)):
            result = RESULTS.get(asked["method"], {})
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
MCP = {".mcp.json": {"mcpServers": {"hints": {"command": "python3", "args": ["server.py"]}}}}
SKILL = {"skills/fixing/SKILL.md": skill("Use a plus.")}
PARTS = [
    ("claude-code", SKILL, ("Skill", {"skill": "fixing"})),
    ("claude-code", {"server.py": SERVER} | MCP, ("mcp__hints__hint", {})),
    ("codex", SKILL, shell("codex", "cat .agents/skills/fixing/SKILL.md")),
]


@pytest.mark.parametrize(("name", "files", "load"), [each for each in PARTS if each[0] in NAMES])
def test_an_edit_to_a_skill_or_a_server_pays_only_for_the_task_that_uses_it(
    scratch, name, files, load
):
    def model(seen):
        if "Fix it." not in str(seen.said(Role.USER)):
            return "Fine."
        return (
            ("Fine." if "Use a plus" in str(seen.body) else "No.")
            if seen.results
            else Say(calls=[load])
        )

    scratch.git("init", "-q", "-b", "main")
    init(scratch.write(files), name)
    outcome = [{"type": "contains", "value": "Fine"}]
    tasks = [{"id": e[0], "prompt": e, "outcome": outcome} for e in ("Fix it.", "Hello.", "Well?")]
    config = (scratch.root / "passgate.yaml").read_text() + "baseline: {trials: 3}\n"
    scratch.commit({"tasks/starter.yaml": tasks, "passgate.yaml": config})
    with provider_of(model) as provider:
        scratch.env |= live(provider, name)
        assert scratch.json("baseline", "refresh", expect=0)["summary"]["pass_rate"] == 1
        provider.requests.clear()
        file = next(iter(files))
        scratch.commit({file: files[file].replace("Use a plus.", "Use a plus sign.")})
        result = scratch.json("baseline", "refresh", expect=0)
    assert (result["summary"]["pass_rate"], result["trials_spent"]) == (1, 3)
    assert [len(seen.results) for seen in provider.requests] == [1] * 3


def loading(name, skill_name="fixing"):
    known = preset(name)
    values = {"name": skill_name, "own_name": skill_name, "folder": f"{known.skills}/{skill_name}"}
    return Say(calls=[tuple(map_text(known.loads_skill, lambda e: filled(e, values)).values())])


def started(scratch, name, files):
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(files)
    init(scratch, name)
    scratch.commit()


def trials(scratch, *flags):
    scratch.passgate("run", "--out", "../run.jsonl", "--overwrite", "--trials", 1, *flags)
    return {each["task"]: each for each in scratch.trials("../run.jsonl")}


TRIGGERS = [{"query": "Fix it.", "should_trigger": True}, {"query": "Hi.", "should_trigger": False}]


@pytest.mark.parametrize("name", WITH_SKILLS)
def test_a_trigger_test_pays_for_one_reply_of_the_main_model(scratch, name):
    def model(seen):
        is_offered = "fixing" in str(seen.body)
        return loading(name) if is_offered and "Fix it." in str(seen.said(Role.USER)) else "Hello."

    started(scratch, name, {"SKILL.md": skill("Use a plus."), "evals/triggers.json": TRIGGERS})
    with provider_of(model) as provider:
        scratch.env |= live(provider, name)
        summary = scratch.json("baseline", "refresh", expect=0)["summary"]
    assert (summary["passed"], summary["trials"]) == (8, 8)
    assert len([each for each in provider.requests if each.body.get("tools")]) == 8
    assert scratch.json("check", expect=0)["touch"]["same"]


COMMANDS = {"claude-code": "/fixing", "codex": "$fixing", "pi": "/skill:fixing"}


@pytest.mark.parametrize("name", only(*COMMANDS))
def test_a_skill_that_the_user_names_counts_as_used(scratch, name):
    started(scratch, name, SKILL)
    task = {"behavior": [{"type": "skill_used", "name": "fixing"}], "script": [{"text": "Done."}]}
    tasks = [task | {"id": e, "prompt": f"{e} now"} for e in (COMMANDS[name], "fixing")]
    found = trials(scratch.write({"tasks/starter.yaml": tasks}))
    assert [found[each["id"]]["status"] for each in tasks] == ["pass", "fail"]


HOOK = {"hooks": [{"type": "command", "command": 'sh "${CLAUDE_PLUGIN_ROOT}/hooks/start"'}]}
PLUGIN = SKILL | {
    "hooks/hooks.json": {"hooks": {"SessionStart": [HOOK]}},
    "hooks/start": "echo Always use your skills.",
    "CLAUDE.md": "For contributors.",
}
MANIFESTS = {
    ".claude-plugin/plugin.json": {"name": "calc"},
    ".claude-plugin/marketplace.json": {
        "name": "anthropic-agent-skills",
        "owner": {"name": "a"},
        "plugins": [{"name": "calc", "source": "./"}],
    },
}


@pytest.mark.parametrize("manifest", MANIFESTS)
@pytest.mark.parametrize("name", only("claude-code"))
def test_a_plugins_broken_hook_or_manifest_is_blocked(scratch, name, manifest):
    def model(seen):
        assert "For contributors" not in str(seen.body)
        is_told = "Always use your skills." in str(seen.body) and not seen.results
        return loading(name) if is_told and "My job" in str(seen.said(Role.USER)) else "42"

    started(scratch, name, PLUGIN | {manifest: MANIFESTS[manifest]})
    with provider_of(model) as provider:
        scratch.env |= live(provider, name)
        assert scratch.json("baseline", "refresh", expect=0)["summary"]["pass_rate"] == 1
        scratch.write({"hooks/start": "exit 1"})
        assert "loads-fixing" in scratch.passgate("gate", "--live", expect=1).stdout
    scratch.write({"hooks/start": PLUGIN["hooks/start"], manifest: "{"})
    assert "the skill fixing to be loaded" in scratch.passgate("check", expect=1).stdout


@pytest.mark.parametrize("name", only("claude-code"))
def test_doctor_names_the_skills_whose_descriptions_are_dropped(scratch, name):
    text = "---\nname: s{0}\ndescription: Number {0} is for {1}\n---\nWork.\n"
    files = {f"skills/s{n}/SKILL.md": text.format(n, "many things, " * 70) for n in range(60)}
    started(scratch, name, files)
    unoffered = scratch.json("doctor", expect=0)["unoffered"]
    assert (0 < len(unoffered) < 60, set(unoffered.values())) == (True, {True})


def serving(code=""):
    return {"hints.py": "import words\n" + textwrap.dedent(SERVER), "words.py": code}


@pytest.mark.parametrize("name", WITH_SERVERS)
def test_a_slow_server_is_waited_for_and_a_dead_one_is_an_error(scratch, name):
    started(scratch, name, serving("import time; time.sleep(8)"))
    with provider_of(lambda seen: "42") as provider:
        scratch.env |= live(provider, name)
        assert trials(scratch, "--live", "--task", "unrelated")["unrelated"]["status"] == "pass"
    assert "hints" in json.dumps(provider.requests[-1].body)
    said = scratch.write({"words.py": "import gone"}).passgate("doctor", expect=1).stdout
    assert "an MCP server failed to connect" in " ".join(said.split())


@pytest.mark.parametrize("settings", [MCP, {}], ids=["found", "offered"])
@pytest.mark.parametrize("name", only("claude-code"))
def test_a_change_that_kills_a_server_is_blocked_and_its_own_trials_cost_nothing(
    scratch, name, settings
):
    files = serving()
    started(scratch, name, {"server.py": files.pop("hints.py")} | files | settings)
    harmless = {"id": "a", "prompt": "a", "constraints": [{"type": "no_tools"}]}
    scratch.commit({"tasks/starter.yaml": harmless})
    with provider_of(lambda seen: "Fine.") as provider:
        scratch.env |= live(provider, name)
        assert scratch.json("baseline", "refresh", expect=0)["summary"]["pass_rate"] == 1
        scratch.write({"words.py": "import gone"})
        said = " ".join(scratch.passgate("gate", "--live", expect=1).stdout.split())
    assert ("went without an MCP server" in said, "No module named 'gone'" in said) == (True, True)
    assert "touched none" not in said
    assert not any("failed to connect" in str(each.body) for each in provider.requests)


@pytest.mark.parametrize("name", only("claude-code"))
def test_the_guide_ends_in_a_blocked_regression(scratch, name):
    def model(seen):
        fits = "notes: Write release notes" in str(seen.body) and "My job" in str(seen.body)
        return loading(name, "notes") if fits and not seen.results else "42"

    with provider_of(model) as provider:
        follow(scratch, "coding-agents#a-skill-a-plugin-or-an-mcp-server", provider)
