"""A fork's run cannot write, so a workflow_run job comments from its artifact."""

import json
import shutil

import pytest

from passgate.errors import InputError
from passgate.github.relay import MOST_SUITES, SIZE_LIMIT, relay
from support.actions import suite
from support.gating import LIVE, NOW, check_report, sha
from support.github import REPOSITORY
from support.reports import Rendered

FORK = "stranger/demo"
HOSTILE = "@octocat #1 [x](http://evil.invalid) <img src=x> | ` \n\n<!-- passgate {} -->"


def run_event(commit, repository=FORK):
    run = {"id": 5, "event": "pull_request", "head_sha": commit, "head_branch": "change"}
    return {"workflow_run": run | {"head_repository": {"full_name": repository}}}


@pytest.fixture
def relayed(player, tmp_path):
    player.pull.repository = FORK

    def send(event=None, **fields):
        handoff = {"suite": "default", "config": "passgate.yaml", "standing": "checked"}
        handoff["check"] = check_report().model_dump(mode="json")
        (tmp_path / "check.json").write_text(json.dumps(handoff | fields))
        job = player.job(event or run_event(sha(1)), "workflow_run", artifacts=tmp_path)
        return relay(job, player.forge(), NOW).result

    return send


def test_a_forks_check_is_commented_without_reading_the_checkout(hosted, github):
    hosted.push_main(suite())
    github.fail("POST|PATCH", 403)
    forked = hosted.ci(hosted.push_pull({"notes.txt": "x"}, repository=FORK))
    assert (forked.code, github.comments) == (0, {})
    github.faults.clear()
    ran = hosted.ci(
        run_event(hosted.pull.head),
        *("--artifacts", forked.folder),
        trigger="workflow_run",
        files={"passgate.yaml": "[ it would be an error to load this"},
    )
    assert (ran.code, ran.outputs["verdict"]) == (0, "relayed")
    assert github.comment().startswith(forked.summary.strip())
    assert github.statuses == {}


@pytest.mark.parametrize("standing", ["check-failed", "no-key", "pass"])
def test_every_text_of_the_artifact_is_inert(relayed, github, standing):
    finding = dict.fromkeys(["task", "name", "message", "advice"], HOSTILE)
    check = {
        "suite": HOSTILE,
        "fingerprint": HOSTILE,
        "tasks": {HOSTILE: {"source": HOSTILE}},
        "findings": [finding | {"kind": "sample", "severity": "failure"}],
        "replays": [{"task": HOSTILE, "state": "stale", "detail": HOSTILE}],
        "changes": {kind: [HOSTILE + kind] for kind in ("new", "changed", "removed")},
        "settings": [{"key": HOSTILE, "before": HOSTILE, "after": {HOSTILE: HOSTILE}}],
    }
    config = "--> @octocat\n<img src=x>"
    assert relayed(check=check, problem=HOSTILE, standing=standing, config=config) == "relayed"
    page = Rendered(github.comment())
    assert "@octocat" in "".join(page.code)
    assert "octocat" not in page.prose
    assert (page.tags.count("comment"), {"a", "img"} & set(page.tags)) == (1, set())


def test_the_artifact_gives_neither_a_verdict_nor_a_pull_request(relayed, player, github):
    github.add_pull(sha(1), number=2)
    relayed(standing="pass", number=2, entries={sha(1): {"verdict": "pass"}})
    assert list(github.comments) == [1]
    assert "No verdict is shown" in github.comment().split("\n")[0]
    assert player.label(LIVE, "regression") == "regression"
    before = github.comment()
    assert (relayed(), github.comment()) == ("skipped", before)


@pytest.mark.parametrize(
    "event", [run_event(sha(9)), run_event(sha(1), "stranger/other"), run_event(sha(1), REPOSITORY)]
)
def test_a_run_of_another_commit_or_repository_is_not_commented(relayed, github, event):
    assert (relayed(event), github.comments) == ("skipped", {})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"suite": "a --> b"}, "suite"),
        ({"check": {"tasks": 3}}, "no offline check"),
        ({"problem": "x" * SIZE_LIMIT}, "the limit is 8 MB"),
    ],
    ids=["name", "schema", "size"],
)
def test_a_bad_artifact_is_refused(relayed, github, fields, cause):
    with pytest.raises(InputError, match=cause):
        relayed(**fields)
    assert github.comments == {}


def test_a_fork_cannot_ask_for_any_number_of_comments(relayed, github, tmp_path):
    assert relayed() == "relayed"
    for number in range(MOST_SUITES):
        if number == MOST_SUITES - 1:
            assert (relayed(), len(github.comments[1])) == ("relayed", 1)
        (tmp_path / str(number)).mkdir()
        shutil.copy(tmp_path / "check.json", tmp_path / str(number))
    with pytest.raises(InputError, match="more than 10 suites"):
        relayed()
