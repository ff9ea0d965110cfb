"""Drops that are each too small to see add up, and a refresh says so."""

from dataclasses import replace

import pytest

from passgate.gating.stored import open_store
from passgate.gating.trend import save
from support.actions import Hosted
from support.gates import project_of, run_of
from support.github import FakeGitHub


def table(passes):
    """50 tasks of ten trials, with the failures spread evenly."""
    rows = (f"t{n % 50},{'pass' if n < passes else 'fail'}\n" for n in range(500))
    return {"results.csv": "task,outcome\n" + "".join(rows)}


def test_small_drops_add_up_to_a_warning_that_names_the_commits(tmp_path):
    with FakeGitHub() as github:
        hosted, commits, warned = Hosted(tmp_path, github), [], []
        store = open_store(replace(project_of(), root=hosted.work.root, environ=hosted.work.env))
        for passes in (400, 410, 390, 370):
            counts = {f"t{n}": (len(range(n, passes, 50)), 10) for n in range(50)}
            run = run_of(counts, commit=hosted.work.commit())
            warned.append(bool(save(store, run, [], 0.05)))
            commits.append(run.header.commit[:7])
        event = hosted.push_main(table(350))
        done = hosted.ci(event, "--results", "results.csv")
    commits.append(event["after"][:7])
    warned.append("::warning title=passgate::The pass rate is" in done.log)
    assert (done.code, "A regression reached" in done.log) == (0, False)
    assert (any(warned[:3]), warned[-1]) == (False, True)
    assert f"12.0 points below its best, at {commits[1]}" in done.summary
    assert all(f"`{commit}`: -4.0 points" in done.summary for commit in commits[2:])
    history = hosted.work.json("baseline", "history")
    assert [each["change"] for each in history[-3:]] == pytest.approx([-0.04, 0.02, None])
    assert (history[0]["paid"], history[0]["decline"]["sudden"]) == (None, None)
    page = hosted.work.passgate("baseline", "history", "--format", "html", expect=0).stdout
    assert (page.count("<circle"), page.count('class="marked"')) == (5, sum(warned))
