"""Rate limits, retries, paging and credentials."""

import base64
import time
from contextlib import suppress

import pytest

from passgate.errors import GitHubError, InputError, UsageError
from passgate.github import api
from passgate.github.api import PATIENCE_SECONDS, connect
from passgate.github.comment import obstacle
from passgate.github.events import EventPayload, read_event
from passgate.github.job import ActionJob, Inputs
from passgate.github.verdicts import JobResult
from passgate.host.git import Git
from support.gating import LIVE, Player, sha
from support.github import FakeGitHub


@pytest.mark.parametrize(
    ("status", "options", "waits"),
    [
        (403, {"headers": {"Retry-After": "7"}}, [7, 7]),
        (429, {"headers": {"Retry-After": "0"}}, [1, 1]),
        (403, {"message": "You have exceeded a secondary rate limit"}, [60, 120]),
        (502, {}, [0.5, 1]),
    ],
)
def test_limits_and_hiccups_are_waited_out(player, github, status, options, waits):
    github.fail("/pulls/1", status, times=2, **options)
    assert player.forge().pull_request(1).head.sha == sha(1)
    assert player.waits == waits


def test_a_spent_limit_is_waited_out_only_within_the_bound(player, github):
    def spent_for(seconds):
        return {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + seconds}

    github.fail("/pulls/1", 403, times=1, headers=spent_for(PATIENCE_SECONDS - 1))
    assert player.forge().pull_request(1)
    github.fail("/pulls/1", 403, headers=spent_for(3000))
    with pytest.raises(GitHubError, match="rate limited"):
        player.forge().pull_request(1)
    assert len(player.waits) == 1


def test_the_token_does_not_follow_a_link_to_another_server(player, github):
    with FakeGitHub() as other:
        github.link_url = other.server_url
        for number in range(101):
            github.add_comment(1, str(number), "someone")
        with pytest.raises(GitHubError, match="another host"):
            player.forge().own_comments(1)
        assert other.exchanges == []


def test_a_reply_that_is_no_list_is_not_taken_for_an_empty_one(player, github):
    github.fail("GET .*/comments", 200)
    assert player.label(LIVE) == "outage"


def test_without_a_token_it_warns_and_follows_the_gate(github):
    with connect("") as client:
        player = Player(github, client)
        assert player.label(LIVE, "regression") == "regression"
    assert "GITHUB_TOKEN is not set" in player.ending.warnings[0]


def test_git_gets_the_token_for_the_server_alone(scratch):
    scratch.git("init", "-q")
    scratch.git("config", "http.https://ghe.invalid/.extraheader", "AUTHORIZATION: persisted")
    theirs = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "kept"}
    ours = {"GITHUB_SERVER_URL": "https://ghe.invalid", "GITHUB_TOKEN": "t0ken"}
    job = ActionJob("push", EventPayload(), Inputs(), scratch.env | theirs | ours)
    git = Git(scratch.root, job.environ_for_git())
    header = git.run("config", "--get-urlmatch", "http.extraheader", "https://ghe.invalid/o/r")
    assert base64.b64decode(header.split()[-1]) == b"x-access-token:t0ken"
    assert git.ask("config", "--get-urlmatch", "http.extraheader", "https://other.invalid") is None
    assert git.run("config", "a.b") == "kept"


def test_a_malformed_event_names_its_file_and_field(tmp_path):
    path = tmp_path / "event.json"
    path.write_text('{"pull_request": {"head": {"sha": "--upload-pack=x"}}}')
    with pytest.raises(InputError, match=r"event\.json.*pull_request\.head\.sha"):
        read_event(path)


def test_inputs_that_exclude_each_other_are_refused(tmp_path):
    with pytest.raises(UsageError, match="only one of"):
        Inputs(results=tmp_path, artifacts=tmp_path)


@pytest.mark.parametrize(("seconds", "is_waited"), [(PATIENCE_SECONDS, True), (181, False)])
def test_the_longest_wait(player, github, seconds, is_waited):
    github.fail("/pulls/1", 429, times=1, headers={"Retry-After": seconds})
    with suppress(GitHubError):
        player.forge().pull_request(1)
    assert player.waits == [seconds] * is_waited


def test_a_list_may_have_only_so_many_pages(player, github, monkeypatch):
    monkeypatch.setattr(api, "_MAX_PAGES", 2)
    for _ in range(200):
        github.add_comment(1, "", github.login)
    assert len(player.forge().own_comments(1)) == 200
    github.add_comment(1, "", github.login)
    with pytest.raises(GitHubError, match="more than 2 pages"):
        player.forge().own_comments(1)


def test_an_event_may_be_only_so_large(tmp_path):
    with (path := tmp_path / "event.json").open("wb") as file:
        file.truncate(32 * 1024 * 1024 + 1)
    with pytest.raises(InputError, match="the limit is 32 MB"):
        read_event(path)


def test_a_long_problem_is_shortened():
    shortened = ["…" in obstacle(JobResult.OUTAGE, "x" * size) for size in (1_000, 1_001)]
    assert shortened == [False, True]
