"""Run one agent on one prompt, without a suite around it."""

import asyncio
import tempfile
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

from passgate.agents import Assignment, open_agent
from passgate.recordings.trial import TrialRecording
from passgate.records import Recording, Source, Status
from passgate.suite.loading import load_project
from passgate.suite.tasks import ScriptStep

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


CLIENT = """
import http.client, json, os, sys

def post(body, path="/v1/chat/completions", timeout=None, method="POST", **more):
    host = os.environ["ANTHROPIC_BASE_URL"].split("/")[2]
    connection = http.client.HTTPConnection(host, timeout=timeout)
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]} | more
    connection.request(method, path, json.dumps({"model": "mine"} | body), headers)
    return connection.getresponse()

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


SERVER = """
import http.server

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            status, content = 200, json.dumps({"reply": [{"text": reply(body["message"])}]})
        except Exception as error:
            print(type(error).__name__, error, file=sys.stderr)
            status, content = 500, "Internal Server Error"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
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
