"""`init` on a plugin, a marketplace, a skill or a server, by a stand-in that lists what it gets."""

import json
import shutil
from itertools import pairwise

import pytest

from passgate.host.bubblewrap import can_layer
from support.agents import as_json, first_trial, gated, refreshed, run_suite, suite_of
from support.coding import ANY, install_claude, needs_sandbox

LISTER = """
ask("Hello.")
def below(top):
    found = (f"{folder}/{name}" for folder, folders, names in os.walk(top) for name in names)
    return sorted(os.path.relpath(each, top) for each in found)
home = os.environ["HOME"]
settings = {e: json.load(open(f"{home}/{e}")) for e in below(home) if e.startswith(".claude")}
print(json.dumps({"here": below("."), "home": below(home), "argv": sys.argv} | settings))
"""
TASK = {"id": "a", "prompt": "a", "outcome": ANY, "script": [{"text": "a"}]}
EVALS = {"evals": [{"id": 1, "prompt": "Write.", "expectations": ["It is 42."]}]}
OWN = {"CLAUDE.md": "For contributors.", ".github/workflows/ci.yml": ""}


def skill(name):
    return f"---\nname: {name}\ndescription: >\n  For {name}\n  of any kind.\n---\nWork.\n"


def start(scratch, files, *flags):
    install_claude(scratch, LISTER)
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(files)
    said = scratch.passgate("init", "--preset", "claude-code", *flags, expect=0).stdout
    return suite_of(scratch), said


def given(scratch):
    scratch.write({"tasks/a.yaml": TASK, ".env": "KEY=1", "run.jsonl": "answers"})
    starter = scratch.root / "tasks/starter.yaml"
    starter.unlink(missing_ok=True)
    found = first_trial(scratch, live=False)
    return json.loads(found["evidence"]["response"]), found["agent"]


def test_a_plugin_is_loaded_whole_and_without_the_contributors_instructions(scratch):
    plugin = {".claude-plugin/plugin.json": {"name": "p"}, "hooks/start": "", "lib/a.sh": ""}
    plugin |= {"skills/notes/SKILL.md": skill("notes")}
    suite, _ = start(scratch, plugin | OWN)
    assert "For notes of any kind." in suite.tasks["loads-notes"].prompt
    seen, before = given(scratch)
    assert seen["here"] == []
    assert seen["home"] == sorted(f"plugins/plugin/{each}" for each in (*plugin, "CLAUDE.md"))
    assert seen["argv"][seen["argv"].index("--plugin-dir") + 1].endswith("/plugins/plugin")
    assert given(scratch.write({"hooks/start": "exit 1"}))[1] != before


def test_plugins_whose_folders_have_one_name_are_each_loaded(scratch):
    folders = ("a/tools", "b/tools", "c/tools-2")
    start(scratch, {f"{e}/.claude-plugin/plugin.json": {"name": e[0]} for e in folders})
    seen = given(scratch)[0]
    loaded = [path for flag, path in pairwise(seen["argv"]) if flag == "--plugin-dir"]
    places = ["plugins/tools", "plugins/tools-2", "plugins/tools-2-2"]
    assert ["/".join(path.split("/")[-2:]) for path in loaded] == places
    assert set(seen["home"]) == {f"{place}/.claude-plugin/plugin.json" for place in places}


def test_each_local_plugin_of_a_marketplace_is_enabled(scratch):
    entries = [
        {"name": "a", "source": "./", "skills": ["./skills/notes"]},
        {"name": "b", "source": "./b"},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]
    names = {"skills/notes": "notes", "skills/unlisted": "unlisted", "b/skills/maps": "maps"}
    files = {f"{folder}/SKILL.md": skill(name) for folder, name in names.items()}
    suite, _ = start(
        scratch, files | {".claude-plugin/marketplace.json": {"name": "a", "plugins": entries}}
    )
    assert list(suite.tasks) == ["loads-notes", "loads-maps", "unrelated"]
    settings = given(scratch)[0][".claude/settings.json"]
    assert settings["enabledPlugins"] == {"a@local-0": True, "b@local-0": True}


@pytest.mark.parametrize("config", ["passgate.yaml", "evals/passgate.yaml"])
def test_a_lone_skill_is_found_and_its_evals_become_the_tasks(scratch, config):
    files = {"SKILL.md": skill("notes"), "references/a.md": "", "evals/evals.json": EVALS}
    install_claude(scratch, LISTER)
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(files | {"evals/answer.md": "42"})
    said = scratch.passgate("init", "--preset", "claude-code", "--config", config).stdout
    assert "need a judge" in said
    assert list(suite_of(scratch, config=config).tasks) == ["notes/1"]
    scratch.write({config.replace("passgate", "tasks/a"): TASK})
    seen = json.loads(first_trial(scratch, live=False, config=config)["evidence"]["response"])
    assert seen["here"] == [f".claude/skills/notes/{e}" for e in ("SKILL.md", "references/a.md")]


def test_a_folder_of_skills_is_given_flat_and_without_keys_or_results(scratch):
    files = {"skills/writing/notes/SKILL.md": skill("notes"), ".gitignore": "*.log"}
    start(scratch, files | {"skills/writing/notes-workspace/answers.md": ""})
    scratch.commit({"skills/meta/notes/SKILL.md": skill("notes"), "skills/common.md": ""})
    scratch.write({f"skills/meta/notes/{name}": "" for name in (".env", "a.log", "new.md")})
    names = ["common.md", "notes-2/SKILL.md", "notes/SKILL.md", "notes/new.md"]
    assert given(scratch)[0]["here"] == [f".claude/skills/{name}" for name in names]


@pytest.mark.parametrize("text", ["{", json.dumps({"name": "A B", "plugins": [{"source": "./"}]})])
def test_a_marketplace_that_nobody_can_add_loads_nothing(scratch, text):
    market = {"name": "a", "plugins": [{"name": "p", "source": "./"}]}
    start(scratch, {".claude-plugin/plugin.json": {}, ".claude-plugin/marketplace.json": market})
    assert ".claude/settings.json" in given(scratch)[0]
    seen = given(scratch.write({".claude-plugin/marketplace.json": text}))[0]
    assert (".claude/settings.json" in seen, "--plugin-dir" in seen["argv"]) == (False, False)


def test_two_skills_of_one_name_keep_their_evals_and_doctor_is_content(scratch):
    files = {f"{e}/.claude-plugin/plugin.json": {"name": e} for e in "ab"}
    files |= {f"{e}/skills/notes/SKILL.md": skill("notes") for e in "ab"}
    suite, _ = start(scratch, files | {f"{e}/skills/notes/evals/evals.json": EVALS for e in "ab"})
    assert list(suite.tasks) == ["notes/1", "2/notes/1"]
    said = scratch.passgate("doctor", expect=0).stdout
    assert ("only --live can grade it" in said, "were not offered" in said) == (True, True)


def test_harm_to_a_skills_file_that_a_task_copies_is_a_regression(scratch):
    agent = {"type": "command", "command": ["cat", "in.md"], "files": {"skill": "skill"}}
    task = {"id": "a", "prompt": "a", "copies": {"in.md": "skill/template.md"}}
    task["outcome"] = [{"type": "equals", "value": "good"}]
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(
        {"passgate.yaml": {"agent": agent}, "tasks/a.yaml": task, "skill/template.md": "good"}
    )
    refreshed(scratch)
    result = as_json(gated(scratch.write({"skill/template.md": "bad"})))
    assert (result["verdict"], result["changes"]["changed"]) == ("regression", [])


def test_files_may_name_the_whole_repository(scratch):
    install_claude(scratch, LISTER)
    config = {"agent": {"preset": "claude-code", "files": {".claude/skills/a": "."}}}
    scratch.write({"SKILL.md": "", "passgate.yaml": config, "tasks/starter.yaml": ""})
    scratch.git("init", "-q", "-b", "main")
    assert given(scratch)[0]["here"] == [".claude/skills/a/SKILL.md"]


def test_tests_that_cannot_be_read_are_named_and_a_skill_without_any_gets_a_task(scratch):
    files = {f"skills/{name}/SKILL.md": skill(name) for name in "abc"}
    files |= {"skills/a/evals/evals.json": EVALS, "skills/b/evals/evals.json": [{"prompt": "a"}]}
    suite, said = start(scratch, files | OWN, "--judge", "other")
    assert "skills/b/evals/evals.json are left out: the eval has no" in said
    assert (list(suite.tasks), suite.config.judge.name) == (["a/1", "loads-b", "loads-c"], "other")


def test_tests_that_the_agent_could_not_take_are_left_out(scratch):
    chat = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]
    tests = [{"assert": [{"type": "contains", "value": "a"}]}]
    scratch.write({"promptfooconfig.yaml": {"prompts": [json.dumps(chat)], "tests": tests}})
    said = scratch.passgate("init", "--url", "http://127.0.0.1:9/chat", expect=0).stdout
    assert "are left out: the service would not get it" in said
    assert "capital" in suite_of(scratch).tasks


SERVERS = [
    (
        {
            "pyproject.toml": '[project]\nscripts = {mcp-server-time = "clock.cli:main"}',
            "src/clock/cli.py": "from mcp.server import Server",
        },
        "time",
        "import clock.cli; clock.cli.main()",
    ),
    (
        {"package.json": {"name": "@a/notes-mcp", "bin": "cli.js"}, "cli.js": "new McpServer()"},
        "notes",
        "/cli.js",
    ),
    ({"weather.py": "app = FastMCP('a')"}, "weather", "/weather.py"),
]


@pytest.mark.parametrize(("files", "name", "ending"), SERVERS)
def test_a_server_is_started_as_its_users_start_it(scratch, files, name, ending):
    suite, _ = start(scratch, files | OWN)
    assert suite.tasks[f"calls-{name}"].behavior[0].name == f"mcp__{name}__*"
    seen = given(scratch)[0]
    assert seen["here"] == []
    assert seen[".claude.json"]["mcpServers"][name]["args"][-1].endswith(ending)


def test_an_ordinary_repository_keeps_its_instructions(scratch):
    files = {"tests/skills/a/SKILL.md": "", "tests/server.py": "FastMCP('a')", "app.py": ""}
    suite, _ = start(scratch, files | OWN | {".claude/skills/b/SKILL.md": skill("b")})
    assert "capital" in suite.tasks
    assert given(scratch)[0]["here"] == [".claude/skills/b/SKILL.md", "CLAUDE.md"]


STARTER = """
import subprocess
server = json.load(open(".mcp.json"))["mcpServers"]["a"]
ask("Hello.")
print(subprocess.check_output([server["command"], *server["args"]], text=True), os.listdir("."))
"""
PROGRAMS = {
    "python": {
        ".mcp.json": {"mcpServers": {"a": {"command": "python3", "args": ["-m", "hints"]}}},
        "hints/__main__.py": "from . import words  # .env\nprint(words.TEXT, '.env')",
        "hints/words.py": "import os\nTEXT = open(os.path.join('hints', 'words.txt')).read()",
        "hints/words.txt": "It runs.",
    },
    "node": {
        ".mcp.json": {"mcpServers": {"a": {"command": "node", "args": ["mcp/main.js"]}}},
        "mcp/main.js": "console.log(require('./words'), '.env')",
        "mcp/words.js": "module.exports = require('package')",
        "node_modules/package/index.js": "module.exports = 'It runs.'",
    },
}


@needs_sandbox
@pytest.mark.parametrize("language", PROGRAMS)
def test_a_server_that_the_settings_start_has_its_modules_data_and_packages(scratch, language):
    if language == "node" and not shutil.which("node"):
        pytest.skip("Node is not installed")
    install_claude(scratch, STARTER)
    config = {"agent": {"preset": "claude-code"}, "sandbox": True}
    scratch.git("init", "-q", "-b", "main")
    files = {"passgate.yaml": config, "tasks/a.yaml": TASK, "other.py": "", ".env": "KEY=1"}
    scratch.commit(PROGRAMS[language] | files | {".gitignore": "node_modules\n.env"})
    trial = first_trial(scratch, live=False)
    assert trial["status"] == "pass", trial["reasons"]
    said, _, listed = trial["evidence"]["response"].partition("\n")
    assert (said, ".env" in listed, "other.py" in listed) == ("It runs. .env", False, False)


WRITER = """
import subprocess
server = json.load(open(os.path.expanduser("~/.claude.json")))["mcpServers"]["weather"]
ask("Hello.")
print(subprocess.check_output([server["command"], *server["args"]], text=True))
"""
LOGGER = """
import os  # FastMCP(
here = os.path.dirname(__file__)
open(f"{here}/log", "x").close()
print(os.listdir(f"{here}/examples/a"))
"""


@needs_sandbox
def test_a_server_can_write_beside_its_code_and_sees_no_evals(scratch):
    if not can_layer(scratch.env["PATH"], scratch.root):
        pytest.skip("bubblewrap has no overlays here")
    files = {"examples/a/SKILL.md": "", "examples/a/evals/evals.json": EVALS}
    start(scratch, files | {"weather.py": LOGGER})
    install_claude(scratch, WRITER)
    config = (scratch.root / "passgate.yaml").read_text() + "sandbox: true\n"
    scratch.write({"passgate.yaml": config, "tasks/starter.yaml": TASK})
    trials = run_suite(scratch, live=False, trials=2).trials[:2]
    assert [each["evidence"]["response"] for each in trials] == ["['SKILL.md']"] * 2
    assert not (scratch.root / "log").exists()
