import pytest

from support.actions import Hosted, results, suite
from support.gating import Player
from support.github import FakeGitHub

LACKING = {"statuses": "comments", "comment": "statuses|/pulls/|graphql"}


@pytest.fixture(scope="session")
def server():
    with FakeGitHub() as fake:
        yield fake


@pytest.fixture
def github(server):
    server.reset()
    return server


@pytest.fixture
def player(github):
    return Player(github)


@pytest.fixture(params=["statuses", "comment"])
def anywhere(request, player):
    """A player whose verdicts only one of the two places can keep."""
    player.github.fail(LACKING[request.param], 404)
    return player


@pytest.fixture
def hosted(tmp_path, github):
    return Hosted(tmp_path, github)


@pytest.fixture(scope="session")
def measured_once(tmp_path_factory, server):
    hosted = Hosted(tmp_path_factory.mktemp("measured"), server)
    ran = hosted.ci(hosted.push_main(suite()))
    assert (ran.code, ran.spent, ran.outputs["verdict"]) == (0, 48, "refreshed")
    return hosted


@pytest.fixture
def measured(measured_once, tmp_path, github):
    """A repository whose main has a baseline."""
    return Hosted(tmp_path, github, copy_of=measured_once)


@pytest.fixture(scope="session")
def imported_once(tmp_path_factory, server):
    hosted = Hosted(tmp_path_factory.mktemp("imported"), server)
    event = hosted.push_main({"a": "no config"})
    assert hosted.ci(event, "--results", "results.csv", files=results()).code == 0
    return hosted


@pytest.fixture
def imported(imported_once, tmp_path, github):
    """A repository whose main has another tool's results for a baseline."""
    return Hosted(tmp_path, github, copy_of=imported_once)
