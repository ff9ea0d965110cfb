"""Time whole gates against a provider with skewed latency, beside the least that they could take.

That least is the time of all requests with every slot busy, plus the slowest one. The gate is
timed as a whole process, from its start to its verdict. Exits 1 if a median ratio is over 1.5.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

TASKS, SLOTS, LIMIT = 50, 16, 1.5
SIGMA = 1.0
"""Of the logarithm of the latency. One request in twenty takes five times the median."""
CHANGES = {"a pass": "reworded", "a broken task": "broken", "a fallen suite": "fallen"}
VERDICTS = {"reworded": "pass", "broken": "regression", "fallen": "regression"}


class Provider(ThreadingHTTPServer):
    """Most tasks pass 97% of the time, and a fifth of them 70%. The system prompt is the change."""

    request_queue_size = 256
    median = 0.0

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.random, self.latencies = random.Random(1), []

    def answer(self, change: str, task: int) -> str:
        rate = 0.7 if task % 5 == 4 else 0.97 if task else 1
        rate *= 0.75 if change == "fallen" else change != "broken" or task > 0
        self.latencies.append(seconds := self.median * self.random.lognormvariate(0, SIGMA))
        passes = self.random.random() < rate
        time.sleep(seconds)
        return "yes" if passes else "no"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        change, task = (each["content"] for each in body["messages"])
        message = {"role": "assistant", "content": self.server.answer(change, int(task[1:]))}
        usage = {"prompt_tokens": 12, "completion_tokens": 1}
        reply = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(reply).encode())


def configure(root: Path, system: str) -> None:
    config = {"agent": {"system": system, "tools": []}, "run": {"concurrency": SLOTS}}
    (root / "passgate.yaml").write_text(json.dumps(config))


def publish(root: Path) -> None:
    outcome = [{"type": "equals", "value": "yes"}]
    tasks = [{"id": f"t{n}", "prompt": f"t{n}", "outcome": outcome} for n in range(TASKS)]
    (root / "tasks").mkdir()
    (root / "tasks" / "all.yaml").write_text(json.dumps(tasks))
    configure(root, "main")
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for command in ("init -q -b main", "add .", "commit -q -m main"):
        subprocess.run(["git", *identity, *command.split()], cwd=root, check=True)


def passgate(root: Path, provider: Provider, words: str) -> dict:
    url = f"http://127.0.0.1:{provider.server_port}/v1"
    variables = {"EVAL_BASE_URL": url, "EVAL_MODEL": "m", "EVAL_API_KEY": "benchmark"}
    done = subprocess.run(
        [sys.executable, "-m", "passgate", *words.split(), "--format=json"],
        cwd=root,
        env={"PATH": os.environ["PATH"], "XDG_CACHE_HOME": f"{root}/.git/cache"} | variables,
        capture_output=True,
        text=True,
    )
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--latency", type=float, default=1.0, help="the median, in seconds")
    options = parser.parse_args()
    print("| Change | Requests | Least | Taken | Ratio | Each run |\n" + "|---" * 6 + "|")
    met = True
    with TemporaryDirectory() as folder, Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        publish(root := Path(folder))
        passgate(root, provider, "baseline refresh")
        provider.median = options.latency
        for name, change in CHANGES.items():
            configure(root, change)
            runs = []
            for _ in range(options.repeats):
                provider.latencies.clear()
                began = time.monotonic()
                if passgate(root, provider, "gate --live")["verdict"] != VERDICTS[change]:
                    sys.exit(f"{name} got another verdict")
                taken, waits = time.monotonic() - began, provider.latencies
                least = sum(waits) / SLOTS + max(waits)
                runs.append((len(waits), least, taken, taken / least))
            requests, least, taken, ratio = map(statistics.median, zip(*runs, strict=True))
            each = ", ".join(f"{run[-1]:.2f}" for run in runs)
            seconds = f"{least:.1f} s | {taken:.1f} s"
            print(f"| {name} | {requests:.0f} | {seconds} | {ratio:.2f} | {each} |")
            met &= ratio <= LIMIT
        provider.shutdown()
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
