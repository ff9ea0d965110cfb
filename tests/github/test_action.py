"""The action, the command and the manual agree, and the workflows keep a required check honest."""

import re

import pytest
from ruamel.yaml import YAML

from passgate.cli.ci import ci
from support.actions import results
from support.projects import REPOSITORY

WORKFLOWS = REPOSITORY / ".github/workflows"
MANUAL = (REPOSITORY / "docs/github.md").read_text()


def load(source):
    return YAML(typ="safe").load(source)


ACTION = load(REPOSITORY / "action.yml")


def test_each_option_of_ci_is_an_input_with_the_same_default():
    (step,) = [step for step in ACTION["runs"]["steps"] if step.get("id") == "ci"]
    for option in ci.params:
        name = option.opts[0].removeprefix("--")
        assert step["env"][f"PASSGATE_{option.name.upper()}"] == f"${{{{ inputs.{name} }}}}"
        if isinstance(option.default, str):
            assert ACTION["inputs"][name]["default"] == option.default


def test_the_action_reads_the_outputs_that_ci_writes(imported):
    event = imported.push_pull({"b": "c"})
    ran = imported.ci(event, "--results", "results.csv", files=results())
    assert set(re.findall(r"steps\.ci\.outputs\.([\w-]+)", str(ACTION))) == ran.outputs.keys()


def test_the_steps_after_the_verdict_follow_a_red_one_and_change_none():
    steps = ACTION["runs"]["steps"]
    later = steps[[step.get("id") for step in steps].index("ci") + 1 :]
    for step in later:
        assert step["if"].startswith("always() && ")
        assert step.get("continue-on-error") or step["run"].startswith("echo")


def test_the_manual_lists_every_input_and_output():
    assert [
        name for name in ACTION["inputs"] | ACTION["outputs"] if f"`{name}`" not in MANUAL
    ] == []


@pytest.mark.parametrize(
    ("workflow", "job"), [("passgate.yml", "gate"), ("passgate-sharded.yml", "verdict")]
)
def test_a_required_job_is_never_skipped(workflow, job):
    required = load(WORKFLOWS / workflow)["jobs"][job]
    assert required.get("if") == ("always()" if "needs" in required else None)


def test_the_setup_steps_cover_a_private_copy_and_a_forced_sharded_refresh():
    assert "Settings → Actions → General → Access" in " ".join(MANUAL.split())
    blocks = [load(each) for each in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)]
    [refresh] = [each["refresh"] for each in blocks if "refresh" in each]
    assert refresh["with"] == {"force": "${{ inputs.force || false }}"}
