"""The comment's link to the page.

The page has no address until it is uploaded, and a verdict must not wait for an upload that can
fail. So the comment first links to the workflow run, and a last step of the action changes that
link and nothing else. A commit status cannot be edited, so it goes on linking to the run.

No comment links to a fork's page, which is HTML of the fork's own making.
"""

import re
from dataclasses import replace

from passgate.errors import UsageError
from passgate.github.job import ActionJob
from passgate.github.marker import LiveReport, ReportPlace
from passgate.github.repository import GitHubRepository
from passgate.github.verdict_store import find_stickies, write_sticky

_LIST, _PAGE = "#artifacts", r"/artifacts/\d+"


def first_address(job: ActionJob) -> str | None:
    return job.run_url + _LIST if job.run_url and job.inputs.upload else None


def shown_again(job: ActionJob, report: LiveReport) -> LiveReport:
    """A re-run can delete what the earlier attempt uploaded, so its link goes back to the run."""
    address = first_address(job)
    return _relinked(job, report, address) if address and job.is_rerun else report


def link_page(job: ActionJob, repository: GitHubRepository, suite: str, address: str) -> None:
    """It does nothing if no comment shows this run's report, as after a later run's trials."""
    if not (job.run_url and re.fullmatch(re.escape(job.run_url) + _PAGE, address)):
        raise UsageError(f"{address!r} is not the address of an artifact of this run")
    if not (number := job.change().number):
        return
    stickies = find_stickies(repository, number, suite, job.inputs.config.as_posix())
    if not (stickies and (report := stickies[0].report)):
        return
    if (linked := _relinked(job, report, address)) == report:
        return
    text = stickies[0].text.replace(report.text, linked.text, 1)
    marker = stickies[0].marker.model_copy(update={"report": ReportPlace.of(linked, text)})
    write_sticky(repository, number, text, marker)


def _relinked(job: ActionJob, report: LiveReport, address: str) -> LiveReport:
    """The report of another run keeps its link."""
    link = rf"\]\({re.escape(job.run_url or '')}({_LIST}|{_PAGE})\)"
    return replace(report, text=re.sub(link, lambda _: f"]({address})", report.text))
