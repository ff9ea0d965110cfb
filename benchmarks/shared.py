"""Measure what a shared folder of 150 MB adds to a trial, with and without the sandbox.

The folder is shaped like node_modules. The agent reads a package and writes a cache there, and so
does a command check. Exits 1 if it adds more than the limit.
"""

import argparse
import json
import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import timed

TRIALS, IN_FLIGHT = 100, 8
LIMIT_MS = 100
PACKAGES, FOLDERS, FILES = 500, 3, 10
SIZE = 150_000_000 // (PACKAGES * FOLDERS * FILES)
WORK = "cat node_modules/p0/d0/f0.js >/dev/null; mkdir -p node_modules/.vite"
COMMAND = ["sh", "-c", f"{WORK}; date > node_modules/.vite/results.json"]


def install(folder: Path) -> None:
    for package in range(PACKAGES):
        for inner in range(FOLDERS):
            (place := folder / f"p{package}/d{inner}").mkdir(parents=True)
            for number in range(FILES):
                (place / f"f{number}.js").write_bytes(os.urandom(SIZE))


def seconds(root: Path, task: str, trials: int, concurrency: int) -> float:
    arguments = f"-m passgate run --live --task {task} --trials {trials} --format json"
    cost, output = timed([*arguments.split(), "--concurrency", str(concurrency)], root, {})
    if json.loads(output)["passed"] != trials:
        sys.exit("not every trial passed")
    return cost.seconds


def added(root: Path) -> tuple[float, float, float]:
    """To a run of one trial, to each further trial, and to each trial of a whole run."""
    one, more, whole = (
        seconds(root, "shared", *size) - seconds(root, "plain", *size)
        for size in ((1, 1), (TRIALS + 1, 1), (TRIALS, IN_FLIGHT))
    )
    return one, (more - one) / TRIALS, whole / TRIALS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    repeats, is_over = parser.parse_args().repeats, False
    task = {"prompt": "a", "outcome": [{"type": "command", "run": COMMAND}]}
    shared = {"folder": "app", "shared": ["node_modules"]}
    tasks = [task | {"id": "plain"}, task | {"id": "shared", "workspace": shared}]
    with TemporaryDirectory() as folder:
        root = Path(folder)
        install(root / "app/node_modules")
        (root / "tasks").mkdir()
        (root / "tasks/all.yaml").write_text(json.dumps(tasks))
        for sandbox in (False, True):
            config = {"agent": {"type": "command", "command": COMMAND}, "sandbox": sandbox}
            (root / "passgate.yaml").write_text(json.dumps(config))
            runs = [added(root) for _ in range(repeats)]
            first, later, mean = map(statistics.median, zip(*runs, strict=True))
            print(
                f"{'With' if sandbox else 'Without'} the sandbox: {first:.1f} s at first, "
                f"{later * 1000:.0f} ms for each later trial, and {mean * 1000:.0f} ms a trial "
                f"over {TRIALS} trials with {IN_FLIGHT} in flight, all included"
            )
            is_over |= max(later, mean) * 1000 > LIMIT_MS
    return int(is_over)


if __name__ == "__main__":
    sys.exit(main())
