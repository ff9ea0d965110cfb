"""What one job is given: the action's inputs, the runner's variables and the event."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from passgate.errors import InputError, UsageError
from passgate.github.events import EventName, EventPayload, read_event
from passgate.importers import ImportOptions
from passgate.records import Shard


@dataclass(frozen=True)
class Labels:
    live: str = "live-evals"
    accept: str = "accept-regression"


@dataclass(frozen=True)
class Inputs:
    config: Path = Path("passgate.yaml")
    labels: Labels = Labels()
    require_live: bool | Literal["unless-same"] = False
    results: Path | None = None
    imports: ImportOptions = field(default_factory=ImportOptions)
    shard: Shard | None = None
    trials: int | None = None
    artifacts: Path | None = None
    force: bool = False
    upload: bool = True
    name: str | None = None
    """Of the suite, in place of the config's."""

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.results, self.shard, self.artifacts)) > 1:
            raise UsageError("give only one of results, shard and artifacts")
        if self.trials and not self.shard:
            raise UsageError("trials is only for a shard; the gate chooses its own trials")
        if self.labels.live.casefold() == self.labels.accept.casefold():
            raise UsageError("label and accept-label must differ")


@dataclass(frozen=True)
class GatedCommit:
    """The commit to be gated: the head of a pull request, or of a merge group."""

    head: str
    base: str | None
    number: int | None = None
    """Of the pull request."""
    before: str | None = None
    """The head that this push replaced."""


@dataclass(frozen=True)
class ActionJob:
    trigger: str
    event: EventPayload
    inputs: Inputs
    environ: Mapping[str, str] = field(repr=False)

    @classmethod
    def from_runner(cls, inputs: Inputs, environ: Mapping[str, str]) -> Self:
        for name in ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_REPOSITORY"):
            if not environ.get(name):
                raise UsageError(
                    f"{name} is not set: `ci` runs in a GitHub Actions job. "
                    "Elsewhere, use `check`, `gate` and `baseline refresh`."
                )
        event = read_event(Path(environ["GITHUB_EVENT_PATH"]))
        return cls(environ["GITHUB_EVENT_NAME"], event, inputs, environ)

    @property
    def repository(self) -> str:
        return self.environ["GITHUB_REPOSITORY"]

    @property
    def token(self) -> str:
        token = self.environ.get("GITHUB_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):
            raise UsageError("GITHUB_TOKEN holds characters that no token has")
        return token

    @property
    def api_url(self) -> str:
        return self.environ.get("GITHUB_API_URL") or "https://api.github.com"

    @property
    def server_url(self) -> str:
        return self.environ.get("GITHUB_SERVER_URL", "").rstrip("/")

    @property
    def run_id(self) -> int:
        """Later runs have higher ids, and a re-run keeps its id."""
        written = self.environ.get("GITHUB_RUN_ID", "")
        return int(written) if written.isdecimal() else 0

    @property
    def is_rerun(self) -> bool:
        """If so, its event shows the pull request as it was at the first attempt."""
        return self.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1"

    @property
    def identity(self) -> str:
        """Tells apart the jobs that measure different things. Shards measure the same."""
        inputs, environ = self.inputs, self.environ
        facts: list[object] = [inputs.config]
        if inputs.results:
            job = (environ.get(name) for name in ("GITHUB_JOB", "PASSGATE_MATRIX"))
            # A path may hold the run's id or a date.
            paths = None if inputs.name else re.sub(r"\d{4}[\d_-]*", "", repr(inputs.results))
            facts += [paths, inputs.imports, *job]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:6]

    @property
    def run_url(self) -> str | None:
        runs = f"{self.server_url}/{self.repository}/actions/runs"
        return f"{runs}/{self.run_id}" if self.server_url and self.run_id else None

    @property
    def on_default_branch(self) -> bool:
        if self.trigger == EventName.SCHEDULE:
            return True
        named = self.event.repository.default_branch
        refs = [f"refs/heads/{branch}" for branch in ([named] if named else ["main", "master"])]
        return not self.event.deleted and (self.event.ref or self.environ.get("GITHUB_REF")) in refs

    def change(self) -> GatedCommit:
        event = self.event
        if self.trigger == EventName.MERGE_GROUP and event.merge_group:
            return GatedCommit(event.merge_group.head_sha, event.merge_group.base_sha)
        if (pull := event.pull_request) and (number := pull.number or event.number):
            return GatedCommit(pull.head.sha, pull.base.sha, number, event.before)
        raise InputError(self.environ["GITHUB_EVENT_PATH"], f"this is no {self.trigger} event")

    def environ_for_git(self) -> dict[str, str]:
        """With the token as git's credential for this server alone, in no file and no argv."""
        if not (self.token and self.server_url):
            return dict(self.environ)
        server = urlsplit(self.server_url)
        secret = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        count = int(self.environ.get("GIT_CONFIG_COUNT") or 0)
        added = {"GIT_CONFIG_COUNT": str(count + 2)}
        # The empty value drops the header of a checkout that kept its credentials.
        for index, value in enumerate(["", f"Authorization: Basic {secret}"], count):
            added[f"GIT_CONFIG_KEY_{index}"] = (
                f"http.{server.scheme}://{server.netloc}/.extraheader"
            )
            added[f"GIT_CONFIG_VALUE_{index}"] = value
        return {**self.environ, **added}
