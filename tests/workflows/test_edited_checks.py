"""What a check imports is part of its task, and what it writes is not."""

import pytest

from passgate.running.suites import open_suite
from passgate.suite.fingerprints import import_fingerprints
from support.provider import FakeProvider
from support.shop import Shop, model, tasks

CHECKS = "from rules import is_good\ndef fine(evidence): return is_good(evidence.response)"
PYTHON = [{"type": "python", "function": "checks.py:fine"}]


@pytest.fixture
def shop(scratch):
    with FakeProvider(model) as provider:
        yield Shop(scratch, provider)


def test_a_stricter_module_that_a_check_imports_edits_the_task(shop):
    files = {"checks.py": CHECKS, "rules.py": "def is_good(text): return len(text) > 1"}
    shop.publish(suite=tasks(0, 1, outcome=PYTHON) + tasks(1, 0), files=files, trials=2)
    shop.edit("> 1", "> 9", "rules.py")
    report = shop.check()
    assert report["changes"]["changed"] == ["l0"]
    assert {each["task"]: each["state"] for each in report["replays"]} == {
        "c0": "same",
        "l0": "stale",
    }


def test_a_report_that_a_check_writes_into_the_project_edits_nothing(shop):
    write = "mkdir -p {root}/out/more && echo $$ | tee {root}/out/more/a.xml > {root}/out/junit.xml"
    runs = [["sh", "-c", write], ["true", "{root}/out/junit.xml"], ["true", "{root}/out/more"]]
    suite = tasks(0, 1, outcome=[{"type": "command", "run": each} for each in runs])
    shop.publish(suite=suite, trials=2)
    assert (shop.scratch.root / "out/junit.xml").exists()
    assert shop.check()["changes"]["changed"] == []
    assert shop.run("baseline", "refresh", expect=0)["outcome"] == "unchanged"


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
