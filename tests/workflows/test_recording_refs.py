"""Recordings lie under refs of their own, which the remote may refuse or lose."""

import pytest

from support.projects import Scratch, refuse_pushes
from support.pushes import COMMENT, shop_files, starts
from support.shop import Shop, tasks


@pytest.fixture
def shop(scratch, provider):
    shop = Shop(scratch, provider)
    shop.remote = scratch.with_remote()
    scratch.commit(shop_files(suite=tasks(0, 2)))
    return shop


def cloned(shop):
    shop.scratch.git("push", "-q", "origin", "main")
    clone = Scratch(shop.scratch.root.with_name("clone"), shop.scratch.env)
    shop.scratch.git("clone", "-q", shop.remote.as_uri(), clone.root)
    return clone


def refs(scratch):
    return scratch.git("for-each-ref", "--format=%(refname)", "refs/passgate").split()


def test_a_clone_has_no_recording_and_fetches_those_of_one_baseline(shop):
    for edit in ("Be helpful.", "Be kind."):
        shop.scratch.write(shop_files(("Help.", edit), suite=tasks(0, 2)))
        shop.refresh()
    clone = cloned(shop)
    assert "Be kind." not in clone.git("log", "-p", "origin/passgate-baseline")
    assert "--fetch gets them" in clone.passgate("check", expect=0).stdout
    assert clone.json("check", "--fetch", expect=0)["touch"]["same"]
    assert (len(refs(clone)), len(refs(shop.scratch))) == (1, 2)
    assert clone.json("check", expect=0)["touch"]["same"]


def test_a_rule_against_the_branch_is_found_before_paying(shop):
    refuse_pushes(shop.remote, when='[ "$ref" = refs/heads/passgate-baseline ]', saying="ruleset")
    said = shop.scratch.passgate("baseline", "refresh", env=shop.env, expect=3).stderr
    assert ("ruleset" in said, shop.provider.requests) == (True, [])
    assert shop.scratch.git("ls-remote", "origin") == ""


def test_a_remote_that_refuses_the_refs_gets_a_full_baseline(shop):
    refuse_pushes(shop.remote, when='[ "${ref#refs/heads/}" = "$ref" ]')
    said = shop.scratch.passgate("baseline", "refresh", env=shop.env, expect=0).stderr
    assert said.index("refuses refs below refs/passgate/") < said.index("live trials")
    assert starts(shop.provider.requests) == 2 * 10
    assert (shop.refresh()["outcome"], shop.paid) == ("unchanged", [])
    shop.scratch.write(shop_files(COMMENT, suite=tasks(0, 2)))
    assert (shop.gate()["verdict"], bool(shop.paid)) == ("pass", True)


def test_lost_recordings_are_measured_again_and_then_reused(shop):
    shop.refresh()
    [ref] = refs(shop.scratch)
    shop.scratch.git("push", "-q", "origin", f":{ref}")
    shop.scratch.git("update-ref", "-d", ref)
    assert (shop.refresh()["outcome"], starts(shop.paid)) == ("stored", 2 * 4)
    shop.scratch.write(shop_files(COMMENT, suite=tasks(0, 2)))
    assert (shop.gate()["verdict"], shop.paid) == ("pass", [])


def test_a_rule_that_lets_the_branch_be_created_but_not_updated_is_found_too(shop):
    refuse_pushes(shop.remote, when='git show-ref -q --verify "$ref"', saying="ruleset")
    said = shop.scratch.passgate("baseline", "refresh", env=shop.env, expect=3).stderr
    assert ("ruleset" in said, shop.provider.requests) == (True, [])


@pytest.mark.long
def test_the_plan_counts_on_top_ups(shop):
    shop.scratch.write(shop_files(suite=tasks(0, 60)))
    shop.refresh()
    plan = shop.run("gate", "--plan", "--base", "main", "--fresh")
    assert (plan["reliable_tasks"], plan["now"]["max_rounds"]) == (60, 10)
    assert plan["now"]["detectable_drop"] < 0.1


def test_a_clone_gives_the_remote_back_a_ref_that_it_has_lost(shop):
    shop.refresh()
    shop.scratch.git("push", "-q", "origin", f":{refs(shop.scratch)[0]}")
    assert (shop.refresh()["outcome"], shop.paid) == ("stored", [])
    assert cloned(shop).json("check", "--fetch", expect=0)["touch"]["same"]


def test_refs_that_are_now_refused_make_every_task_full(shop):
    shop.refresh()
    refuse_pushes(shop.remote, when='[ "${ref#refs/heads/}" = "$ref" ]')
    shop.scratch.write(shop_files(suite=tasks(0, 3)))
    assert (shop.refresh()["summary"]["trials"], starts(shop.paid)) == (3 * 10, 2 * 6 + 10)


@pytest.mark.long
def test_shards_ask_the_remote_first_and_keep_untouched_rounds(shop):
    def shard(number, expect=0):
        words = ("baseline", "refresh", "--shard", f"{number}/2", "--out", f"../{number}")
        return shop.scratch.passgate(*words, env=shop.env, expect=expect).stderr

    shop.scratch.write(shop_files(suite=tasks(0, 2), baseline={"trials": 7}))
    shop.refresh()
    shop.scratch.commit(shop_files(COMMENT, suite=tasks(0, 2)))
    hook = refuse_pushes(shop.remote, saying="ruleset")
    assert "ruleset" in shard(1, expect=3)
    hook.unlink()
    shop.scratch.git("config", "remote.origin.receivepack", "echo read-only token >&2; false")
    shard(1)
    shop.scratch.git("config", "--unset", "remote.origin.receivepack")
    shard(2)
    stored = shop.run("baseline", "refresh", "../1", "../2")
    assert (stored["summary"]["trials"], stored["trials_spent"]) == (2 * 7, 0)
