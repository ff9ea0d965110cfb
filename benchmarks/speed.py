"""Time live one-turn trials against a loopback provider, beside a bare httpx loop.

Both are whole processes, started in turn against the same server. Exits 1 if a limit is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

TASKS = 1000
CASES = [(0.2, 64, 1.10), (0.0, 32, 1.6)]
"""Latency, requests in flight, and the most that passgate may take, in bare loops."""
MEMORY_LIMIT_MB = 90
GROWTH_LIMIT = 1.15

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

BARE_LOOP = """
import asyncio, ssl, sys
import httpx

url, count, in_flight = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
numbers, context = iter(range(count)), ssl.create_default_context()

async def worker():
    async with httpx.AsyncClient(verify=context, timeout=60) as client:
        for number in numbers:
            body = {"model": "m", "messages": [{"role": "user", "content": f"Say ready. {number}"}]}
            reply = await client.post(url + "/chat/completions", json=body)
            assert "ready" in reply.json()["choices"][0]["message"]["content"]

async def main():
    await asyncio.gather(*(worker() for _ in range(in_flight)))

asyncio.run(main())
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@contextmanager
def provider(latency: float, reply_length: int = 5) -> Iterator[str]:
    command = [sys.executable, "-c", PROVIDER, str(latency), str(reply_length)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}/v1"
        finally:
            server.kill()


def timed(arguments: list[str], root: Path, variables: dict[str, str]) -> tuple[Cost, bytes]:
    started = time.monotonic()
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=root,
        env={"PATH": os.environ["PATH"]} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"a run failed:\n{output.decode()[:2000]}")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Cost(time.monotonic() - started, megabytes), output


def passgate(root: Path, url: str, trials: int, in_flight: int) -> Cost:
    arguments = (
        f"run --live --trials {trials} --concurrency {in_flight} --out run.jsonl --overwrite"
    )
    variables = {"EVAL_BASE_URL": url, "EVAL_MODEL": "m", "EVAL_API_KEY": "benchmark"}
    cost, output = timed(["-m", "passgate", *arguments.split(), "--format=json"], root, variables)
    if json.loads(output)["passed"] != TASKS * trials:
        sys.exit("not every trial passed")
    return cost


def write_suite(root: Path) -> None:
    (root / "passgate.yaml").write_text("agent: {tools: []}\n")
    (root / "tasks").mkdir()
    task = "- id: t{0}\n  prompt: Say ready. {0}\n  outcome: [{{type: contains, value: ready}}]\n"
    (root / "tasks" / "all.yaml").write_text("".join(map(task.format, range(TASKS))))


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def beside_bare_loop(root: Path, repeats: int) -> bool:
    print(
        "| Latency | In flight | Bare loop | passgate | Ratio | Peak memory |\n" + "|---" * 6 + "|"
    )
    met = True
    for latency, in_flight, limit in CASES:
        with provider(latency) as url:
            loop = ["-c", BARE_LOOP, url, str(TASKS), str(in_flight)]
            pairs = [
                (timed(loop, root, {})[0], passgate(root, url, 1, in_flight))
                for _ in range(repeats)
            ]
        bare, ours = (median(list(side)) for side in zip(*pairs, strict=True))
        ratio = ours.seconds / bare.seconds
        print(
            f"| {latency * 1000:.0f} ms | {in_flight} | {bare.seconds:.2f} s "
            f"| {ours.seconds:.2f} s | {ratio:.2f} | {ours.megabytes:.0f} MB |"
        )
        met &= ratio <= limit and ours.megabytes <= MEMORY_LIMIT_MB
    return met


def at_scale(root: Path) -> bool:
    print("\n| Trials | Reply | Time | Peak memory |\n" + "|---" * 4 + "|")
    costs = []
    for trials, length in [(1, 5), (5, 5), (10, 5), (10, 20_000)]:
        with provider(0, length) as url:
            costs.append(cost := passgate(root, url, trials, 32))
        case = f"{TASKS * trials:,} | {length:,} B"
        print(f"| {case} | {cost.seconds:.1f} s | {cost.megabytes:.0f} MB |")
    _, half, whole, wordy = costs
    linear = whole.seconds <= 2 * half.seconds * GROWTH_LIMIT
    return linear and wordy.megabytes <= whole.megabytes * GROWTH_LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        write_suite(root := Path(folder))
        return int(not all([beside_bare_loop(root, options.repeats), at_scale(root)]))


if __name__ == "__main__":
    sys.exit(main())
