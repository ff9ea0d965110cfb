"""The comment links to the run at first, and to the page once that is uploaded."""

import re
from pathlib import Path

import pytest

from support.actions import BROKEN, agent, results
from support.gating import ACCEPT, LIVE
from support.github import REPOSITORY

RESULTS = ("--results", "results.csv")


def links(comment):
    return re.findall(r"\]\((http[^)]*)\)", comment)


def run_url(ran):
    server, run = (ran.variables[name] for name in ("GITHUB_SERVER_URL", "GITHUB_RUN_ID"))
    return f"{server}/{REPOSITORY}/actions/runs/{run}"


def page_of(ran, number=12345678901):
    return f"{run_url(ran)}/artifacts/{number}"


@pytest.fixture
def job(imported):
    """Without an event it is that of a new push."""

    def run(*flags, event=None, broken=BROKEN, **env):
        event = event or imported.push_pull({"b": str(len(imported.github.exchanges))})
        return imported.ci(event, *RESULTS, *flags, files=results(broken), env=env)

    return run


def test_the_link_alone_changes_and_a_repeated_verdict_keeps_it(measured, github):
    ran = measured.ci(measured.push_pull(agent([*BROKEN, "hotel"]), labels=[LIVE]))
    before, statuses = github.comment(), repr(github.statuses)
    assert (ran.code, links(before)) == (1, [f"{run_url(ran)}#artifacts"])
    page = Path(ran.outputs["page-file"])
    assert (page.name, ran.outputs["page-name"]) == ("report-default.html",) * 2
    assert ("say-alpha" in page.read_text(), "hotel" in page.read_text()) == (True, False)

    assert measured.link(ran, page_of(ran)) == (0, "")
    text, _, marker = github.comment().partition("<!-- passgate")
    assert text == before.partition("<!-- passgate")[0].replace(links(before)[0], page_of(ran))
    assert (repr(github.statuses), '"verdict":"regression"' in marker) == (statuses, True)

    again = measured.ci(measured.push_pull({"README.md": "The agent is the same."}))
    assert (again.code, again.spent, again.outputs["page-file"]) == (1, 0, "")
    assert links(github.comment()) == links(again.summary) == [page_of(ran)]


def test_a_report_that_another_run_has_shown_again_gets_its_link(imported, github, job):
    ran = job()
    assert job(event=imported.pull.event("labeled", ACCEPT)).outputs["verdict"] == "accepted"
    imported.link(ran, page_of(ran))
    assert (links(github.comment()), "accepted" in github.comment()) == ([page_of(ran)], True)


def test_a_late_step_leaves_a_newer_report_alone(imported, github, job):
    late, _ = job(), job(broken=())
    written = github.writes()
    assert (imported.link(late, page_of(late)), github.writes()) == ((0, ""), written)


def test_each_suite_of_one_run_links_to_its_own_page(imported, github, job):
    main = imported.push_main({"a": "another suite"})
    job("--name", "other", event=main, broken=())
    event = imported.push_pull({"b": "c"})
    jobs = [job(*flags, event=event, GITHUB_RUN_ID="7") for flags in ([], ["--name", "other"])]
    assert [each.outputs["page-name"] for each in jobs] == [
        "report-default.html",
        "report-other.html",
    ]
    for number, ran in enumerate(jobs):
        imported.link(ran, page_of(ran, number))
    assert list(map(links, github.own_comments())) == [[page_of(jobs[0], n)] for n in (0, 1)]


def test_a_rerun_does_not_link_to_the_page_that_it_may_have_deleted(imported, github, job):
    event = imported.push_pull({"b": "c"})
    ran = job(event=event, GITHUB_RUN_ID="7")
    imported.link(ran, page_of(ran))
    job(event=event, GITHUB_RUN_ID="8", GITHUB_RUN_ATTEMPT="2")
    assert links(github.comment()) == [page_of(ran)]
    assert job(event=event, GITHUB_RUN_ID="7", GITHUB_RUN_ATTEMPT="2").code == 1
    assert links(github.comment()) == [f"{run_url(ran)}#artifacts"]


def test_without_uploads_there_is_no_link(github, job):
    assert (job("--no-upload").code, links(github.comment())) == (1, [])


def test_a_refusal_is_a_warning_and_a_wrong_address_is_refused(imported, github, job):
    ran = job()
    before = github.comment()
    for address in ("http://elsewhere.invalid/artifacts/1", f"{page_of(ran)}) [b](c"):
        code, log = imported.link(ran, address)
        assert (code, "not the address of an artifact of this run" in log) == (2, True)
    github.fail("PATCH", 403)
    code, log = imported.link(ran, page_of(ran))
    assert (code, log.startswith("::warning"), github.comment()) == (0, True, before)


def test_a_forks_page_is_not_linked_by_its_own_run_or_by_the_relay(imported, github, job):
    github.fail("POST|PATCH", 403)
    ran = job(event=imported.push_pull({"b": "c"}, repository="stranger/demo"))
    assert imported.link(ran, page_of(ran)) == (0, "")
    github.faults.clear()
    run = {"id": 5, "head_sha": imported.pull.head, "head_branch": "change"}
    event = {"workflow_run": run | {"head_repository": {"full_name": "stranger/demo"}}}
    imported.ci(event, "--artifacts", ran.folder, trigger="workflow_run")
    assert ("fork's own run" in github.comment(), links(github.comment())) == (True, [])
