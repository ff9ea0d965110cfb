"""A fork's comment. Its run hands over data, and a trusted job checks and renders that data.

The fork controls every byte of the artifact. So the pull request is found from the event alone,
no Markdown is taken over, and nothing from it is recorded as a verdict.
"""

from datetime import datetime
from itertools import islice
from pathlib import Path

from pydantic import Field, ValidationError

from passgate.errors import InputError, UsageError
from passgate.github.comment import LIVE_LIMIT, draft
from passgate.github.events import EventName, WorkflowRun, first_mistake
from passgate.github.folder import HANDOFF
from passgate.github.job import ActionJob, Labels
from passgate.github.marker import Marker
from passgate.github.repository import GitHubRepository
from passgate.github.results import Assessment, JobReport
from passgate.github.verdict_store import find_stickies, write_sticky
from passgate.github.verdicts import JobResult
from passgate.host.files import MEGABYTE, read_text
from passgate.records import CheckReport, Record
from passgate.reporting.comment import offline_comment
from passgate.reporting.holdout import public_report
from passgate.suite.config import Name

SIZE_LIMIT = 8 * MEGABYTE
MOST_SUITES = 10

_OFFLINE = {JobResult.CHECKED, JobResult.CHECK_FAILED, JobResult.LIVE_REQUIRED}
_UNFINISHED = {JobResult.NO_KEY, JobResult.OUTAGE, JobResult.WRONG_CHECKOUT, JobResult.INVALID}
_UNSHOWN = "**No verdict is shown for a fork's own trials.** Its job summary has their results."
_ORIGIN = "<sub>As reported by the fork's own run on `{}`, which the fork's code controls.</sub>"


class Handoff(Record):
    suite: Name | None
    config: str = Field(max_length=256)
    standing: JobResult
    """The field keeps its name, as the two jobs can run different releases."""
    check: CheckReport | None = None
    problem: str | None = None


def hand_over(job: ActionJob, suite: str | None, found: Assessment) -> str:
    return Handoff(
        suite=suite,
        config=job.inputs.config.as_posix()[-256:],
        standing=found.result,
        check=public_report(found.check),
        problem=found.problem,
    ).model_dump_json()


def relay(job: ActionJob, repository: GitHubRepository, now: datetime) -> JobReport:
    run, artifacts = job.event.workflow_run, job.inputs.artifacts
    if run is None or artifacts is None:
        raise UsageError("on workflow_run, `artifacts` must name the other run's downloaded files")
    fork = run.head_repository and run.head_repository.full_name
    if run.event != EventName.PULL_REQUEST or not fork or fork == job.repository:
        return JobReport(JobResult.SKIPPED, "Nothing to do: that run was not for a fork.")
    handoffs = _read_handoffs(artifacts)
    if not handoffs:
        return JobReport(JobResult.SKIPPED, "Nothing to do: that run left no offline check.")
    numbers = _pull_requests(repository, run, fork)
    texts = [(handoff, _text(handoff, run, job.inputs.labels, now)) for handoff in handoffs]
    written = [_post(repository, number, run, *each) for number in numbers for each in texts]
    if not any(written):
        return JobReport(
            JobResult.SKIPPED, "Nothing to do: no open pull request waits for that run."
        )
    return JobReport(JobResult.RELAYED, "Posted the comment of a fork's run.")


def _read_handoffs(artifacts: Path) -> list[Handoff]:
    paths = sorted(islice(artifacts.rglob(HANDOFF), MOST_SUITES + 1))
    if len(paths) > MOST_SUITES:
        raise InputError(artifacts, f"the run reports more than {MOST_SUITES} suites")
    return [_read_handoff(path) for path in paths]


def _read_handoff(path: Path) -> Handoff:
    if path.is_symlink() or not path.is_file():
        raise InputError(path, "this is no plain file")
    try:
        return Handoff.model_validate_json(read_text(path, SIZE_LIMIT))
    except ValidationError as error:
        raise InputError(path, f"this is no offline check: {first_mistake(error)}") from error


def _pull_requests(repository: GitHubRepository, run: WorkflowRun, fork: str) -> list[int]:
    """The event's own list of pull requests is empty for a fork."""
    return [
        pull.number
        for pull in repository.open_pull_requests(fork.partition("/")[0], run.head_branch or "")
        if pull.number and pull.head.sha == run.head_sha
        if pull.head.repo and pull.head.repo.full_name == fork
    ]


def _text(handoff: Handoff, run: WorkflowRun, labels: Labels, now: datetime) -> str:
    check, commit = handoff.check, run.head_sha
    if handoff.standing in _UNFINISHED or (check and handoff.standing in _OFFLINE):
        found = Assessment(commit, handoff.standing, check=check, problem=handoff.problem)
        text = draft(found, None, labels, now).text
    else:
        text = offline_comment(check, lead=_UNSHOWN, limit=LIVE_LIMIT) if check else _UNSHOWN
    return f"{text.strip()}\n\n{_ORIGIN.format(commit[:7])}"


def _post(
    repository: GitHubRepository, number: int, run: WorkflowRun, handoff: Handoff, text: str
) -> bool:
    markers = [
        each.marker for each in find_stickies(repository, number, handoff.suite, handoff.config)
    ]
    # A comment with verdicts in it was written by a run that could comment by itself.
    if any(marker.entries or marker.run > run.id for marker in markers):
        return False
    suite = handoff.suite or next((marker.suite for marker in markers), None)
    marker = Marker(suite=suite, config=handoff.config, commit=run.head_sha, run=run.id)
    write_sticky(repository, number, text, marker)
    return True
