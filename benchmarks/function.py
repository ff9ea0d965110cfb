"""Time trials with fresh state, against an instant model on loopback.

The agents are a function whose imports take 2 s, one on the OpenAI Agents SDK, and a service on
uvicorn. `make examples` installs the last two. Trials run one at a time, so that none hides behind
another. Start-up is the time of a run of one trial. Exits 1 if a further trial of a function takes
more than the limit.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import provider, timed

LIMIT_MS = 60
THEIR_PYTHON = Path(__file__).parents[1] / ".examples/venv/bin/python"
TASK = "{id: a, prompt: Say ready., outcome: [{type: contains, value: ready}]}\n"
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
from fastapi import FastAPI

app = FastAPI()

@app.post("/")
async def chat(body: dict):
    return await reply(body["prompt"])
"""
FUNCTION = {"type": "function", "function": "bot.py:reply"}
SERVICE = {
    "type": "http",
    "start": ["python", "-m", "uvicorn", "bot:app", "--port", "{port}"],
    "url": "http://127.0.0.1:{port}/",
}
AGENTS = {
    "plain": (sys.executable, FUNCTION, PLAIN, 300),
    "sdk": (THEIR_PYTHON, FUNCTION, ON_SDK, 100),
    "service": (THEIR_PYTHON, SERVICE, ON_SDK + SERVED, 6),
}


def seconds(root: Path, url: str, trials: int) -> float:
    arguments = f"-m passgate run --live --trials {trials} --concurrency 1 --format json"
    variables = {"EVAL_BASE_URL": url, "EVAL_API_KEY": "benchmark"}
    cost, output = timed(arguments.split(), root, variables)
    if json.loads(output)["passed"] != trials:
        sys.exit("not every trial passed")
    return cost.seconds


def measure(name: str, state: str, url: str, repeats: int) -> float:
    python, agent, code, trials = AGENTS[name]
    config = {"python": str(python), "agent": agent | {"state": state}, "model": {}}
    with TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "tasks").mkdir()
        (root / "tasks/a.yaml").write_text(TASK)
        (root / "passgate.yaml").write_text(json.dumps(config))
        (root / "bot.py").write_text(code)
        pairs = [(seconds(root, url, 1), seconds(root, url, trials)) for _ in range(repeats)]
    start, whole = map(statistics.median, zip(*pairs, strict=True))
    each = (whole - start) / (trials - 1) * 1000
    print(f"{name}, {state}: start-up {start:.2f} s; {each:.1f} ms for each further trial")
    return each


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    parser.add_argument("--agents", nargs="*", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("--state", choices=["fresh", "shared"], default="fresh")
    args = parser.parse_args()
    with provider(0) as url:
        times = {name: measure(name, args.state, url, args.repeats) for name in args.agents}
    return int(any(each > LIMIT_MS for name, each in times.items() if name != "service"))


if __name__ == "__main__":
    sys.exit(main())
