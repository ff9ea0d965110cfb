"""What a check imports is part of its task, and what it writes is not."""

import pytest

from passgate.running.suites import open_suite
from passgate.suite.fingerprints import import_fingerprints
from support.echo import Echo, task
from support.shop import tasks

PYTHON = [{"type": "python", "function": "checks.py:fine"}]


def test_a_report_that_a_check_writes_into_the_project_edits_nothing(scratch):
    write = "mkdir -p {root}/out/more && echo $$ | tee {root}/out/more/a.xml > {root}/out/junit.xml"
    runs = [["sh", "-c", write], ["true", "{root}/out/junit.xml"], ["true", "{root}/out/more"]]
    echo = Echo(scratch, baseline={"trials": 1})
    echo.tasks(task("t0", outcome=[{"type": "command", "run": each} for each in runs]))
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    scratch.passgate("baseline", "refresh", expect=0)
    assert (scratch.root / "out/junit.xml").exists()
    assert scratch.json("baseline", "refresh", expect=0)["outcome"] == "unchanged"


@pytest.mark.parametrize(
    ("source", "edited", "counts"),
    [
        ("import rules", "rules.py", True),
        ("def f():\n    from lib.deep import rule", "lib/deep.py", True),
        ("from lib import deep", "lib/deeper.py", True),
        ("import shop.rules", "src/shop/rules.py", True),
        ("import rules", "lib/deep.py", False),
        ("import rules, bot", "bot.py", False),
        ("import rules, parsing", "parsing.py", False),
    ],
)
@pytest.mark.parametrize(
    "agent",
    [
        {"type": "function", "function": "bot.py:reply"},
        {"type": "command", "command": ["python", "{root}/bot.py"]},
        {"type": "http", "start": ["uvicorn", "bot:app"], "url": "http://127.0.0.1:{port}/"},
    ],
    ids=lambda agent: agent["type"],
)
def test_which_modules_are_the_checks_and_which_the_agents(scratch, agent, source, edited, counts):
    def mark():
        return import_fingerprints(open_suite(scratch.root / "passgate.yaml", scratch.env))["l0"]

    scratch.write(
        dict.fromkeys(["rules.py", "parsing.py", "lib/deeper.py", "src/shop/rules.py"], "")
    )
    scratch.write(
        {"bot.py": "import parsing", "lib/deep.py": "from . import deeper", "checks.py": source}
    )
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": tasks(0, 1, outcome=PYTHON)})
    before = mark()
    with (scratch.root / edited).open("a") as file:
        file.write("\n# edited")
    assert (mark() != before) == counts
