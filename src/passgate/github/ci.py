"""What `passgate ci` does for each event."""

import asyncio
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from passgate.errors import GitHubError, PassgateError, UsageError
from passgate.github import gating, page_link, runner
from passgate.github.api import RestClient, connect
from passgate.github.checkout import Checkout
from passgate.github.comment import obstacle
from passgate.github.events import ON_A_BRANCH, ON_A_CHANGE, EventName
from passgate.github.folder import HANDOFF
from passgate.github.job import ActionJob
from passgate.github.relay import hand_over, relay
from passgate.github.repository import GitHubRepository
from passgate.github.results import JobReport, result_after
from passgate.github.verdict_store import VerdictStore
from passgate.github.verdicts import JobResult
from passgate.records import RefreshOutcome, Verdict
from passgate.records.wording import count
from passgate.reporting import Format, render
from passgate.reporting.baselines import floor_in_words
from passgate.reporting.holdout import public_error
from passgate.reporting.inert import code
from passgate.reporting.trend import decline_in_words

# The `verdict` output tells apart only what a later step might act on.
_OUTPUT = {
    JobResult.HELD: Verdict.REGRESSION,
    JobResult.LIVE_REQUIRED: Verdict.INCONCLUSIVE,
    JobResult.NO_KEY: Verdict.INCONCLUSIVE,
    JobResult.OUTAGE: Verdict.INCONCLUSIVE,
    JobResult.WRONG_CHECKOUT: Verdict.INCONCLUSIVE,
    JobResult.CANCELLED: Verdict.INCONCLUSIVE,
}


async def run_ci(job: ActionJob) -> JobResult:
    try:
        job_report = await _dispatch(job)
    except PassgateError as error:
        job_report = _failed(error)
    runner.write_summary(job.environ, job_report.summary)
    runner.write_outputs(
        job.environ, {"verdict": _OUTPUT.get(job_report.result, job_report.result)}
    )
    for warning in job_report.warnings:
        runner.annotate("warning", warning)
    if job_report.result.blocks:
        runner.annotate("error", job_report.summary.partition("\n")[0].replace("**", ""))
    return job_report.result


def run_link(job: ActionJob, suite: str, address: str) -> None:
    """The verdict is given by now, so a refusal is only a warning."""
    try:
        with _repository(job) as repository:
            page_link.link_page(job, repository, suite, address)
    except GitHubError as error:
        runner.annotate("warning", f"The comment links to the run, and not to the page: {error}")


@contextmanager
def _repository(job: ActionJob) -> Iterator[GitHubRepository]:
    with connect(job.token) as client:
        yield GitHubRepository(RestClient(client), job.api_url, job.repository)


async def _dispatch(job: ActionJob) -> JobReport:
    if job.trigger in ON_A_BRANCH and not job.on_default_branch:
        return JobReport(
            JobResult.SKIPPED, "Nothing to do: only the default branch has a baseline."
        )
    if job.trigger == EventName.PULL_REQUEST and job.event.is_closed:
        return JobReport(JobResult.SKIPPED, "Nothing to do: the pull request is closed.")
    with _repository(job) as repository:
        if job.trigger == EventName.WORKFLOW_RUN:
            return relay(job, repository, datetime.now(UTC))
        if job.trigger not in (*ON_A_BRANCH, *ON_A_CHANGE):
            raise UsageError(_refusal(job.trigger))
        return await _run_checkout(job, repository)


def _refusal(trigger: str) -> str:
    if trigger == EventName.PULL_REQUEST_TARGET:
        return (
            "passgate does not run on pull_request_target, where a fork's code would get the "
            "repository's secrets. Use pull_request, and workflow_run for a fork's comment."
        )
    events = ", ".join([*ON_A_CHANGE, *ON_A_BRANCH, EventName.WORKFLOW_RUN])
    return f"passgate does not run on {trigger}; it runs on {events}"


async def _run_checkout(job: ActionJob, repository: GitHubRepository) -> JobReport:
    checkout = Checkout(job, repository)
    folder = checkout.folder
    try:
        job_report = await _work(job, repository, checkout)
        if checkout.unstored:
            job_report = replace(
                job_report, summary=f"{job_report.summary}\n\n{_how_to_store(job, checkout)}"
            )
        folder.write("summary.md", job_report.summary)
        return job_report
    finally:
        runner.write_outputs(
            job.environ,
            {
                "artifact": folder.artifact if any(folder.path.iterdir()) else "",
                "folder": folder.path,
                "run-file": folder.run_file if folder.run_file.exists() else "",
                "trials": checkout.trials,
                # The rest are for the action's own steps.
                "page-file": folder.page if folder.page.exists() else "",
                "page-name": folder.page.name,
                "suite": checkout.name or "",
            },
        )


async def _work(job: ActionJob, repository: GitHubRepository, checkout: Checkout) -> JobReport:
    try:
        if job.trigger in ON_A_BRANCH:
            return await _refresh(job, checkout)
        return await _gate(job, repository, checkout)
    except asyncio.CancelledError:
        spent = count(checkout.trials, "trial")
        words = f"⚠️ **Cancelled.** The job was stopped after {spent}. To go on, run it again."
        return JobReport(JobResult.CANCELLED, words)
    except PassgateError as error:
        return _failed(error)


def _failed(error: PassgateError) -> JobReport:
    result = result_after(error)
    return JobReport(result, obstacle(result, public_error(error)))


def _how_to_store(job: ActionJob, checkout: Checkout) -> str:
    inputs = job.inputs
    words = ["passgate", "baseline", "refresh", "--config", inputs.config.as_posix()]
    words += ["--out", checkout.folder.run_name, "--resume"]
    if inputs.force:
        words.append("--force")
    from_artifact = (
        f"They are in the artifact {code(checkout.folder.artifact)}. To store them, unpack it in "
        f"a checkout of this commit and run {code(shlex.join(words))}, which runs only the trials "
        "that are missing. "
    )
    return (
        f"This refresh has {count(checkout.unstored, 'graded trial')} that it could not store. "
        f"{from_artifact if inputs.upload else ''}"
        "A job that runs again on this machine uses them by itself."
    )


async def _gate(job: ActionJob, repository: GitHubRepository, checkout: Checkout) -> JobReport:
    store = VerdictStore(repository, job, checkout.name)
    try:
        found = await gating.assess(job, store, checkout)
    except GitHubError as error:
        raise GitHubError(f"earlier verdicts cannot be read, so nothing is run: {error}") from error
    if job.inputs.shard:
        if found.problem:
            return JobReport(found.result, obstacle(found.result, found.problem))
        return _shard_report(checkout.trials)
    with suppress(PassgateError):
        checkout.pass_on_trials()
    now = datetime.now(UTC)
    job_report = gating.record(job, store, found, now)
    checkout.folder.write(HANDOFF, hand_over(job, store.suite, found))
    if found.comparison:
        checkout.folder.add_reports(found.comparison, now)
    return job_report


def _shard_report(trials: int) -> JobReport:
    words = f"Trials run by this shard: {trials:,}. The last job gives the verdict."
    return JobReport(JobResult.MEASURED if trials else JobResult.SKIPPED, words)


async def _refresh(job: ActionJob, checkout: Checkout) -> JobReport:
    if job.inputs.shard:
        await checkout.refresh_shard(job.inputs.shard)
        return _shard_report(checkout.trials)
    done, now = await checkout.refresh(), datetime.now(UTC)
    if report := done.comparison or done.summary:
        checkout.folder.add_reports(report, now)
    summary = render(done, Format.MARKDOWN, now=now)
    if done.outcome is RefreshOutcome.REJECTED:
        return JobReport(JobResult.INCONCLUSIVE, summary)
    warnings = [decline_in_words(done.decline)] if done.decline else []
    warnings += [floor_in_words(done.below_floor)] if done.below_floor else []
    if done.comparison and done.comparison.decision.verdict is Verdict.REGRESSION:
        reason = done.comparison.decision.reasons[0]
        warnings.insert(
            0, f"A regression reached the default branch since the last baseline. {reason}"
        )
    return JobReport(JobResult.REFRESHED, summary, tuple(warnings))
