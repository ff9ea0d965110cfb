"""Drive the gate's handling of events against the fake GitHub, with a stand-in for the trials."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from passgate.errors import GitHubError
from passgate.github import gating
from passgate.github.api import RestClient
from passgate.github.events import EventPayload
from passgate.github.job import ActionJob, Inputs
from passgate.github.repository import GitHubRepository
from passgate.github.results import JobReport
from passgate.github.verdict_store import VerdictStore
from passgate.github.verdicts import JobResult
from passgate.records import CheckFinding, CheckReport, Comparison, Decision
from support.github import REPOSITORY

LIVE, ACCEPT = "live-evals", "accept-regression"
NOW = datetime(2026, 1, 2, tzinfo=UTC)


def sha(number):
    return f"{number:07x}".ljust(40, "a")


def comparison(verdict, reason="The stand-in says so."):
    return Comparison(suite="default", decision=Decision(verdict=verdict, reasons=[reason]))


def check_report(*failures):
    findings = [CheckFinding(kind="script", severity="failure", message=each) for each in failures]
    return CheckReport(suite="default", fingerprint="f" * 16, tasks={}, findings=findings)


@dataclass
class StandIn:
    result: object = "pass"
    """A verdict, a comparison, or an error to raise."""
    report: object = field(default_factory=check_report)
    changed: bool = True
    first: bool = False
    meanwhile: object = None
    """Called while the trials run."""
    spent: int = 0
    baseline: str = "first"
    agent: str | None = None
    """By default, each commit has another."""

    async def check(self):
        if isinstance(self.report, Exception):
            raise self.report
        return self.report

    def agent_changed(self, check):
        return self.changed

    def adds_suite(self):
        return self.first

    def has_baseline(self):
        return self.baseline is not None

    def can_replay_kept(self):
        return False

    def measured(self):
        return self.baseline and f"{self.baseline}{self.agent}"

    async def measure(self):
        if isinstance(self.result, Exception):
            raise self.result
        self.spent += 1
        if self.meanwhile:
            await asyncio.to_thread(self.meanwhile)
        return comparison(self.result) if isinstance(self.result, str) else self.result


class Player:
    """One pull request, and the jobs that its events start."""

    def __init__(self, github, client=None):
        self.github, self.client = github, client or github.client()
        self.pull = github.add_pull(sha(1))
        self.commits, self.runs, self.spent, self.waits = 1, 0, 0, []
        self.ending = None

    def forge(self):
        return GitHubRepository(
            RestClient(self.client, self.waits.append), self.github.api_url, REPOSITORY
        )

    def job(self, event, trigger="pull_request", **inputs):
        self.runs += 1
        environ = {"GITHUB_RUN_ID": str(self.runs), "GITHUB_REPOSITORY": REPOSITORY}
        return ActionJob(trigger, EventPayload.model_validate(event), Inputs(**inputs), environ)

    def run(self, job, work=None, suite="default"):
        work = work if isinstance(work, StandIn) else StandIn(work or "pass")
        work.agent = work.agent or job.change().head[4:7]
        store = VerdictStore(self.forge(), job, suite)
        try:
            self.ending = gating.record(
                job, store, asyncio.run(gating.assess(job, store, work)), NOW
            )
        except GitHubError as error:
            self.ending = JobReport(JobResult.OUTAGE, str(error))
        self.spent += work.spent
        return self.ending.result

    def rerun(self, job, work=None):
        return self.run(replace(job, environ=job.environ | {"GITHUB_RUN_ATTEMPT": "2"}), work)

    def pushed(self, *, force=False):
        before = self.pull.head
        self.commits += 1
        self.pull.commits = [*([] if force else self.pull.commits), sha(self.commits)]
        return self.pull.event("synchronize", before=before)

    def push(self, work=None, *, force=False):
        return self.run(self.job(self.pushed(force=force)), work)

    def label(self, name, work=None):
        return self.run(self.job(self.pull.event("labeled", name)), work)

    def unlabel(self, name, work=None):
        return self.run(self.job(self.pull.event("unlabeled", name)), work)
