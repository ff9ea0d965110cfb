"""A fake GitHub API on loopback, with faults on request.

tests/github/test_openapi.py checks its replies against GitHub's OpenAPI description.
"""

import hashlib
import io
import itertools
import json
import math
import re
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

REPOSITORY = "octo/demo"
TOKEN = "fake-token"
BOT = "github-actions[bot]"
FORBIDDEN = "Resource not accessible by integration"
_URL = "https://github.invalid/"
_TIMES = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z"}
_USER_URLS = "avatar events followers following gists html organizations received_events repos"


def user(login):
    urls = {f"{name}_url": _URL for name in f"{_USER_URLS} starred subscriptions".split()}
    kind = "Bot" if login.endswith("[bot]") else "User"
    ids = {"id": 1, "node_id": "U", "gravatar_id": "", "url": _URL}
    return urls | ids | {"login": login, "type": kind, "site_admin": False}


def error(message):
    return {"message": message, "documentation_url": _URL}


@dataclass
class Pull:
    number: int
    commits: list
    """Oldest first."""
    base: str = "b" * 40
    labels: list = field(default_factory=list)
    repository: str = REPOSITORY
    branch: str = "change"

    @property
    def head(self):
        return self.commits[-1]

    def json(self):
        """Only the fields that bear on a gate."""
        return {
            "number": self.number,
            "state": "open",
            "labels": [{"name": name} for name in self.labels],
            "head": {"sha": self.head, "ref": self.branch, "repo": {"full_name": self.repository}},
            "base": {"sha": self.base, "ref": "main", "repo": {"full_name": REPOSITORY}},
        }

    def event(self, action, label=None, before=None):
        """The payload for `action`. A label is added or removed first, as on GitHub."""
        if action == "labeled" and label not in self.labels:
            self.labels.append(label)
        if action == "unlabeled" and label in self.labels:
            self.labels.remove(label)
        event = {"action": action, "number": self.number, "pull_request": self.json()}
        event |= {"repository": {"full_name": REPOSITORY, "default_branch": "main"}}
        return event | ({"label": {"name": label}} if label else {}) | {"before": before}


@dataclass
class Fault:
    pattern: str
    """Searched in "METHOD path"."""
    status: int
    times: float = math.inf
    lands: bool = False
    """The request has its effect, and only the reply is lost."""
    headers: dict = field(default_factory=dict)
    message: str = FORBIDDEN


@dataclass
class Exchange:
    method: str
    path: str
    body: object
    status: int
    reply: object


class FakeGitHub:
    def __init__(self, prefix="", login=BOT):
        self.login = login
        self._prefix = prefix
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.server_url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url = self.server_url + prefix
        self.reset()

    def reset(self):
        self.link_url = self.server_url
        self.pulls, self.comments, self.statuses = {}, {}, {}
        self.faults, self.exchanges = [], []
        self.artifacts, self.zips, self.merged = [], {}, {}
        """Newest first; their bytes by id; and the pull request that each commit of main merged."""
        self._ids = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def client(self):
        """One that reaches it in memory, which costs half as much."""

        def respond(request):
            token, body = request.headers["Authorization"], json.loads(request.content or "null")
            status, reply, headers = self.answer(request.method, str(request.url), token, body)
            return httpx.Response(
                status, content=reply, headers={k: str(v) for k, v in headers.items()}
            )

        headers = {"Authorization": f"Bearer {TOKEN}"}
        return httpx.Client(transport=httpx.MockTransport(respond), headers=headers)

    def fail(self, pattern, status, **options):
        self.faults.append(Fault(pattern, status, **options))

    def add_pull(self, *commits, number=1, **fields):
        self.pulls[number] = Pull(number, list(commits), **fields)
        return self.pulls[number]

    def add_comment(self, number, body, login):
        ids = {"id": next(self._ids), "node_id": "C", "user": login and user(login)}
        comment = ids | _TIMES | dict.fromkeys(["url", "html_url", "issue_url"], _URL)
        self.comments.setdefault(number, []).append(comment | {"body": body})
        return self.comments[number][-1]

    def add_status(self, commit, fields, login):
        ids = {"id": next(self._ids), "node_id": "S", "url": _URL, "avatar_url": None}
        status = ids | _TIMES | {"description": None, "target_url": None, "creator": user(login)}
        self.statuses.setdefault(commit, []).insert(0, status | fields)
        return self.statuses[commit][0]

    def add_artifact(self, folder, head, run_id, branch="change"):
        """It replaces one of that name in the same run, as `overwrite: true` does."""
        content, number = io.BytesIO(), next(self._ids)
        with zipfile.ZipFile(content, "w") as archive:
            for path in folder.rglob("*"):
                archive.write(path, path.relative_to(folder))
        self.zips[number] = content.getvalue()
        run = {"id": run_id, "repository_id": 1, "head_repository_id": 1}
        run |= {"head_sha": head, "head_branch": branch}
        artifact = _TIMES | {"id": number, "node_id": "A", "name": folder.name, "expired": False}
        artifact |= {"url": _URL, "archive_download_url": _URL, "expires_at": None}
        artifact |= {"size_in_bytes": len(self.zips[number]), "workflow_run": run}
        artifact["digest"] = f"sha256:{hashlib.sha256(self.zips[number]).hexdigest()}"
        others = (
            e
            for e in self.artifacts
            if (e["name"], e["workflow_run"]["id"]) != (folder.name, run_id)
        )
        self.artifacts = [artifact, *others]

    def comment(self, number=1):
        """The text of the one comment that the token has written."""
        (body,) = self.own_comments(number)
        return body

    def own_comments(self, number=1):
        comments = self.comments.get(number, [])
        return [
            each["body"] for each in comments if (each["user"] or {}).get("login") == self.login
        ]

    def states(self, commit):
        """The newest state of each context."""
        return {each["context"]: each["state"] for each in self.statuses.get(commit, [])[::-1]}

    def writes(self):
        return [e for e in self.exchanges if e.method != "GET" and not e.path.endswith("/graphql")]

    def answer(self, method, target, token, body):
        url = urlsplit(target)
        if url.path.startswith("/storage/"):
            # As a signed address does, it refuses a second credential.
            return (400, b"", {}) if token else (200, self.zips[int(url.path[9:])], {})
        with self._lock:
            request = f"{method} {url.path}"
            fault = next(
                (f for f in self.faults if f.times and re.search(f.pattern, request)), None
            )
            status, reply, headers = 401, error("Bad credentials"), {}
            if token == f"Bearer {TOKEN}" and (not fault or fault.lands):
                query = dict(parse_qsl(url.query))
                status, reply = self._route(method, url.path, body or query)
                if isinstance(reply, list):
                    reply, headers = self._page(url.path, query, reply)
                elif "artifacts" in reply:
                    reply["artifacts"], headers = self._page(url.path, query, reply["artifacts"])
                elif status == 302:
                    headers = reply
            if fault:
                fault.times -= 1
                status, reply, headers = fault.status, error(fault.message), fault.headers
            self.exchanges.append(Exchange(method, url.path, body, status, reply))
            return status, json.dumps(reply).encode(), headers

    def _route(self, method, path, data):
        repository = f"{self._prefix}/repos/{REPOSITORY}"
        routes = {
            f"GET {self._prefix}/user": self._user,
            f"POST {self._prefix.removesuffix('/v3')}/graphql": self._viewer,
            rf"GET {repository}/issues/(\d+)/comments": self._list_comments,
            rf"POST {repository}/issues/(\d+)/comments": self._create_comment,
            rf"PATCH {repository}/issues/comments/(\d+)": self._edit_comment,
            rf"GET {repository}/commits/(\w+)/statuses": self._list_statuses,
            rf"POST {repository}/statuses/(\w+)": self._create_status,
            rf"GET {repository}/pulls": self._list_pulls,
            rf"GET {repository}/pulls/(\d+)": self._pull,
            rf"GET {repository}/pulls/(\d+)/commits": self._commits,
            rf"GET {repository}/commits/(\w+)/pulls": self._merged_pulls,
            rf"GET {repository}/actions/artifacts": self._list_artifacts,
            rf"GET {repository}/actions/artifacts/(\d+)/zip": self._zip,
        }
        for pattern, handle in routes.items():
            if found := re.fullmatch(pattern, f"{method} {path}"):
                try:
                    return handle(data, *found.groups())
                except KeyError:
                    break
        return 404, error("Not Found")

    def _page(self, path, query, items):
        size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        link = f'<{self.link_url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        more = {"Link": link} if len(items) > page * size else {}
        return items[(page - 1) * size : page * size], more

    def _user(self, _):
        if self.login.endswith("[bot]"):
            return 403, error(FORBIDDEN)
        return 200, user(self.login)

    def _viewer(self, _):
        return 200, {"data": {"viewer": {"login": self.login}}}

    def _list_comments(self, _, number):
        return 200, self.comments.get(int(number), [])

    def _create_comment(self, data, number):
        return _too_long(data) or (201, self.add_comment(int(number), data["body"], self.login))

    def _edit_comment(self, data, wanted):
        comment = {c["id"]: c for each in self.comments.values() for c in each}[int(wanted)]
        if refusal := _too_long(data):
            return refusal
        comment["body"] = data["body"]
        return 200, comment

    def _list_statuses(self, _, commit):
        return 200, self.statuses.get(commit, [])

    def _create_status(self, data, commit):
        if len(data.get("description", "")) > 140:
            return 422, error("description is too long (maximum is 140 characters)")
        return 201, self.add_status(commit, data, self.login)

    def _list_pulls(self, query):
        def head(pull):
            return f"{pull.repository.partition('/')[0]}:{pull.branch}"

        return 200, [pull.json() for pull in self.pulls.values() if head(pull) == query["head"]]

    def _merged_pulls(self, _, commit):
        return 200, [self.merged[commit].json()] if commit in self.merged else []

    def _list_artifacts(self, query):
        named = [each for each in self.artifacts if each["name"] == query["name"]]
        return 200, {"total_count": len(named), "artifacts": named}

    def _zip(self, _, number):
        if int(number) not in self.zips:
            return 410, error("Artifact has expired")
        return 302, {"Location": f"{self.server_url}/storage/{number}"}

    def _pull(self, _, number):
        return 200, self.pulls[int(number)].json()

    def _commits(self, _, number):
        pull = self.pulls[int(number)]
        return 200, [_commit(*pair) for pair in itertools.pairwise([pull.base, *pull.commits])]


def _too_long(data):
    if len(data["body"]) > 65_536:
        return 422, error("Body is too long (maximum is 65536 characters)")
    return None


def _commit(parent, sha):
    nobody = {"author": None, "committer": None, "url": _URL}
    inner = nobody | {"message": "Change", "comment_count": 0, "tree": {"sha": sha, "url": _URL}}
    urls = {"html_url": _URL, "comments_url": _URL, "node_id": "K"}
    return nobody | urls | {"sha": sha, "commit": inner, "parents": [{"sha": parent, "url": _URL}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply, headers = self.server.fake.answer(
            self.command, self.path, self.headers.get("Authorization"), json.loads(sent or "null")
        )
        self.send_response(status)
        headers = headers | {"Content-Type": "application/json", "Content-Length": len(reply)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *_):
        pass
