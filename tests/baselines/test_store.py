import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from passgate.baselines import branch, store
from passgate.baselines.branch import Branch
from passgate.baselines.commits import Commits
from passgate.baselines.refs import Refs
from passgate.baselines.store import Details, Store
from passgate.errors import StoreError
from passgate.host.git import Git
from passgate.records import BaselineEntry
from support.projects import Scratch


@pytest.fixture
def remote(scratch):
    remote = scratch.with_remote()
    scratch.commit({"a": "a"})
    scratch.git("push", "-q", "origin", "main")
    return remote


def clone(scratch, remote, name, *options):
    scratch.git("clone", "-q", *options, remote.as_uri(), scratch.root.with_name(name))
    return Scratch(scratch.root.with_name(name))


def opened(scratch, suite="default", name="passgate-baseline"):
    found = Branch(Git(scratch.root, scratch.env), name, "origin")
    found.fetch()
    return Store(found, Refs(found, suite), suite)


def put(target, commit):
    entry = BaselineEntry(
        commit=commit, created=datetime.now(UTC), source="live", tasks=1, trials=1
    )
    target.put(entry, f"run {commit}".encode(), Details(None, f"traffic {commit}".encode()))


def commits(target):
    return [entry.commit for entry in target.entries()]


def test_writers_that_race_all_land(scratch, remote):
    stores = [opened(clone(scratch, remote, f"c{n}", "--depth=1"), "ab"[n % 2]) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(put, stores, "0123"))
    assert sorted(commits(opened(scratch, "a"))) == ["0", "2"]
    assert sorted(commits(opened(scratch, "b"))) == ["1", "3"]


def test_the_branch_grows_to_a_bound(scratch, remote, monkeypatch):
    monkeypatch.setattr(branch, "HISTORY_LIMIT", 3)
    monkeypatch.setattr(store, "BASELINES_KEPT", 3)
    monkeypatch.setattr(store, "RECORDINGS_KEPT", 2)
    target, lengths = opened(scratch), []
    for commit in "3456":
        put(target, commit)
        lengths.append(int(scratch.git("-C", remote, "rev-list", "--count", "passgate-baseline")))
    fresh = opened(clone(scratch, remote, "fresh"))
    assert lengths == [1, 2, 3, 1]
    assert [(fresh.run(each), fresh.details(each).recordings) for each in fresh.entries()] == [
        (b"run 6", b"traffic 6"),
        (b"run 5", b"traffic 5"),
        (b"run 4", b""),
    ]
    assert len(fresh.branch.paths()) == 6
    assert len(scratch.git("ls-remote", "origin", "refs/passgate/*").splitlines()) == 2


def test_a_branch_that_refuses_forced_pushes_grows_until_it_allows_one(
    scratch, remote, monkeypatch
):
    monkeypatch.setattr(branch, "HISTORY_LIMIT", 2)
    lengths = []
    for commit in "01234":
        scratch.git("-C", remote, "config", "receive.denyNonFastForwards", commit < "3")
        put(opened(scratch), commit)
        lengths.append(int(scratch.git("-C", remote, "rev-list", "--count", "passgate-baseline")))
    assert lengths == [1, 2, 3, 1, 2]
    assert commits(opened(clone(scratch, remote, "fresh"))) == list("43210")


def test_a_branch_of_the_users_is_never_written(scratch, remote):
    before = scratch.git("ls-remote", "origin")
    with pytest.raises(StoreError, match="may not be passgate's"):
        put(opened(scratch, name="main"), "0")
    assert scratch.git("ls-remote", "origin") == before


def test_a_refused_push_is_an_error(scratch, remote):
    hook = remote / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho protected; exit 1\n")
    hook.chmod(0o755)
    with pytest.raises(StoreError, match=r"was not stored.*protected"):
        put(opened(scratch), "0")


def test_without_a_remote_the_branch_is_local(scratch):
    scratch.git("init", "-q")
    put(opened(scratch), "0")
    assert commits(opened(scratch)) == ["0"]
    assert scratch.git("branch", "--list") == "passgate-baseline"


def test_the_nearest_ancestor_is_found_from_a_depth_one_clone(scratch, remote):
    commit = "commit refs/heads/main\ncommitter a <a@example.invalid> 0 +0000\ndata 0\n"
    stream = f"{commit}from refs/heads/main^0\n{commit * 59}".encode()
    Git(scratch.root, scratch.env).run("fast-import", "--quiet", stdin=stream)
    line = scratch.git("rev-list", "--reverse", "-60", "main").split()
    scratch.git("push", "-q", "origin", "main")
    shallow = clone(scratch, remote, "shallow", "--depth=1")
    history = Commits(Git(shallow.root, os.environ), "origin")
    assert Commits(history.git, None).nearest("HEAD", line[:2]) is None
    assert history.nearest(line[57], {line[0], line[1], line[58]}) == line[1]
    assert history.nearest(line[57], {line[58]}) is None


def test_every_commit_asks_hosts_not_to_build_it(scratch, remote):
    target = opened(scratch)
    put(target, "0")
    put(target, "1")
    subjects = scratch.git("-C", remote, "log", "--format=%s", "passgate-baseline").splitlines()
    assert [subject.startswith("[skip ci] ") for subject in subjects] == [True, True]
    assert json.loads(target.branch.read("vercel.json")) == {"git": {"deploymentEnabled": False}}


def test_a_writer_that_always_loses_the_race_gives_up(scratch, monkeypatch):
    monkeypatch.setattr(branch.time, "sleep", lambda _: None)
    scratch.git("init", "-q")
    asked = []

    def overtaken():
        asked.append(scratch.git("commit-tree", "-m", len(asked), empty))
        scratch.git("update-ref", "refs/heads/store", asked[-1])
        return {}

    git = Git(scratch.root, scratch.env)
    empty = git.run("mktree")
    with pytest.raises(StoreError, match="kept changing"):
        Branch(git, "store", "origin").update(overtaken, "Store")
    assert len(asked) == 8
