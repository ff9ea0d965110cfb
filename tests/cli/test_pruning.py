"""`.passgate/` keeps each command's newest files, and all that is still of use."""

import asyncio
import os

import click
import pytest

from passgate.cli.destination import default_path
from passgate.errors import StoreError
from passgate.running.suites import open_settings, open_suite
from passgate.storage.runfile import Output, claimed
from passgate.workflows.refresh.refreshing import refresh
from passgate.workflows.run_folder import MOST_KEPT, new_path, remember
from support.actions import config, suite
from support.projects import OF_A_BASELINE, refuse_pushes
from support.reports import run

BESIDE = [
    "{}.base.jsonl",
    "{}.jsonl.recordings",
    ".{}.jsonl.in-flight/a",
    ".{}.jsonl.77",
    "{}.html",
]


@pytest.fixture
def project(scratch):
    scratch.write(config() | {".passgate/.gitignore": "*"})
    return open_settings(scratch.root / "passgate.yaml", scratch.env)


def old_runs(scratch, command, count=MOST_KEPT):
    """Their run files, oldest first."""
    paths = [scratch.root / f".passgate/{command}-20200101-000000-{n}.jsonl" for n in range(count)]
    for age, path in enumerate(paths):
        path.write_text("{}")
        os.utime(path, (age, age))
    return paths


def left(scratch):
    return {path.name for path in (scratch.root / ".passgate").iterdir()} - {".gitignore"}


@pytest.mark.parametrize(("count", "gone"), [(9, 0), (10, 1), (14, 5)])
def test_a_command_keeps_ten_runs_with_its_new_one(scratch, project, count, gone):
    gates, others = old_runs(scratch, "gate", count), old_runs(scratch, "run", 12)
    new_path(project, "gate", ".jsonl")
    assert left(scratch) == {path.name for path in gates[gone:] + others}


def test_a_run_goes_with_all_that_lies_beside_it_and_no_file_of_the_users(scratch, project):
    oldest, *rest = old_runs(scratch, "gate")
    mine = {"mine.jsonl", "page.html", f"{oldest.stem}.regraded.jsonl", f"{oldest.name}.bak"}
    names = [*mine, *(each.format(oldest.stem) for each in BESIDE)]
    scratch.write({f".passgate/{name}": "" for name in names})
    for path in set(oldest.parent.iterdir()) - set(rest):
        os.utime(path, (0, 0))
    new_path(project, "gate", ".jsonl")
    assert left(scratch) == mine | {path.name for path in rest}


def test_a_run_that_is_named_written_resumed_or_the_last_stays(scratch, project):
    named, written, resumed, last, *rest = old_runs(scratch, "gate", MOST_KEPT + 4)
    remember(project, last, run({}))
    resumed.touch()
    with claimed(written), click.Context(click.Command("gate")) as context:
        context.params = {"runs": (named,), "live": True}
        default_path(project, "gate", ".jsonl")
    kept = [named, written, resumed, last, *rest[2:]]
    assert left(scratch) == {"last.json", *(path.name for path in kept)}


def test_a_refresh_stays_until_its_trials_are_stored(scratch, project):
    hook = refuse_pushes(scratch.with_remote(), when=OF_A_BASELINE)
    files = suite() | config(baseline={"trials": 1})
    scratch.commit(files | {"tasks/say.yaml": files["tasks/say.yaml"][:1]})
    opened, unstored = (
        open_suite(project.path, scratch.env),
        new_path(project, "baseline", ".jsonl"),
    )
    with pytest.raises(StoreError):
        asyncio.run(refresh(opened, Output(unstored)))
    for path in unstored.parent.iterdir():
        os.utime(path, (-1, -1))
    old_runs(scratch, "baseline")
    new_path(project, "baseline", ".jsonl")
    assert unstored.exists()

    hook.unlink()
    assert asyncio.run(refresh(opened, Output(scratch.root / "mine.jsonl"))).trials_spent == 0
    new_path(project, "baseline", ".jsonl")
    assert not [name for name in left(scratch) if unstored.stem in name]
