"""Real gates that block, read as their author would: the comment, and then the page."""

import json
from pathlib import Path

import pytest

from passgate.github.folder import ResultsFolder
from passgate.workflows.run_folder import LastRun
from support import blocked
from support.browser import click, is_in_sight, on_phone, seen, texts
from support.projects import Scratch
from support.provider import FakeProvider
from support.reports import NOW


def gated(make, folder):
    scratch = Scratch(folder)
    with FakeProvider() as provider:
        comment = make(scratch, provider).comment()
    return comment, Path(scratch.passgate("view", expect=0).stdout.strip())


@pytest.fixture(scope="module")
def coding(tmp_path_factory):
    return gated(blocked.coding, tmp_path_factory.mktemp("coding"))


@pytest.fixture(scope="module")
def conversation(tmp_path_factory):
    return gated(blocked.conversation, tmp_path_factory.mktemp("conversation"))


def test_the_comment_shows_the_wrong_line_of_a_file(coding):
    in_sight = coding[0].partition("<details>")[0]
    assert "\n-     amount -= discount(amount, code)\n+ amount -= discount" in in_sight
    assert "with no new request to the model" in in_sight
    assert "Pass rate" not in in_sight


def test_a_phone_shows_the_wrong_file_and_ignores_the_workspaces_path(coding, visit):
    page = visit(coding[1])
    on_phone(page)
    assert texts(page, ".blocked a") == ["apply-discount", "reject-empty"]
    click(page, "#findings a")
    assert is_in_sight(page, ".checks .failed")
    click(page, ".strip .chip:last-child")
    assert texts(page, ".checks .sign") == ["✗", "✓", "✓"]
    line = "amount -= discount(amount, code)"
    assert texts(page, ".file .added code") == [f"    {line}", line]
    assert "/passgate-" in texts(page, ".step.result")[-1]
    assert texts(page, ".marker") == []


def test_the_comment_shows_the_edited_words_and_folds_the_failing_turn(conversation):
    in_sight = conversation[0].partition("<details>")[0]
    assert "after the system prompt changed" in in_sight.splitlines()[0]
    assert "  You handle refunds.\n- Ask before you act.\n+ Be quick.\n" in in_sight
    assert "| `care` | 0.9 | 0.3 |" in conversation[0]
    assert "Turn 2 of 3 in a failed trial" in conversation[0]
    assert "Call refund:" in conversation[0]
    assert "secret" not in conversation[0]


def test_the_page_shows_a_conversation_by_turn_and_speaker(conversation, visit):
    page = visit(conversation[1], "task=refund-scripted&trial=2")
    click(page, ".toggle")
    click(page, ".steps > .earlier summary")
    assert seen(page, ".turn, .speaker") == [
        *["System", "History", "User", "Agent", "Turn 1", "User", "Agent"],
        *["Turn 2 · a check failed here", "User", "Call look_up", "Result of look_up"],
        *["Call refund", "Result of refund", "Agent", "Turn 3", "User", "Agent"],
    ]
    assert {"Score care0.9 → 0.3", "Agent75 tokens, cost $0.00053"} <= {*texts(page, "dl > div")}


def test_the_uploaded_page_has_every_trial_and_nothing_of_a_holdout(conversation, visit, tmp_path):
    private = conversation[1]
    assert "A secret prompt." in private.read_text()
    last = LastRun.model_validate_json(private.with_name("last.json").read_text())
    folder = ResultsFolder(tmp_path, "run.jsonl")
    folder.add_run(last.run_file)
    folder.add_reports(last.comparison, NOW)
    for name in ("report.html", "report.json"):
        assert "secret" not in (tmp_path / name).read_text()
    page = visit(tmp_path / "report.html", "split=holdout")
    click(page, ".row")
    assert texts(page, "#task h1") == ["(holdout 1)blockedbroken"]
    assert "held out" in texts(page, "#task p")[0]
    assert texts(page, "#task :is(.chip, .trial)") == []
    data = json.loads(texts(page, "#data")[0])
    own = [parts for e in data["tasks"] for key, parts in e["trials"].items() if key.isdigit()]
    assert len(own) > 8
    assert all("<pre>" in "".join(data["parts"][each] for each in parts) for parts in own)
