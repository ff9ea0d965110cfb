"""Time trials with fresh state, against an instant model on loopback.

The agents are a function whose imports take 2 s, one on the OpenAI Agents SDK, and a service on
that SDK, which is restarted for each trial. A function that cannot be forked pays for its import in
the same way. Trials run one at a time, so that none hides behind another, and the time of a run of
one trial is taken off. `make figures` installs the SDK, and keeps it off the network with
scripts/loopback-only.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import REPOSITORY, Table, passing, provider, write

LIMIT_MS = 60
THEIR_PYTHON = REPOSITORY / ".examples/venv/bin/python"
TASK = {"id": "a", "prompt": "Say ready.", "outcome": [{"type": "contains", "value": "ready"}]}
PLAIN = """
import os, time
import httpx

time.sleep(2)
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers)

def reply(messages):
    answer = client.post("/chat/completions", json={"model": "gpt-6.1-sol", "messages": messages})
    return answer.json()["choices"][0]["message"]["content"]
"""
ON_SDK = """
from agents import Agent, Runner, set_default_openai_api

set_default_openai_api("chat_completions")
agent = Agent(name="Helper", instructions="Help.", model="gpt-6.1-sol")

async def reply(prompt):
    return (await Runner.run(agent, prompt)).final_output
"""
SERVED = """
import asyncio, json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = json.dumps(loop.run_until_complete(reply(body["prompt"])))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(answer.encode())

loop = asyncio.new_event_loop()
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
FUNCTION = {"type": "function", "function": "bot.py:reply"}
SERVICE = {
    "type": "http",
    "start": ["python", "bot.py", "{port}"],
    "url": "http://127.0.0.1:{port}/",
}
AGENTS = {
    "plain": ("A function's trial", sys.executable, FUNCTION, PLAIN, 200),
    "sdk": ("One on the OpenAI Agents SDK", THEIR_PYTHON, FUNCTION, ON_SDK, 60),
    "service": ("One of a service on that SDK", THEIR_PYTHON, SERVICE, ON_SDK + SERVED, 2),
}


def milliseconds(root: Path, url: str, trials: int) -> float:
    one, more = (
        passing(root, f"--live --trials {n} --concurrency 1", n, url) for n in (1, trials + 1)
    )
    return (more.seconds - one.seconds) / trials * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trials", type=int, help="by default, a few seconds' worth")
    parser.add_argument("--agents", nargs="*", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("--state", choices=["fresh", "shared"], default="fresh")
    args, table = parser.parse_args(), Table()
    for name in args.agents:
        what, python, agent, code, trials = AGENTS[name]
        config = {"python": str(python), "agent": agent | {"state": args.state}, "model": {}}
        with provider(0) as url, TemporaryDirectory() as folder:
            write(root := Path(folder), config, [TASK])
            (root / "bot.py").write_text(code)
            runs = [milliseconds(root, url, args.trials or trials) for _ in range(args.repeats)]
        what += f", with {args.state} state" if name == args.agents[0] else ""
        table.add(what, runs, "ms", LIMIT_MS if agent is FUNCTION else None)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
