"""Run one agent on one prompt, or a scratch project's suite, in the tests' own process."""

import asyncio
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

from passgate.agents import Assignment, open_agent
from passgate.errors import UsageError
from passgate.recordings.trial import TrialRecording
from passgate.records import Recording, Source, Status
from passgate.reporting import Format, render
from passgate.running.suites import open_suite
from passgate.storage.runfile import Output
from passgate.suite.loading import load_project
from passgate.suite.tasks import ScriptStep
from passgate.workflows import run as runs
from passgate.workflows.check.checking import check
from passgate.workflows.gate import gate
from passgate.workflows.refresh.refreshing import refresh
from passgate.workflows.regrade import regrade

APIS = ["openai-chat", "openai-responses", "anthropic"]


def step(name, /, **args):
    return {"calls": [{"name": name, "args": args}]}


class Rig:
    def __init__(self, scratch, config, files=None):
        self.scratch = scratch.write({"passgate.yaml": config} | (files or {}))
        self.prompt = "Do it."
        self.files = {}
        self.workspace = None
        """That of the latest attempt."""

    def scripted(self, *script, env=None, **options):
        steps = [
            ScriptStep.model_validate({"text": s} if isinstance(s, str) else s) for s in script
        ]
        return self.attempts(Source.SCRIPTED, env, script=steps, **options)[0]

    def live(self, env=None, **options):
        return self.attempts(Source.LIVE, env, **options)[0]

    def replay(self, attempt, env=None, **options):
        written = Recording(task="t", status=Status.PASS, exchanges=attempt.exchanges)
        recording = Recording.model_validate_json(written.model_dump_json())
        return self.attempts(Source.REPLAY, env, recording=recording, **options)[0]

    def attempts(
        self, source, env, *, count=1, record=False, timeout=60, recording=None, **options
    ):
        project = load_project(self.scratch.root / "passgate.yaml", self.scratch.env | (env or {}))
        offline = source is Source.REPLAY
        recordings = [TrialRecording(recording, offline=offline, keep=record) for _ in range(count)]
        assignments = [
            Assignment(self.prompt, self._fresh(), timeout, recording=each, **options)
            for each in recordings
        ]

        async def run():
            async with open_agent(project, source) as agent:
                return await asyncio.gather(*map(agent.attempt, assignments))

        return list(map(_flat, asyncio.run(run()), recordings))

    def _fresh(self):
        self.workspace = Path(tempfile.mkdtemp(dir=self.scratch.root.parent))
        for name, text in self.files.items():
            (self.workspace / name).write_bytes(text.encode())
        return self.workspace


def _flat(attempt, recording):
    """With the fields of its blame and its recording."""
    attempt.evidence.model_dump_json()
    kept = {name: getattr(recording, name) for name in ("exchanges", "difference", "shortfall")}
    return SimpleNamespace(
        **vars(attempt), **attempt.blame._asdict(), **kept, reuse=recording.reuse()
    )


def suite_of(scratch, env=None, config="passgate.yaml", **options):
    return open_suite(scratch.root / config, scratch.env | (env or {}), **options)


def run_suite(scratch, env=None, *, live=True, trials=None, shard=None, output=None, **options):
    """The summary, and the lines of the run file. That is ../run.jsonl unless `output` is given."""
    output = output or _beside(scratch, "run")
    suite = suite_of(scratch, env, **options)
    summary = asyncio.run(runs.run(suite, output, live=live, trials=trials, shard=shard))
    header, *lines = map(json.loads, output.path.read_text().splitlines())
    return SimpleNamespace(summary=summary, header=header, trials=lines, path=output.path)


def first_trial(scratch, env=None, **options):
    """With the agent's fingerprint."""
    run = run_suite(scratch, env, **options)
    return run.trials[0] | {"agent": run.header["fingerprints"]["agent"]}


def mistake(scratch, env=None, **options):
    """Why the suite is not run, where the command would exit with 2."""
    with pytest.raises(UsageError) as raised:
        run_suite(scratch, env, **options)
    return str(raised.value)


def refreshed(scratch, env=None, *, force=False, **options):
    suite = suite_of(scratch, env, **options)
    return asyncio.run(refresh(suite, _beside(scratch, "refresh"), force=force))


def gated(scratch, env=None, *, base="main", **options):
    suite = suite_of(scratch, env, **options)
    return asyncio.run(gate(suite, _beside(scratch, "gate"), live=True, base=base))


def checked(scratch, env=None, *, strict=False, live=False, **options):
    return asyncio.run(check(suite_of(scratch, env, **options), strict=strict, live=live))


def regraded(scratch, path, env=None):
    return asyncio.run(regrade(suite_of(scratch, env), path, out=None, live=False))


def printed(report, format_="text"):
    return render(report, Format(format_), now=datetime.now(UTC))


def as_json(report):
    return json.loads(printed(report, "json"))


def _beside(scratch, name):
    return Output(scratch.root.with_name(f"{name}.jsonl"), overwrite=True)


# Importing http.client or http.server would take longer than all else that these agents do.
CLIENT = r"""
import _socket, io, json, os, sys

def read_head(stream):
    first, fields = stream.readline(), {}
    while line := stream.readline().strip():
        name, _, value = line.decode().partition(":")
        fields[name.lower()] = value.strip()
    return first, fields

class Incoming(io.RawIOBase):
    def __init__(self, connection):
        self.readinto = connection.recv_into

    def readable(self):
        return True

class Response:
    def __init__(self, connection):
        self.stream = io.BufferedReader(Incoming(connection))
        first, fields = read_head(self.stream)
        self.status, self.getheader = int(first.split()[1]), fields.get

    def read(self):
        if self.getheader("transfer-encoding") != "chunked":
            return self.stream.read(int(self.getheader("content-length", 0)))
        content = b""
        while size := int(self.stream.readline(), 16):
            content += self.stream.read(size + 2)[:-2]
        return content

    def __iter__(self):
        return iter(self.read().splitlines(True))

def post(body, path="/v1/chat/completions", timeout=None, method="POST", **more):
    host = os.environ["ANTHROPIC_BASE_URL"].split("/")[2]
    content = json.dumps({"model": "mine"} | body)
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]} | more
    headers |= {"host": host, "content-length": len(content)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = _socket.socket()
    connection.settimeout(timeout)
    connection.connect((host.split(":")[0], int(host.split(":")[1])))
    connection.sendall(f"{method} {path} HTTP/1.1\r\n{head}\r\n{content}".encode())
    return Response(connection)

def ask(*messages, timeout=None, **fields):
    messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    reply = json.load(post({"messages": messages} | fields, timeout=timeout))
    return reply["choices"][0]["message"]

def result(message, content):
    return {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": content}
"""


def command_rig(scratch, code, *, model=None, arguments=(), replay=None, providers=None, **agent):
    """For an agent that is `code`. With a model, it can use the functions of `CLIENT`."""
    command = ["python", "-S", "{root}/agent.py", *arguments]
    config = {"agent": {"type": "command", "command": command} | agent, "replay": replay or {}}
    config |= {"providers": providers or {}}
    if model is None:
        return Rig(scratch, config, {"agent.py": "import json, os, sys\n" + dedent(code)})
    return Rig(scratch, config | {"model": model}, {"agent.py": CLIENT + dedent(code)})


SERVER = r"""
def serve_one(connection):
    stream = io.BufferedReader(Incoming(connection))
    first, fields = read_head(stream)
    if not first:
        return
    body = json.loads(stream.read(int(fields["content-length"])))
    try:
        status, content = 200, json.dumps({"reply": [{"text": reply(body["message"])}]})
    except Exception as error:
        print(type(error).__name__, error, file=sys.stderr)
        status, content = 500, "Internal Server Error"
    connection.sendall(f"HTTP/1.0 {status} -\r\n\r\n{content}".encode())

listener = _socket.socket()
listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
listener.bind(("127.0.0.1", int(sys.argv[1])))
listener.listen()
while True:
    accepted = _socket.socket(fileno=listener._accept()[0])
    try:
        serve_one(accepted)
    except ConnectionError:
        pass
    accepted.close()
"""
KINDS = {
    "command": ({"command": ["python", "{root}/bot.py"]}, "print(reply(sys.stdin.read()))"),
    "function": ({"function": "bot.py:reply"}, ""),
    "http": (
        {
            "start": ["python", "bot.py", "{port}"],
            "url": "http://127.0.0.1:{port}/chat",
            "body": {"message": "{prompt}"},
            "answer": "reply.0.text",
        },
        SERVER,
    ),
}


def bot(kind, code, agent=None, **config):
    """The files of an agent of any type, from `code` that defines reply(prompt) with `CLIENT`."""
    keys, ending = KINDS[kind]
    config = {"agent": {"type": kind} | keys | (agent or {}), "model": {}} | config
    config.setdefault("run", {"concurrency": 2})  # Each worker takes a while to start.
    return {"passgate.yaml": config, "bot.py": f"{CLIENT}\n{dedent(code)}\n{ending}"}
