"""A submodule is part of the agent."""

import pytest

from passgate.gating.base_commit import BaseCommit
from passgate.grading import CHECKS
from passgate.suite.fingerprints import agent_fingerprint
from passgate.suite.loading import load_project, load_suite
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


WATCHES = [
    (None, True),
    (["vendor"], True),
    (["vendor/lib/prompts/*.txt"], True),
    (["**/*.txt"], True),
    (["**/*.txt", "!vendor"], False),
    (["*.txt", "vendor/*.txt", "src/**"], False),
]


def test_a_bump_changes_the_agent_that_watches_it(scratch, library):
    configs = {f"{n}.yaml": {"agent": {"watch": watch}} for n, (watch, _) in enumerate(WATCHES)}
    watched = [each for _, each in WATCHES]

    def suites():
        projects = (load_project(scratch.root / name, scratch.env) for name in configs)
        return [load_suite(project, CHECKS) for project in projects]

    base = scratch.commit(configs)
    before = list(map(agent_fingerprint, suites()))
    library.commit({"prompts/system.txt": "Be bad."})
    scratch.commit()
    bumped = suites()
    after = list(map(agent_fingerprint, bumped))
    assert list(map(str.__ne__, before, after)) == watched
    assert [BaseCommit(each.project, base).touches_agent(each) for each in bumped] == watched
    scratch.git("submodule", "deinit", "-q", "--all")
    assert list(map(agent_fingerprint, suites())) == after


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
