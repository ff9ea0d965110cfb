"""Reuse in the action: `unless-same`, shards, and the warning of a slow decline."""

import shutil

import pytest

from support.agents import bot
from support.gating import LIVE
from support.provider import FakeProvider, fail
from support.shop import CODE, model, tasks

EARLY = 'return ask(*messages, temperature=0.5) and "yes"'


def project(old="", new="", **config):
    files = bot("function", CODE.replace(old, new), baseline={"trials": 6}, **config)
    return files | {"tasks/all.yaml": tasks(), ".gitignore": "__pycache__"}


@pytest.fixture
def provider(hosted):
    with FakeProvider(model) as fake:
        assert hosted.ci(hosted.push_main(project()), env=fake.env()).code == 0
        fake.requests.clear()
        yield fake


@pytest.mark.long
def test_unless_same_spares_only_a_change_that_alters_nothing(hosted, github, provider):
    def verdict(files, setting="unless-same"):
        event = hosted.push_pull(files)
        return hosted.ci(event, env={"PASSGATE_REQUIRE_LIVE": setting}).outputs["verdict"]

    assert verdict(project("said", "heard")) == "checked"
    assert "It alters no request and no grade." in github.comment()
    assert verdict(project("said", "told"), "True") == "inconclusive"
    for files in [
        project('"cancelled"', '"done"'),
        project("Help.", "Harm.", replay={"mask": [r"H\w+"]}),
        project(model={"base_url": "http://x.invalid"}),
        project('"Help."}, prompt]', '"Help."}, prompt]\n        if prompt == "l0": ' + EARLY),
        project("said", "heard") | {"tasks/all.yaml": tasks(0)},
    ]:
        assert verdict(files) == "inconclusive"
    assert provider.requests == []


def sharded(hosted, event, env):
    artifacts = hosted.folder / "artifacts"
    shutil.rmtree(artifacts, ignore_errors=True)
    for number in "12":
        shard = hosted.ci(event, "--shard", f"{number}/2", env=env)
        shutil.copytree(shard.folder, artifacts / shard.outputs["artifact"])
    return hosted.ci(event, "--artifacts", artifacts, env=env).outputs["verdict"]


@pytest.mark.long
def test_shards_reuse_and_are_paired(hosted, github, provider):
    event = hosted.push_pull(project("said", "heard"), labels=[LIVE])
    assert (sharded(hosted, event, provider.env()), provider.requests) == ("pass", [])
    assert "set against the one that it started from" in github.comment()
    event = hosted.push_pull(project('"cancelled"', '"oops"'))
    assert sharded(hosted, event, provider.env()) == "regression"
    assert {len(seen.results) for seen in provider.requests} == {2}
    provider.replies = [lambda seen: "no" if len(seen.results) == 2 else model(seen)]
    event = hosted.push_pull(project('"cancelled"', '"done"'))
    assert sharded(hosted, event, provider.env()) == "pass"
    assert "the provider changed" in github.comment()


@pytest.mark.long
def test_shards_whose_continuations_are_refused_give_way_to_a_fresh_gate(hosted, github, provider):
    def forgetful(seen):
        starts = [each for each in provider.requests if not each.results]
        return model(seen) if starts else fail(400, "unknown tool_call_id")

    provider.replies = [forgetful]
    event = hosted.push_pull(project('"cancelled"', '"done"'), labels=[LIVE])
    assert sharded(hosted, event, provider.env()) == "pass"
    assert "were set aside" in github.comment()
