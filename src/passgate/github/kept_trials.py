"""Get the trials that a pull request has paid for, from the artifact of its last live job."""

import hashlib
import shutil
import zlib
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from passgate.errors import GitHubError
from passgate.github.api import is_unavailable
from passgate.github.events import ON_A_CHANGE, queued_by
from passgate.github.folder import KEPT, artifact_name
from passgate.github.job import ActionJob
from passgate.github.repository import Artifact, ArtifactRun, GitHubRepository
from passgate.github.verdict_store import find_stickies
from passgate.host.files import MEGABYTE

MOST_LISTED, MOST_OPENED = 2000, 50
"""Artifacts of the suite, and those of the pull request's jobs."""
SIZE_LIMIT = 4096 * MEGABYTE


class _Change(NamedTuple):
    number: int
    heads: Collection[str]
    """The commits on which its jobs ran."""
    has_paid: bool
    """By its comment."""

    def has_run(self, run: ArtifactRun | None) -> bool:
        """Nothing remembers the commits of its earlier turns in a merge queue."""
        return bool(
            run and (run.head_sha in self.heads or queued_by(run.head_branch or "") == self.number)
        )


class _Unusable(Exception):
    """Its text says why, after "as"."""


def fetch_kept(
    job: ActionJob, repository: GitHubRepository, suite: str, folder: Path
) -> str | None:
    """Unpack them into the results `folder`. It gives the reason if paid trials cannot be had."""
    try:
        change = _change(job, repository, suite)
        if not change or _unpack_last(repository, artifact_name(suite), change, folder):
            return None
        if not change.has_paid:
            return None
        why = "no artifact holds them"
    except _Unusable as error:
        why = str(error)
    except GitHubError as error:
        why = "GitHub could not be read"
        if is_unavailable(error):
            why = "the job lacks the permission `actions: read` or `pull-requests: read`"
    shutil.rmtree(folder / KEPT, ignore_errors=True)
    return f"No trials of the pull request's earlier runs were used, as {why}."


def _change(job: ActionJob, repository: GitHubRepository, suite: str) -> _Change | None:
    heads: set[str | None] = set()
    if job.trigger in ON_A_CHANGE:
        change, group = job.change(), job.event.merge_group
        number = change.number or (group.pull_request if group else None)
        pull = job.event.pull_request or (repository.pull_request(number) if number else None)
        heads = {change.head, change.before}
    elif commit := job.event.after or job.environ.get("GITHUB_SHA"):
        pull = next(iter(repository.pull_requests_of(commit)), None)
        # A merge queue's commit becomes the branch's.
        number, heads = pull.number if pull else None, {commit}
    else:
        return None
    if not (number and pull):
        return None
    stickies = find_stickies(repository, number, suite, job.inputs.config.as_posix())
    # The comment remembers those that a force-push has removed.
    heads.update(e for each in stickies for e in (each.marker.commit, *each.marker.entries))
    heads.update(repository.lineage(number, pull.head.sha))
    has_paid = any(each.marker.paid.trials for each in stickies)
    return _Change(number, set(filter(None, heads)), has_paid)


def _unpack_last(repository: GitHubRepository, name: str, change: _Change, folder: Path) -> bool:
    listed = islice(repository.artifacts(name), MOST_LISTED)
    own = (each for each in listed if change.has_run(each.workflow_run))
    is_from_fork = False
    for artifact in islice(own, MOST_OPENED):
        run = artifact.workflow_run
        if not (run and run.repository_id and run.repository_id == run.head_repository_id):
            is_from_fork = True
        elif _unpack(repository, artifact, folder):
            return True
    if is_from_fork:
        raise _Unusable("a fork's artifact cannot be trusted")
    return False


def _unpack(repository: GitHubRepository, artifact: Artifact, folder: Path) -> bool:
    """False if it holds no trials, as that of an offline check does not."""
    expired, damaged = (
        _Unusable("their artifact has expired"),
        _Unusable("their artifact is damaged"),
    )
    if artifact.expired:
        raise expired
    with TemporaryFile() as file:
        try:
            repository.download(artifact, file)
        except GitHubError as error:
            if error.status == 410:
                raise expired from error
            raise
        file.seek(0)
        if artifact.digest not in (
            None,
            f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}",
        ):
            raise damaged
        try:
            with ZipFile(file) as archive:
                kept = [each for each in archive.infolist() if each.filename.startswith(f"{KEPT}/")]
                if sum(each.file_size for each in kept) > SIZE_LIMIT:
                    raise _Unusable(f"their artifact holds over {SIZE_LIMIT // MEGABYTE:,} MB")
                archive.extractall(folder, kept)
        except (BadZipFile, zlib.error, EOFError, OSError) as error:
            raise damaged from error
    return bool(kept)
