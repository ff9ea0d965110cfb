"""The endpoints that passgate uses. Where one is unavailable, a reader finds nothing."""

import logging
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import IO, Any, TypeVar, cast
from urllib.parse import urlencode

from pydantic import TypeAdapter, ValidationError

from passgate.errors import GitHubError
from passgate.github.api import BACKOFF_SECONDS, RestClient, TransientError, is_unavailable
from passgate.github.events import PullRequest, Sha, first_mistake
from passgate.records import Record

log = logging.getLogger(__name__)

ACTIONS_BOT = "github-actions[bot]"
COMMENTS = "comments (it needs pull-requests: read)"
STATUSES = "commit statuses (it needs statuses: read)"

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Account(Record):
    login: str


class Comment(Record):
    id: int
    user: Account | None = None
    body: str | None = None


class CommitStatus(Record):
    id: int = 0
    creator: Account | None = None
    context: str
    description: str | None = None


class Parent(Record):
    sha: Sha


class Commit(Record):
    sha: Sha
    parents: list[Parent] | None = None


class ArtifactRun(Record):
    repository_id: int | None = None
    head_repository_id: int | None = None
    head_sha: str | None = None
    head_branch: str | None = None


class Artifact(Record):
    id: int
    expired: bool = False
    digest: str | None = None
    workflow_run: ArtifactRun | None = None


class _ViewerData(Record):
    viewer: Account | None = None


class _ViewerReply(Record):
    data: _ViewerData | None = None


class GitHubRepository:
    """One repository on GitHub, Enterprise Server or a forge with the same paths."""

    def __init__(self, api: RestClient, url: str, repository: str) -> None:
        self._api = api
        self._url = url.rstrip("/")
        self._root = f"{self._url}/repos/{repository}"
        self.unreadable: dict[str, GitHubError] = {}
        """COMMENTS or STATUSES, if the token was not allowed to list them, with the refusal."""

    @cached_property
    def login(self) -> str:
        """Whom the token acts as. An app's token, the workflow's own included, cannot GET /user."""
        if user := self._optional(Account, lambda: self._api.call("GET", f"{self._url}/user")):
            return user.login
        url = f"{self._url.removesuffix('/v3')}/graphql"
        query = {"query": "query { viewer { login } }"}
        reply = self._optional(_ViewerReply, lambda: self._api.call("POST", url, query))
        if reply and reply.data and reply.data.viewer:
            return reply.data.viewer.login.removesuffix("[bot]") + "[bot]"
        return ACTIONS_BOT

    def own_comments(self, number: int) -> list[Comment]:
        comments = self._list(list[Comment], f"issues/{number}/comments", COMMENTS)
        return [comment for comment in comments if self._is_us(comment.user)]

    def own_statuses(self, commit: str) -> list[CommitStatus]:
        """Newest first."""
        statuses = self._list(list[CommitStatus], f"commits/{commit}/statuses", STATUSES)
        own = [status for status in statuses if self._is_us(status.creator)]
        return sorted(own, key=lambda status: -status.id)

    def pull_request(self, number: int) -> PullRequest | None:
        url = f"{self._root}/pulls/{number}"
        return self._optional(PullRequest, lambda: self._api.call("GET", url))

    def open_pull_requests(self, owner: str, branch: str) -> list[PullRequest]:
        query = urlencode({"state": "open", "head": f"{owner}:{branch}"})
        return _parse(list[PullRequest], list(self._api.pages(f"{self._root}/pulls?{query}")))

    def pull_requests_of(self, commit: str) -> list[PullRequest]:
        """On the default branch, the one that brought it there. Raises GitHubError if refused."""
        return _parse(
            list[PullRequest], list(self._api.pages(f"{self._root}/commits/{commit}/pulls"))
        )

    def artifacts(self, name: str) -> Iterator[Artifact]:
        """Newest first. Raises GitHubError if refused."""
        url = f"{self._root}/actions/artifacts?{urlencode({'name': name})}"
        return (_parse(Artifact, each) for each in self._api.pages(url, "artifacts"))

    def download(self, artifact: Artifact, to: IO[bytes]) -> None:
        self._api.download(f"{self._root}/actions/artifacts/{artifact.id}/zip", to)

    def lineage(self, number: int, head: str) -> list[str]:
        """`head` and its first parents within the pull request, newest first."""
        commits = self._list(list[Commit], f"pulls/{number}/commits")
        parents = {commit.sha: commit.parents for commit in commits}
        line = [head]
        while (above := parents.pop(line[-1], None)) and above[0].sha in parents:
            line.append(above[0].sha)
        return line

    def set_status(self, commit: str, fields: dict[str, str]) -> None:
        self._api.call("POST", f"{self._root}/statuses/{commit}", fields)

    def write_comment(self, number: int, body: str, find: Callable[[], int | None]) -> None:
        """Edit the comment that `find` finds, or else create it."""
        for pause in BACKOFF_SECONDS:
            try:
                return self._edit_or_create(number, body, find())
            except _Retry:
                self._api.sleep(pause)
        return self._edit_or_create(number, body, find())

    def _edit_or_create(self, number: int, body: str, comment: int | None) -> None:
        if comment is None and COMMENTS in self.unreadable:
            raise self.unreadable[COMMENTS]  # Ours may be there, and must not get a twin.
        issues = f"{self._root}/issues"
        try:
            if comment is None:
                url = f"{issues}/{number}/comments"
                self._api.call("POST", url, {"body": body}, repeatable=False)
            else:
                self._api.call("PATCH", f"{issues}/comments/{comment}", {"body": body})
        except GitHubError as error:
            # A POST whose reply was lost may have landed, and a comment can be deleted at any time.
            lost = comment is None and isinstance(error, TransientError)
            if lost or (comment is not None and error.status == 404):
                raise _Retry(str(error), error.status) from error
            raise

    def _list(self, kind: type[list[T]], path: str, place: str | None = None) -> list[T]:
        url = f"{self._root}/{path}"
        return self._optional(kind, lambda: list(self._api.pages(url)), place) or []

    def _optional(
        self, kind: type[T], request: Callable[[], Any], place: str | None = None
    ) -> T | None:
        try:
            return _parse(kind, request())
        except GitHubError as error:
            if not is_unavailable(error):
                raise
            log.debug("doing without: %s", error)
            if place:
                self.unreadable[place] = error
            return None

    def _is_us(self, user: Account | None) -> bool:
        return user is not None and user.login.casefold() == self.login.casefold()


class _Retry(GitHubError):
    """The comment must be looked for again."""


def _parse(kind: type[T], reply: Any) -> T:
    try:
        return cast(T, _adapter(kind).validate_python(reply))
    except ValidationError as error:
        raise GitHubError(f"GitHub's reply is malformed: {first_mistake(error)}") from error
