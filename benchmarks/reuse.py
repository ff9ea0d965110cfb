"""Measure the size of a baseline's recordings, and the time of a trial that is reused in full.

The builtin agent reads a file in every turn, and its model answers with 2 KB of random hexadecimal
digits, which compress to half at best. In a second run, it calls a Python tool instead, which makes
an id and a timestamp that the model repeats. Exits 1 if a recording is cut, if the size grows
faster than the turns, or if a reused trial of the first run takes more than the limit.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

LIMIT_MS = 25
TURN_BYTES = 2048
TOOL = """
import datetime, uuid

def order(path: str):
    return f"{uuid.uuid4()} of {datetime.datetime.now().isoformat()}"
"""


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Model(Provider):
    """The prompt is the number of turns."""

    requests = 0

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        messages, tool = request["messages"], request["tools"][0]["function"]["name"]
        Model.requests += 1
        message = {"role": "assistant", "content": os.urandom(TURN_BYTES // 2).hex()}
        if (turn := len(messages) // 2 + 1) < int(messages[0]["content"].split()[0]):
            path = messages[-1]["content"] if tool == "order" else "a"
            function = {"name": tool, "arguments": json.dumps({"path": path})}
            message["tool_calls"] = [{"id": f"c{turn}", "type": "function", "function": function}]
        body = json.dumps({"choices": [{"message": message}]}).encode()
        self.reply(body)


def git(root: Path, *words: str) -> str:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.check_output(["git", *identity, *words], cwd=root, text=True)


def refresh(root: Path, url: str, tool: str, max_turns: int) -> tuple[float, dict]:
    """A new `max_turns` is a change to the agent that touches no request."""
    config = {"agent": {"tools": [tool], "max_turns": max_turns}, "baseline": {"trials": 10}}
    (root / "passgate.yaml").write_text(json.dumps(config))
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Change")
    variables = {"EVAL_BASE_URL": url, "EVAL_MODEL": "m", "EVAL_API_KEY": "benchmark"}
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-m", "passgate", "baseline", "refresh", "--format", "json"],
        cwd=root,
        env=os.environ | variables,
    )
    return time.perf_counter() - started, json.loads(output)


def measure(url: str, tasks: int, turns: int, tool: str = "read_file") -> tuple[int, float]:
    with TemporaryDirectory() as folder:
        root = Path(folder)
        git(root, "init", "-q")
        (root / "tasks").mkdir()
        (root / "tools.py").write_text(TOOL)
        keys = {"files": {"a": "a"}, "outcome": [{"type": "regex", "value": "."}]}
        suite = [{"id": f"t{n}", "prompt": f"{turns} turns, {n}"} | keys for n in range(tasks)]
        (root / "tasks/all.yaml").write_text(json.dumps(suite))
        _, first = refresh(root, url, tool, 100)
        ref = git(root, "for-each-ref", "--format=%(refname)", "refs/passgate").strip()
        listed = git(root, "ls-tree", "-rl", ref).splitlines()
        size = sum(int(line.split()[3]) for line in listed if "recordings" in line)
        paid = Model.requests
        seconds, second = refresh(root, url, tool, 101)
    if first["cut"] or first["unrecorded"] or Model.requests != paid:
        sys.exit("not every trial was stored and reused")
    each = seconds / second["measured"]["reuse"]["reused"] * 1000
    print(f"{turns:3} turns, {tool}: {size / 1e6:.1f} MB; {each:.1f} ms for a reused trial")
    return size, each


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100, help="each has ten trials")
    parser.add_argument("--turns", type=int, nargs="*", default=[25, 50], help="beside ten")
    args = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        size, each = measure(url, args.tasks, 10)
        measure(url, args.tasks, 10, "tools.py:order")
        linear = [measure(url, args.tasks, n)[0] / n <= 1.05 * size / 10 for n in args.turns]
        server.shutdown()
    return int(each > LIMIT_MS or not all(linear))


if __name__ == "__main__":
    sys.exit(main())
