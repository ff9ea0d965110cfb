"""What the benchmarks that run the real command share. Each prints rows of a Markdown table."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[1]
MISSED = 3
"""The exit code of a benchmark that measured everything, and missed a limit."""

PROVIDER = """
import asyncio, json, socket, sys
from aiohttp import web

latency, length = float(sys.argv[1]), int(sys.argv[2])
message = {"role": "assistant", "content": "ready".ljust(length, ".")}
usage = {"prompt_tokens": 12, "completion_tokens": 1}
reply = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

async def complete(request):
    await request.read()
    await asyncio.sleep(latency)
    return web.Response(text=reply, content_type="application/json")

app = web.Application()
app.router.add_post("/v1/chat/completions", complete)
listening = socket.create_server(("127.0.0.1", 0), backlog=256)
print(listening.getsockname()[1], flush=True)
web.run_app(app, sock=listening, print=None, access_log=None)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes

    def json(self) -> dict:
        return json.loads(self.output)


class Table:
    """Prints each figure as it comes, and remembers whether one was over its limit."""

    exit_code = 0

    def add(
        self, what: str, runs: Sequence[float], unit: str = "", limit: float | None = None
    ) -> None:
        """The row has the median of the runs, their range and their number."""
        median = statistics.median(runs)
        digits = 0 if abs(median) >= 20 or all(each == int(each) for each in runs) else 1
        digits += abs(median) < 2 and digits
        measured = f"{median:,.{digits}f} {unit}".strip()
        if len(runs) > 1:
            measured += (
                f" ({min(runs):,.{digits}f}\N{EN DASH}{max(runs):,.{digits}f}, n={len(runs)})"
            )
        held_to = "" if limit is None else f"{limit:g}"
        if limit is not None and median > limit:
            held_to, self.exit_code = f"{held_to}, **missed**", MISSED
        print(f"| {what} | {measured} | {held_to} |", flush=True)


class Replier(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def request_body(self) -> dict:
        return json.loads(self.rfile.read(int(self.headers["content-length"])))

    def reply(self, body: dict) -> None:
        content = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(server: ThreadingHTTPServer) -> Iterator[str]:
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


@contextmanager
def provider(latency: float, reply_length: int = 5) -> Iterator[str]:
    """It always says "ready", from a process of its own."""
    command = [sys.executable, "-c", PROVIDER, str(latency), str(reply_length)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}/v1"
        finally:
            server.kill()


def python(
    arguments: Sequence[str], root: Path, variables: dict[str, str], exits: Sequence[int] = (0,)
) -> Run:
    started = time.monotonic()
    with (
        TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, *arguments],
            cwd=root,
            env={"PATH": os.environ["PATH"]} | variables,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in exits:
            errors.seek(0)
            sys.exit(f"a run failed:\n{output.decode()[:2000]}\n{errors.read().decode()[-2000:]}")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Run(time.monotonic() - started, megabytes, output)


def passgate(root: Path, words: str, url: str | None = None, exits: Sequence[int] = (0,)) -> Run:
    model = {"EVAL_BASE_URL": url, "EVAL_MODEL": "m", "EVAL_API_KEY": "benchmark"} if url else {}
    return python(["-m", "passgate", *words.split()], root, model, exits)


def passing(root: Path, options: str, trials: int, url: str | None = None) -> Run:
    """A `passgate run` in which so many trials must pass."""
    run = passgate(root, f"run {options} --format json", url)
    if run.json()["passed"] != trials:
        sys.exit("not every trial passed")
    return run


def git(root: Path, *words: str) -> str:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.check_output(["git", *identity, *words], cwd=root, text=True)


def write(root: Path, config: dict, tasks: list[dict]) -> None:
    (root / "passgate.yaml").write_text(json.dumps(config))
    (root / "tasks").mkdir(exist_ok=True)
    (root / "tasks/all.yaml").write_text(json.dumps(tasks))


def commit(root: Path) -> None:
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Change")
