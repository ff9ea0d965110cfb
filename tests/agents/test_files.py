"""`agent.files`, `agent.home`, and presets with a stand-in for their program."""

import re

import pytest

from passgate.recordings.matching import essence
from passgate.suite.presets import preset
from support.agents import as_json, first_trial, gated, mistake, printed, refreshed
from support.coding import install_claude, link
from support.provider import FakeProvider

TASKS = [
    {
        "id": each,
        "prompt": each,
        "files": {"CLAUDE.md": "The fixture's own."},
        "outcome": [{"type": "equals", "value": "good good"}],
        "constraints": [{"type": "only_changes", "paths": []}],
    }
    for each in "abc"
]
READER = 'mkdir ~/notes && echo "$(cat CLAUDE.md) $(cat ~/.claude/skills/a/SKILL.md)"'


def command(**keys):
    agent = {"type": "command", "command": ["sh", "-c", READER]} | keys
    return {"passgate.yaml": {"agent": agent, "baseline": {"trials": 4}}, "tasks/a.yaml": TASKS}


def test_an_edit_to_the_agents_files_is_a_change_of_the_agent(scratch):
    files = {"CLAUDE.md": "CLAUDE.md", "~/.claude/skills": "skills"}
    scratch.git("init", "-q", "-b", "main")
    (scratch.root / "CLAUDE.md").symlink_to("docs/rules.md")
    scratch.write(command(files=files, watch=[]))
    scratch.commit({"docs/rules.md": "good", "skills/a/SKILL.md": "good"})
    assert as_json(refreshed(scratch).summary)["pass_rate"] == 1
    found = [first_trial(scratch)]
    for file in ("docs/rules.md", "skills/a/SKILL.md"):
        found.append(first_trial(scratch.write({file: "harm"})))
    assert [each["evidence"]["response"] for each in found[1:]] == ["harm good", "harm harm"]
    assert len({each["agent"] for each in found}) == 3
    result = as_json(gated(scratch))
    assert (result["verdict"], result["changes"]["changed"]) == ("regression", [])
    assert result["runs"]["control"]["pass_rate"] == 1


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({"files": {"../a": "a"}}, "leaves the workspace"),
        ({"files": {"~/../a": "a"}}, "leaves the workspace"),
        ({"files": {"a": "gone"}}, "there is no file or folder 'gone'"),
        ({"preset": "aider", "skills": ["."]}, "needs one of these presets: claude-code, codex"),
        ({"preset": "codex", "plugins": ["."]}, "needs one of these presets: claude-code"),
        ({"files": {"a": "self"}}, "'self' cannot be used"),
        ({"files": {"a": "~nobodyx/a"}}, "must be a path in the repository"),
        ({"files": {"~/a": "a"}, "home": "shared"}, "shared home"),
        ({"type": "function", "function": "a.py:f", "files": {"~/a": "a"}}, "an empty home"),
        ({"preset": "claude"}, "claude-code"),
        ({"preset": "codex", "command": ["a"]}, "`args` adds flags"),
        ({"preset": "codex", "type": "builtin"}, "only for an agent with type: command"),
        ({"type": "command", "command": ["a"], "args": ["b"]}, "is for a preset"),
    ],
)
def test_mistakes_are_named(scratch, agent, said):
    scratch.write({"passgate.yaml": {"agent": agent}, "a": "", "a.py": ""})
    link(scratch, {"self": "self"})
    assert said in mistake(scratch, live=False)


RULED = """
rules = open("CLAUDE.md").read() if os.path.exists("CLAUDE.md") else "good"
print(ask(rules + " " + sys.argv[-1])["content"])
"""


def test_a_presets_version_and_new_instructions_are_part_of_the_agent(scratch):
    scratch.git("init", "-q", "-b", "main")
    config = {"agent": {"preset": "claude-code", "args": "--flag good", "watch": []}}
    config |= {"baseline": {"trials": 1}}
    scratch.commit({"passgate.yaml": config, "tasks/a.yaml": TASKS[0] | {"files": {}}})
    with FakeProvider(lambda seen: seen.prompt) as provider:
        scratch.env |= provider.env() | {
            "PATH": f"{scratch.env['PATH'].split(':')[0]}:/usr/bin:/bin"
        }
        assert preset("claude-code").install in mistake(scratch)
        for version, outcome in [("1.0.0", "stored"), ("1.0.0", "unchanged"), ("1.0.1", "stored")]:
            install_claude(scratch, RULED, version)
            assert refreshed(scratch).outcome == outcome
        harmed = first_trial(scratch.write({"CLAUDE.md": "harm"}))
        assert harmed["evidence"]["response"] == "harm good"
        config["agent"]["files"] = {"CLAUDE.md": None}
        result = gated(scratch.write({"passgate.yaml": config}))
    assert (
        as_json(result)["candidate"]["pass_rate"],
        "agent version 1.0.1" in printed(result),
    ) == (1, True)


def test_gemini_cli_may_list_the_same_skills_in_another_order():
    usual = preset("gemini-cli").masks

    def request(*names, masks=usual):
        text = f"By name (Available: {', '.join(map(repr, names))}). Returns the skill's text."
        tool = {"description": text, "parametersJsonSchema": {"enum": list(names)}}
        return essence({"tools": [tool]}, list(map(re.compile, masks)))

    assert request("a-b", "c", "d") == request("d", "a-b", "c") != request("d", "a-b", "e")
    assert request("a", "b", masks=[]) != request("b", "a", masks=[])
