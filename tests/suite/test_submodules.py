"""A submodule is part of the agent."""

import pytest

from passgate.gating.base_commit import BaseCommit
from passgate.suite.fingerprints import agent_fingerprint
from support.loading import load
from support.projects import Scratch

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def library(scratch):
    """The checkout of the submodule vendor/lib."""
    origin = Scratch(scratch.root.with_name("origin")).write({"prompts/system.txt": "Be good."})
    origin.git("init", "-q")
    origin.commit()
    scratch.git("init", "-q")
    scratch.git(*LOCAL, "submodule", "add", "-q", origin.root, "vendor/lib")
    load(scratch)
    scratch.commit()
    return Scratch(scratch.root / "vendor/lib")


@pytest.mark.parametrize(
    ("watch", "watched"),
    [
        (None, True),
        (["vendor"], True),
        (["vendor/lib/prompts/*.txt"], True),
        (["**/*.txt"], True),
        (["**/*.txt", "!vendor"], False),
        (["*.txt", "vendor/*.txt", "src/**"], False),
    ],
)
def test_a_bump_changes_the_agent_that_watches_it(scratch, library, watch, watched):
    base = scratch.commit({"passgate.yaml": {"agent": {"watch": watch}}})
    before = agent_fingerprint(load(scratch))
    library.commit({"prompts/system.txt": "Be bad."})
    scratch.commit()
    after = agent_fingerprint(load(scratch))
    suite = load(scratch)
    assert (after != before, BaseCommit(suite.project, base).touches_agent(suite)) == (
        watched,
        watched,
    )
    scratch.git("submodule", "deinit", "-q", "--all")
    assert agent_fingerprint(load(scratch)) == after


def test_work_in_a_submodule_changes_the_agent_before_it_is_pinned(scratch, library):
    def after(files):
        library.write(files)
        return agent_fingerprint(load(scratch))

    pinned = after({})
    assert after({"untracked": "", "prompts/system.txt": "Be good."}) == pinned
    edits = [after({"prompts/system.txt": content}) for content in ("Be bad.", b"\0a", b"\0b")]
    library.commit()
    assert len({pinned, *edits, after({})}) == 5


@pytest.mark.parametrize(
    ("watch", "stored"), [(None, "40dd79b6d029fc62"), (["**/*.py"], "74f604b3ad3c7646")]
)
def test_a_project_without_submodules_keeps_its_stored_fingerprint(scratch, watch, stored):
    scratch.git("init", "-q")
    load(scratch, {"passgate.yaml": {"agent": {"watch": watch}}, "src/a\tb.py": "", "data": "1"})
    (scratch.root / "link").symlink_to("src")
    scratch.commit()
    assert agent_fingerprint(load(scratch)) == stored
