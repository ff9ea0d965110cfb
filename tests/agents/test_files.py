"""`agent.files`, `agent.home`, and presets with a stand-in for their program."""

import re

import pytest

from passgate.recordings.matching import essence
from passgate.suite.presets import preset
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


@pytest.mark.parametrize("file", ["docs/rules.md", "skills/a/SKILL.md"])
def test_an_edit_to_the_agents_files_is_a_change_of_the_agent(scratch, file):
    files = {"CLAUDE.md": "CLAUDE.md", "~/.claude/skills": "skills"}
    scratch.git("init", "-q", "-b", "main")
    (scratch.root / "CLAUDE.md").symlink_to("docs/rules.md")
    scratch.write(command(files=files, watch=[]))
    scratch.commit({"docs/rules.md": "good", "skills/a/SKILL.md": "good"})
    assert scratch.json("baseline", "refresh")["summary"]["pass_rate"] == 1
    scratch.write({file: "harm"})
    result = scratch.json("gate", "--live", "--base", "main", expect=1)
    assert (result["changes"]["changed"], result["runs"]["control"]["pass_rate"]) == ([], 1)
    scratch.commit()
    assert scratch.json("baseline", "refresh")["summary"]["pass_rate"] == 0


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({"files": {"../a": "a"}}, "leaves the workspace"),
        ({"files": {"~/../a": "a"}}, "leaves the workspace"),
        ({"files": {"a": "gone"}}, "there is no file or folder 'gone'"),
        ({"files": {"a": "."}}, "must not see"),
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
    assert said in scratch.passgate("check", expect=2).stderr


RULED = """
rules = open("CLAUDE.md").read() if os.path.exists("CLAUDE.md") else "good"
print(ask(rules + " " + sys.argv[-1])["content"])
"""


def test_a_presets_version_and_new_instructions_are_part_of_the_agent(scratch):
    scratch.git("init", "-q", "-b", "main")
    config = {"agent": {"preset": "claude-code", "args": "--flag good", "watch": []}}
    tasks = [each | {"files": {}} for each in TASKS]
    scratch.commit({"passgate.yaml": config | {"baseline": {"trials": 4}}, "tasks/a.yaml": tasks})
    with FakeProvider(lambda seen: seen.prompt) as provider:
        scratch.env |= provider.env() | {
            "PATH": f"{scratch.env['PATH'].split(':')[0]}:/usr/bin:/bin"
        }
        missing = scratch.passgate("baseline", "refresh", expect=2).stderr
        assert preset("claude-code").install in missing
        for version, outcome in [("1.0.0", "stored"), ("1.0.0", "unchanged"), ("1.0.1", "stored")]:
            install_claude(scratch, RULED, version)
            assert scratch.json("baseline", "refresh")["outcome"] == outcome
        scratch.write({"CLAUDE.md": "harm"})
        assert "agent version 1.0.1" in scratch.passgate("gate", "--live", expect=1).stdout
        config["agent"]["files"] = {"CLAUDE.md": None}
        scratch.write({"passgate.yaml": config}).passgate("gate", "--live", expect=0)


def test_gemini_cli_may_list_the_same_skills_in_another_order():
    usual = preset("gemini-cli").masks

    def request(*names, masks=usual):
        text = f"By name (Available: {', '.join(map(repr, names))}). Returns the skill's text."
        tool = {"description": text, "parametersJsonSchema": {"enum": list(names)}}
        return essence({"tools": [tool]}, list(map(re.compile, masks)))

    assert request("a-b", "c", "d") == request("d", "a-b", "c") != request("d", "a-b", "e")
    assert request("a", "b", masks=[]) != request("b", "a", masks=[])
