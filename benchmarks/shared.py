"""Measure what a shared folder adds to a trial, with and without the sandbox.

The folder is shaped like node_modules. The agent reads a package and writes a
cache there, and so does a command check. Eight trials are in flight, and all time is included.
Without the sandbox there is no overlay, so each of the eight workers first copies the folder.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Table, passing, write

IN_FLIGHT = 8
LIMIT_MS = 100
FOLDERS, FILES, FILE_BYTES = 3, 10, 10_000
WORK = "cat node_modules/p0/d0/f0.js >/dev/null; mkdir -p node_modules/.vite"
COMMAND = ["sh", "-c", f"{WORK}; date > node_modules/.vite/results.json"]


def install(folder: Path, packages: int) -> None:
    for package in range(packages):
        for inner in range(FOLDERS):
            (place := folder / f"p{package}/d{inner}").mkdir(parents=True)
            for number in range(FILES):
                (place / f"f{number}.js").write_bytes(os.urandom(FILE_BYTES))


def added_milliseconds(root: Path, trials: int) -> float:
    options = f"--live --trials {trials} --concurrency {IN_FLIGHT}"
    shared, plain = (passing(root, f"{options} --task {e}", trials) for e in ("shared", "plain"))
    return (shared.seconds - plain.seconds) / trials * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--packages", type=int, default=500, help="each has 30 files")
    args, table = parser.parse_args(), Table()
    task = {"prompt": "a", "outcome": [{"type": "command", "run": COMMAND}]}
    shared = {"folder": "app", "shared": ["node_modules"]}
    tasks = [task | {"id": "plain"}, task | {"id": "shared", "workspace": shared}]
    megabytes = args.packages * FOLDERS * FILES * FILE_BYTES / 1e6
    rows = {
        True: f"A {megabytes:g} MB shared folder's part, over {args.trials} trials",
        False: "The same, without the sandbox's overlay",
    }
    with TemporaryDirectory() as folder:
        root = Path(folder)
        install(root / "app/node_modules", args.packages)
        for sandbox, what in rows.items():
            write(
                root, {"agent": {"type": "command", "command": COMMAND}, "sandbox": sandbox}, tasks
            )
            runs = [added_milliseconds(root, args.trials) for _ in range(args.repeats)]
            table.add(what, runs, "ms", LIMIT_MS)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
