"""Run the examples of the README and of the pages that have no test of their own."""

import re
import shlex
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

import passgate
from passgate.suite.config import Config
from support.echo import Echo
from support.projects import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
AGENT = """
    import sys

    prompt = sys.stdin.read()
    answers = {"France": "Paris", "17": "42", "apples": '{"item": "apple", "count": 3}'}
    print(next(answer for word, answer in answers.items() if word in prompt))
"""


def blocks(page, language):
    text = (REPOSITORY / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.long
def test_the_readme_leads_to_a_blocked_regression(scratch):
    scratch.write({"agent.py": AGENT}).git("init", "-q")
    [steps] = [block for block in blocks("README.md", "sh") if "passgate init" in block]
    _install, *commands, last = [
        shlex.split(line, comments=True) for line in steps.splitlines() if line[0] != "#"
    ]
    assert len(commands) + 2 <= 6
    for program, *arguments in commands:
        scratch.git(*arguments) if program == "git" else scratch.passgate(*arguments, expect=0)
    scratch.write({"agent.py": AGENT.replace("Paris", "Lyon")})
    assert scratch.json(*last[1:], expect=1)["broken_tasks"] == ["capital"]
    assert scratch.git("status", "--short") == "M agent.py"


def test_the_reference_shows_every_key_with_its_default():
    shown = YAML(typ="safe").load(blocks("docs/reference.md", "yaml")[0])
    defaults = Config.model_validate({"agent": {}, "model": {}}).model_dump(mode="json")
    elsewhere = "".join(
        (REPOSITORY / f"docs/{page}.md").read_text() for page in ("agents", "sandbox", "gateway")
    )
    for key in defaults["agent"].keys() - shown["agent"].keys():
        assert re.search(rf"[`.]{key}[`:]|  {key}:", elsewhere), key
        del defaults["agent"][key]
    assert shown | {"judge": None, "user": None, "variants": {}, "sandbox": None} == defaults
    assert list(Config.model_validate(shown).variants) == ["terse"]


def test_the_python_example_runs():
    [example] = blocks("docs/reference.md", "python")
    names = {}
    exec(example, names)
    assert names["SequentialGate"] is passgate.SequentialGate


def test_the_baseline_commands_run(scratch):
    commit = Echo(scratch, tasks=1).publish()
    for line in blocks("docs/baselines.md", "sh")[0].splitlines():
        assert commit[:7] in scratch.passgate(*line.split()[1:], expect=0).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.long
def test_the_demo_passes_noise_and_a_free_refactor_and_blocks_a_break(scratch):
    command = [sys.executable, REPOSITORY / "scripts/demo.py"]
    done = subprocess.run(command, env=scratch.env, capture_output=True, text=True, check=True)
    assert "is made up" in done.stdout
    codes, paid = zip(*re.findall(r"exit code (\d); (\d+) requests", done.stdout), strict=True)
    assert (codes, [int(each) > 0 for each in paid]) == (tuple("0001"), [True, True, False, True])
    assert "Change in pass rate: -" in done.stdout.partition("== 3.")[0]
    assert "**4 tasks, one cause.**" in done.stdout
