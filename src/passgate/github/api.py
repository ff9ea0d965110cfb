"""Requests to GitHub's API: rate limits, retries and paging."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import IO, Any

import httpx

from passgate.errors import GitHubError
from passgate.models.connections import trusted

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 180
"""How long one request may wait for rate limits, in all."""
BACKOFF_SECONDS = (0.5, 1, 2)
_SECONDARY_LIMIT_SECONDS = 60
_MAX_PAGES = 100
_UNAVAILABLE = {403, 404, 405, 410, 501}


def is_unavailable(error: GitHubError) -> bool:
    """Whether the token lacks a permission or the forge an endpoint, which no retry will mend."""
    return error.status in _UNAVAILABLE


def connect(token: str) -> httpx.Client:
    headers = {
        "Accept": "application/vnd.github+json",
        "User-Agent": "passgate",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return httpx.Client(headers=headers, timeout=30, verify=trusted())


class RestClient:
    """Every failure is a GitHubError, whose `status` is None for a rate limit or a lost reply."""

    def __init__(self, client: httpx.Client, sleep: Callable[[float], None] = time.sleep) -> None:
        self._client = client
        self.sleep = sleep

    def call(self, method: str, url: str, body: Any = None, *, repeatable: bool = True) -> Any:
        """A request that is not `repeatable` is sent again only if it surely had no effect."""
        return _json(self._send(method, url, body, BACKOFF_SECONDS if repeatable else ()))

    def pages(self, url: str, key: str | None = None) -> Iterator[Any]:
        """The items, as they are asked for. With `key`, each page is an object that has them."""
        page = first = httpx.URL(url).copy_set_param("per_page", 100)
        for _ in range(_MAX_PAGES):
            response = self._send("GET", str(page), None, BACKOFF_SECONDS)
            listed = _json(response)
            listed = listed.get(key) if key and isinstance(listed, dict) else listed
            if not isinstance(listed, list):
                raise GitHubError(f"GET {first.path} did not answer with a list")
            yield from listed
            if "next" not in response.links:
                return
            page = page.join(response.links["next"]["url"])
            if (page.scheme, page.netloc) != (first.scheme, first.netloc):
                raise GitHubError(f"the next page of {first.path} is on another host")
        raise GitHubError(f"{first.path} has more than {_MAX_PAGES} pages")

    def download(self, url: str, to: IO[bytes]) -> None:
        """From the address that `url` names, which is signed and is sent no token."""
        try:
            named = self._client.get(url)
            request = named.next_request
            if request is None:
                to.write(_checked(f"GET {httpx.URL(url).path}", named).content)
                return
            request.headers.pop("Authorization", None)
            with closing(self._client.send(request, stream=True)) as response:
                if not response.is_success:
                    raise GitHubError(f"its download got {response.status_code}")
                to.writelines(response.iter_bytes())
        except httpx.HTTPError as error:
            raise TransientError(f"its download failed: {type(error).__name__}") from error

    def _send(self, method: str, url: str, body: Any, pauses: tuple[float, ...]) -> httpx.Response:
        for pause in pauses:
            try:
                return self._within_limits(method, url, body)
            except TransientError:
                self.sleep(pause)
        return self._within_limits(method, url, body)

    def _within_limits(self, method: str, url: str, body: Any) -> httpx.Response:
        request = f"{method} {httpx.URL(url).path}"
        if "Authorization" not in self._client.headers:
            raise GitHubError("GITHUB_TOKEN is not set", 403)
        waited = 0.0
        while True:
            try:
                response = self._client.request(method, url, json=body)
            except httpx.RequestError as error:
                raise TransientError(
                    f"{request} failed: {error or type(error).__name__}"
                ) from error
            wait = _rate_limit_wait(response, waited)
            if wait is None:
                return _checked(request, response)
            waited += wait
            if waited > PATIENCE_SECONDS:
                raise GitHubError(f"{request} is rate limited for over {PATIENCE_SECONDS} s")
            log.info("GitHub's rate limit is reached; waiting %.0f s", wait)
            self.sleep(wait)


class TransientError(GitHubError):
    """The request may or may not have had its effect."""


def _rate_limit_wait(response: httpx.Response, waited: float) -> float | None:
    """None if the reply is no rate limit: a 403 can also be a missing permission."""
    if response.status_code not in (403, 429):
        return None
    after = response.headers.get("retry-after", "")
    reset = response.headers.get("x-ratelimit-reset", "")
    spent = response.headers.get("x-ratelimit-remaining") == "0"
    if after.isdecimal():
        return max(1, int(after))
    if spent and reset.isdecimal():
        return max(1, int(reset) - time.time())
    if spent or response.status_code == 429 or "rate limit" in response.text.lower():
        return waited + _SECONDARY_LIMIT_SECONDS
    return None


def _checked(request: str, response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    status = response.status_code
    kind = (
        TransientError if response.is_server_error and status not in _UNAVAILABLE else GitHubError
    )
    said = " ".join(response.text.split())[:200]
    raise kind(f"{request} got {status}: {said}", status)


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError as error:
        raise GitHubError(f"{response.url.path} did not answer with JSON") from error
