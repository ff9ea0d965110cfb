"""Run a command agent through a provider that spoils replies, killing and resuming the run.

Half of the trials are streamed, and the signals are SIGKILL, SIGTERM and SIGINT in turn. Each task
has one trial, so the provider's own log says how every trial must end. Its errors echo a planted
key. The faults are counted by kind on standard error.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Table, serving, write

KEY = "sk-planted-4f9c1e7b2a8d6035c7e1"
FAULTS = ("429", "500", "529", "error in a 200", "cut", "dropped", "not JSON")
WRONG_EVERY = 10
"""The model gets every tenth task wrong, and those must be the only failures."""

# It crashes on anything but a whole reply, and prints all that it can see of its environment.
AGENT = """
import json, os, sys, urllib.request

print(dict(os.environ), file=sys.stderr)
prompt = sys.stdin.read()
stream = int(prompt) % 2 == 1
body = {"model": "m", "stream": stream, "messages": [{"role": "user", "content": prompt}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
text = urllib.request.urlopen(request).read()
if stream:
    *chunks, last = [line[6:] for line in text.decode().splitlines() if line.startswith("data: ")]
    assert last == "[DONE]"
    print("".join(c["delta"].get("content", "") for k in chunks for c in json.loads(k)["choices"]))
else:
    print(json.loads(text)["choices"][0]["message"]["content"])
"""


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, spoiled: float, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.spoiled = spoiled
        self.random = random.Random(seed)
        self.log: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
        """For each task: in which start of passgate it was asked for, and the fault it got."""
        self.start = 0

    def handle_error(self, *_: object) -> None:
        """Connections break whenever passgate is killed."""


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        start = self.server.start
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        task, chance = body["messages"][0]["content"], self.server.random
        fault = chance.choice(FAULTS) if chance.random() < self.server.spoiled else None
        self.server.log[task].append((start, fault))
        if fault != "dropped":
            self.reply(*self.content(task, fault, stream=body["stream"]))

    def content(self, task: str, fault: str | None, *, stream: bool) -> tuple[int, str, str]:
        error = json.dumps({"error": {"message": f"trouble with {self.headers['authorization']}"}})
        if fault in ("429", "500", "529"):
            return int(fault), "application/json", error
        if fault == "not JSON":
            return 200, "text/html", "<html>Bad gateway</html>"
        said = {"role": "assistant", "content": task if int(task) % WRONG_EVERY else "wrong"}
        if not stream:
            whole = json.dumps({"choices": [{"message": said, "finish_reason": "stop"}]})
            return 200, "application/json", {"cut": whole[:30], None: whole}.get(fault, error)
        first = json.dumps({"choices": [{"index": 0, "delta": said}]})
        last = json.dumps({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
        rest = {"cut": [], None: [last, "[DONE]"]}.get(fault, [error])
        return 200, "text/event-stream", "".join(f"data: {each}\n\n" for each in [first, *rest])

    def reply(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("retry-after", "0.05")
        self.end_headers()
        self.wfile.write(text.encode())


def write_suite(root: Path, trials: int) -> None:
    agent = {"type": "command", "command": [sys.executable, "-S", "{root}/agent.py"]}
    config = {"agent": agent, "model": {"name": "m"}, "run": {"concurrency": 16}}
    tasks = [
        {"id": task, "prompt": task, "outcome": [{"type": "equals", "value": task}]}
        for task in map(str, range(trials))
    ]
    write(root, config, tasks)
    (root / "tmp").mkdir()
    (root / "agent.py").write_text(AGENT)


def finished(root: Path) -> list[dict]:
    with suppress(FileNotFoundError):
        return [json.loads(line) for line in (root / "run.jsonl").read_text().split("\n")[1:-1]]
    return []


def run_once(root: Path, provider: Provider, until: int | None, how: signal.Signals) -> None:
    """To the end, or until that many trials are in the file."""
    provider.start += 1
    variables = {
        "PATH": os.environ["PATH"],
        "TMPDIR": str(root / "tmp"),
        "EVAL_API_KEY": KEY,
        "EVAL_BASE_URL": f"http://127.0.0.1:{provider.server_port}/v1",
    }
    command = [sys.executable, "-m", "passgate", "run", "--live", "--out", "run.jsonl", "--resume"]
    with (
        (root / "output.log").open("a") as log,
        subprocess.Popen(command, cwd=root, env=variables, stdout=log, stderr=log) as process,
    ):
        while until and process.poll() is None and len(finished(root)) < until:
            time.sleep(0.25)
        if until:
            process.send_signal(how)


def expected_status(task: str, faults: list[str | None]) -> str:
    if faults[-1]:
        return "error provider"
    return "pass" if int(task) % WRONG_EVERY else "fail"


def audit(root: Path, provider: Provider, trials: int, ended_in: dict[str, int]) -> dict[str, int]:
    done = finished(root)
    counts = Counter(trial["task"] for trial in done)
    misjudged = 0
    for trial in done:
        task = trial["task"]
        faults = [fault for start, fault in provider.log[task] if start == ended_in[task]]
        found = f"error {trial['error']['kind']}" if trial["error"] else trial["status"]
        misjudged += found != expected_status(task, faults)
    processes = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
    files = [path for path in root.rglob("*") if path.is_file()]
    return {
        "lost": trials - len(counts) + len(ended_in.keys() - counts.keys()),
        "written twice": len(done) - len(counts),
        "run again after finishing": sum(provider.log[t][-1][0] > ended_in[t] for t in counts),
        "blamed on the wrong side": misjudged,
        "processes left": processes.count(str(root)),
        "files with the key": sum(KEY.encode() in path.read_bytes() for path in files),
        "crashes of passgate": (root / "output.log").read_text().count("passgate/cli/"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--spoiled", type=float, default=0.2, help="the share of replies")
    parser.add_argument("--kills", type=int, default=9)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    provider, table = Provider(options.spoiled, options.seed), Table()
    with TemporaryDirectory() as folder, serving(provider):
        write_suite(root := Path(folder), options.trials)
        signals = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
        step = options.trials // (options.kills + 1)
        ended_in: dict[str, int] = {}
        for number in range(options.kills + 1):
            until = step * (number + 1) if number < options.kills else None
            run_once(root, provider, until, signals[number % len(signals)])
            ended_in = {trial["task"]: provider.start for trial in finished(root)} | ended_in
            time.sleep(1)
        errors = sum(trial["status"] == "error" for trial in finished(root))
        found = audit(root, provider, options.trials, ended_in)
    print(found, file=sys.stderr)
    what = f"Errors in {options.trials:,} trials, with {options.spoiled:.0%} of replies spoiled"
    table.add(what, [errors])
    table.add(f"Faults in them, over {options.kills} kills", [sum(found.values())], limit=0)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
