import asyncio
import json
import os
import re
import shlex
from contextlib import chdir
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from passgate.cli import main
from passgate.errors import UsageError
from passgate.running.suites import open_suite
from passgate.storage.runfile import Output
from passgate.suite.documents import YamlFile
from passgate.suite.presets import NAMES, preset
from passgate.workflows.check.graders import examine_graders
from passgate.workflows.run import run
from passgate.workflows.scaffold.command_paths import rooted_command
from passgate.workflows.scaffold.starting import WORKFLOWS
from support.agents import bot
from support.projects import REPOSITORY


def init(scratch, *words, expect=0):
    """Its output. It runs in this process, where the templates and schemas are built once."""
    with patch.dict(os.environ, scratch.env, clear=True), chdir(scratch.root):
        done = CliRunner().invoke(main, ["init", *words])
    assert done.exit_code == expect, done.output
    return done.output


def suite_of(scratch):
    return open_suite(scratch.root / "passgate.yaml", scratch.env)


def data(scratch, name):
    return YamlFile(scratch.root / name).data


def contents(scratch):
    return {path: path.read_bytes() for path in scratch.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("arguments", [[], ["--command", "python agent.py"]])
def test_the_result_passes_check_and_its_own_schemas(scratch, arguments):
    scratch.write({"agent.py": "raise SystemExit('not run offline')"})
    assert "passgate check" in init(scratch, *arguments)
    assert asyncio.run(examine_graders(suite_of(scratch), strict=True)).passed
    for path in (scratch.root / "passgate.yaml", scratch.root / "tasks/starter.yaml"):
        schema = re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        Draft202012Validator(json.loads((path.parent / schema).read_text())).validate(
            YamlFile(path).data
        )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("command", "--command 'python bot.py'"),
        ("function", "--function bot.py:reply --build true"),
        ("http", "--start 'python bot.py {port}' --url /chat --answer reply.0.text"),
    ],
)
def test_an_agent_of_any_type_is_put_behind_the_gateway(scratch, kind, options):
    scratch.write(
        {"bot.py": bot(kind, "def reply(prompt): return ask(prompt)['content']")["bot.py"]}
    )
    init(scratch, *shlex.split(options))
    summary = asyncio.run(
        run(suite_of(scratch), Output(scratch.root / "run.jsonl"), live=False, trials=1)
    )
    assert summary.figures.passed == 3


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_an_sdks_usual_key_becomes_a_providers(scratch, provider):
    key = f"{provider.upper()}_API_KEY"
    init(scratch, "--command", "bot", "--env", key, "--env", "DB")
    config = data(scratch, "passgate.yaml")
    assert (config["providers"], config["agent"]["env"]) == (
        {provider: {"api_key_env": key}},
        ["DB"],
    )


@pytest.mark.parametrize(("files", "more"), [(12, False), (13, True)])
def test_only_the_first_instructions_are_listed(scratch, files, more):
    names = [f"{number}.md" for number in range(files - 1)]
    scratch.write(dict.fromkeys(names, "") | {"CLAUDE.md": " ".join(f"@{e}" for e in names)})
    assert (", 1 more." in init(scratch, "--preset", "claude-code")) is more


@pytest.mark.parametrize("name", NAMES)
def test_a_presets_config_names_only_what_no_run_would_find(scratch, name):
    known = preset(name)
    assert known.install.endswith(known.version)
    scratch.write({"AGENTS.md": "See @docs/more.md, or mail a@b.md."})
    scratch.write(dict.fromkeys(["docs/more.md", "b.md", ".agents/skills/a/SKILL.md"], ""))
    if not known.chooses_model:
        assert "needs --model" in init(scratch, "--preset", name, expect=2)
    model = None if known.chooses_model else "mine"
    flags = ["--model", model] if model else []
    printed = init(scratch, "--preset", name, *flags)
    config = suite_of(scratch).config
    assert (config.agent.files, config.agent.skills) == ({}, None)
    reads_it = any(each.endswith("AGENTS.md") for each in known.reads)
    assert ("docs/more.md" in printed, "b.md" in printed) == (reads_it, False)
    workflow = (scratch.root / ".github/workflows/passgate.yml").read_text()
    assert ("apparmor_parser" in workflow, config.live_sandbox.network) == (True, False)
    assert (known.model.name, config.model.name, config.sandbox) == (None, model, None)
    # aider needs a Python below 3.13, and the runner's own is newer.
    pinned = 'python-version: "3.12"' in workflow and 'pipx install --python "$PYTHON"' in workflow
    assert pinned == known.install.startswith("pip")


@pytest.mark.parametrize(
    ("options", "required", "sandboxed"),
    [
        ([], "unless-same", True),
        (["--function", "a.py:f"], "unless-same", False),
        (["--command", "cat"], None, False),
    ],
)
def test_the_config_restates_no_default_and_the_workflow_fits_the_agent(
    scratch, options, required, sandboxed
):
    init(scratch.write({"a.py": ""}), *options)
    assert data(scratch, "passgate.yaml").keys() <= {"tasks", "agent", "model"}
    steps = data(scratch, ".github/workflows/passgate.yml")["jobs"]["gate"]["steps"]
    assert steps[-1].get("with", {}).get("require-live") == required
    assert ("bubblewrap" in str(steps)) == sandboxed


def test_nothing_is_overwritten(scratch):
    scratch.write({"passgate.yaml": "agent: {}\n", ".github/workflows/passgate.yml": "mine"})
    before = contents(scratch)
    printed = init(scratch, "--command", "cat")
    after = contents(scratch)
    assert before.items() < after.items()
    assert "Kept passgate.yaml" in printed
    assert not (scratch.root / "tasks").exists()
    assert "Wrote" not in init(scratch)
    assert contents(scratch) == after


def test_a_tasks_folder_of_another_kind_is_left_alone(scratch):
    scratch.write({"tasks/deploy.yml": "- hosts: all\n"})
    init(scratch)
    assert data(scratch, "passgate.yaml")["tasks"] == "passgate-tasks"
    assert (scratch.root / "passgate-tasks/starter.yaml").is_file()


def test_the_workflows_are_those_that_this_repository_uses(scratch):
    init(scratch, "--action", "./")
    for name in WORKFLOWS:
        path = f".github/workflows/{name}"
        assert data(scratch, path) == YamlFile(REPOSITORY / path).data


def test_the_workflows_fit_the_repository(scratch):
    scratch.git("init", "-q", "-b", "trunk")
    scratch.write({"agent.py": ""})
    options = ["--config", "evals/gate.yaml", "--action", "acme/passgate@v1", "--env", "MY_KEY"]
    init(scratch, "--command", 'python agent.py "it\'s: #1" null 07', *options)
    command = data(scratch, "evals/gate.yaml")["agent"]["command"]
    assert command == ["python", "{root}/../agent.py", "it's: #1", "null", "07"]
    workflow = data(scratch, ".github/workflows/passgate-baseline.yml")
    assert workflow["on"]["push"]["branches"] == ["trunk"]
    assert workflow["jobs"]["refresh"]["steps"][-1] == {
        "uses": "acme/passgate@v1",
        "with": {"config": "evals/gate.yaml", "force": "${{ inputs.force || false }}"},
        "env": {"EVAL_API_KEY": "${{ secrets.EVAL_API_KEY }}", "MY_KEY": "${{ secrets.MY_KEY }}"},
    }


@pytest.mark.parametrize(
    "arguments",
    [
        ["--env", "KEY=secret"],
        ["--action", "a: b"],
        ["--command", "a | b"],
        ["--function", "none.py:f"],
        ["--url", "/chat"],
        ["--start", "serve"],
        ["--model", "mine", "--command", "cat"],
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(scratch, arguments):
    said = init(scratch, *arguments, expect=2)
    assert arguments[0] in said
    assert "secret" not in said
    assert contents(scratch) == {}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("python agent.py {prompt}", ["python", "{root}/agent.py", "{prompt}"]),
        ("./agent.py --rules='my rules.md'", ["{root}/agent.py", "--rules={root}/my rules.md"]),
        ("node ROOT/test/a.js ./test", ["node", "{root}/test/a.js", "{root}/test"]),
        ("npm test", ["npm", "test"]),
        ("sh out.txt", ["sh", "out.txt"]),
        ("/bin/sh -c true", ["/bin/sh", "-c", "true"]),
        ("MODE=fast python agent.py", ["env", "MODE=fast", "python", "{root}/agent.py"]),
        ("python -m agent", ["env", "PYTHONPATH={root}", "python", "-m", "agent"]),
        ("python -m installed", ["python", "-m", "installed"]),
    ],
)
def test_a_command_keeps_working_in_a_workspace(scratch, monkeypatch, command, words):
    scratch.write(dict.fromkeys(["agent.py", "my rules.md", "test/a.js", "sh"], ""))
    monkeypatch.chdir(scratch.root)
    command = command.replace("ROOT", str(scratch.root))
    assert rooted_command(command, scratch.root, scratch.env) == words


@pytest.mark.parametrize(
    ("command", "cause"), [(" ", "it is empty"), ("a 'b", "closing quotation")]
)
def test_a_command_that_cannot_be_split(tmp_path, command, cause):
    with pytest.raises(UsageError, match=cause):
        rooted_command(command, tmp_path, {})
