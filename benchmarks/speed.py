"""Time live one-turn trials against a loopback provider, beside a bare httpx loop.

Both are whole processes, started in turn against the same server, so passgate's time includes its
imports, loading the tasks, grading and writing the run file. Last runs have more trials of each
task, and long replies, which may take little more memory, as transcripts are not kept.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Run, Table, passing, provider, python

CASES = [(0.2, 64, 1.10), (0.0, 32, 1.6)]
"""Latency, requests in flight, and the most that passgate may take, in bare loops."""
MEMORY_LIMIT_MB = 90
GROWTH_LIMIT = 1.15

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


def live(root: Path, url: str, tasks: int, trials: int, in_flight: int) -> Run:
    options = f"--live --trials {trials} --concurrency {in_flight} --out run.jsonl --overwrite"
    return passing(root, options, tasks * trials, url)


def write_suite(root: Path, tasks: int) -> None:
    (root / "passgate.yaml").write_text("agent: {tools: []}\n")
    (root / "tasks").mkdir()
    task = "- id: t{0}\n  prompt: Say ready. {0}\n  outcome: [{{type: contains, value: ready}}]\n"
    (root / "tasks" / "all.yaml").write_text("".join(map(task.format, range(tasks))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--tasks", type=int, default=1000)
    args, table, peaks = parser.parse_args(), Table(), []
    with TemporaryDirectory() as folder:
        write_suite(root := Path(folder), args.tasks)
        for latency, in_flight, limit in CASES:
            with provider(latency) as url:
                loop = ["-c", BARE_LOOP, url, str(args.tasks), str(in_flight)]
                pairs = [
                    (python(loop, root, {}), live(root, url, args.tasks, 1, in_flight))
                    for _ in range(args.repeats)
                ]
            what = f"{args.tasks:,} trials at {latency * 1000:.0f} ms latency, against a bare loop"
            table.add(what, [ours.seconds / bare.seconds for bare, ours in pairs], "times", limit)
            peaks += (ours.megabytes for _, ours in pairs)
        table.add("Their peak memory", peaks, "MB", MEMORY_LIMIT_MB)
        with provider(0) as url:
            half, whole = (live(root, url, args.tasks, trials, 32) for trials in (5, 10))
        with provider(0, 20_000) as url:
            wordy = live(root, url, args.tasks, 10, 32)
        what = f"A trial's time among {args.tasks * 10:,}, against half as many"
        table.add(what, [whole.seconds / half.seconds / 2], "times", GROWTH_LIMIT)
        limit = round(whole.megabytes * GROWTH_LIMIT)
        table.add("Their peak memory with 20 KB replies", [wordy.megabytes], "MB", limit)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
