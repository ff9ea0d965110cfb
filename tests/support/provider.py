"""A fake model provider on loopback, in every wire format, plain and streamed.

    with FakeProvider(call("read_file", path="a"), "done") as provider:
        scratch.passgate("run", "--live", env=provider.env())

It gives its replies in order, and repeats the last. A reply is text, one of the objects below,
or a function from the `Seen` request to one of those.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from passgate.models import stand_ins
from passgate.models.formats import FORMATS
from passgate.models.requests import ServiceRequest, Target
from passgate.models.wire import Call, Result, Said, as_value, path_end
from passgate.records import Role

KEY = "sk-fake-0123456789abcdef"
PROVIDERS = {
    "openai-chat": "openai-compatible",
    "openai-responses": "openai",
    "anthropic": "anthropic",
    "gemini": "gemini",
    "gemini-interactions": "gemini-interactions",
}


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of name and arguments."""
    usage: tuple | None = (10, 5)
    delay: float = 0
    cut: bool = False
    """A stream ends cleanly before it has finished; a plain body ends halfway."""
    between: object = None
    """Called with the number of each event of a stream, before it is sent."""
    edit: object = None
    """Changes the whole reply in place, before it is sent plain or as a stream."""
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Sent as it is, or as JSON if it is no text."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


HANG = Raw("", delay=3600)


def call(name, /, **args):
    return Say(calls=[(name, args)])


def fail(status, message="it failed", *, retry_after=0, **fields):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Raw({"error": {"message": message, **fields}}, status, headers)


def embeddings(seen):
    """Texts that share words lie close."""
    request = ServiceRequest(Target(path=seen.path), json.dumps(seen.body).encode())
    usage = {"usage": {"prompt_tokens": 3, "total_tokens": 3}}
    return Raw(json.loads(stand_ins.embeddings(request).content) | usage)


def sse(text):
    return Raw(text, headers={"content-type": "text/event-stream"})


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    method: str = "POST"
    at: float = field(default_factory=time.monotonic)

    @property
    def format(self):
        if "generatecontent" in self.path.lower():
            return FORMATS["gemini"]
        return next(each for each in FORMATS.values() if path_end(each) in self.path)

    @property
    def model(self):
        return Target(path=self.path).model(self.body)

    @property
    def streamed(self):
        return self.body.get("stream") or ":streamGenerateContent" in self.path

    def said(self, role):
        history = self.format.history(self.body)
        return [each.text for each in history if isinstance(each, Said) and each.role is role]

    @property
    def prompt(self):
        return self.said(Role.USER)[0]

    @property
    def system(self):
        return "".join(self.said(Role.SYSTEM))

    @property
    def results(self):
        return [each for each in self.format.history(self.body) if isinstance(each, Result)]


class FakeProvider:
    def __init__(self, *replies, tls=None):
        self._tls = tls
        self.replies = list(replies)
        self.requests = []
        self.in_flight = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._server.server_port}/v1"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        # A last caller wakes the server, which therefore need not poll.
        socket.create_connection(self._server.server_address).close()
        self._thread.join()
        self._server.server_close()

    @property
    def root(self):
        return self.url.removesuffix("/v1")

    def env(self, api="openai-chat", model="fake-model"):
        return {
            "EVAL_PROVIDER": PROVIDERS[api],
            "EVAL_BASE_URL": self.url if api.startswith("openai") else self.root,
            "EVAL_MODEL": model,
            "EVAL_API_KEY": KEY,
        }

    def _serve(self):
        while not self._closing.is_set():
            self._server.handle_request()

    def _choose(self, seen):
        with self._lock:
            self.requests.append(seen)
            number = len(self.requests)
            self.in_flight += 1
        try:
            reply = self.replies[min(number, len(self.replies)) - 1]
            reply = reply(seen) if callable(reply) else reply
            reply = Say(reply) if isinstance(reply, str) else reply
            self._closing.wait(reply.delay)
            return number, reply
        finally:
            with self._lock:
                self.in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        if len(content := self.rfile.read(length)) < length:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.path, headers, as_value(content.decode()), self.command)
        number, reply = self.server.provider._choose(seen)
        if isinstance(reply, Raw):
            self._plain(reply)
            return
        body = _compose(seen, number, reply)
        if reply.edit:
            reply.edit(body)
        if seen.streamed:
            self._stream(seen.format.events(body), reply)
        else:
            self._plain(Raw(body, headers=reply.headers), cut=reply.cut)

    do_GET = do_PUT = do_POST

    def _plain(self, raw, cut=False):
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        headers = {"content-type": "application/json", "content-length": len(content)}
        self._begin(raw.status, headers | raw.headers)
        self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection = cut

    def _stream(self, events, say):
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self._begin(200, headers | say.headers)
        for number, event in enumerate(list(events)[: -3 if say.cut else None]):
            if say.between:
                say.between(number)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _compose(seen, number, say):
    calls = [Call(f"id_{number}_{index}", *each) for index, each in enumerate(say.calls)]
    body = seen.format.compose(f"reply_{number}", say.text, calls)
    if "candidates" in body:
        names = ("promptTokenCount", "candidatesTokenCount")
        return body | {"usageMetadata": say.usage and dict(zip(names, say.usage, strict=True))}
    if "steps" in body:
        names = ("total_input_tokens", "total_output_tokens")
        return body | {"usage": say.usage and dict(zip(names, say.usage, strict=True))}
    is_chat = "choices" in body
    unasked = seen.body.get("stream") and not seen.body.get("stream_options")
    if say.usage is None or (is_chat and unasked):
        return body | {"usage": None}
    names = ("prompt_tokens", "completion_tokens") if is_chat else ("input_tokens", "output_tokens")
    return body | {"usage": body["usage"] | dict(zip(names, say.usage, strict=True))}
