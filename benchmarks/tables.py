"""Measure the time and peak memory of `passgate import` on a large table.

Each row has a trial number, a duration, tokens, a cost and a score. A third fail, each with a
reason of its own. The import's time includes its start, and goes into checking each row and making
a trial of it. It is set against the time that `csv` or `json` takes to read the file. The default
is the hardest case: CSV, which is quicker to read, with a task for each row.
"""

import argparse
import csv
import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Table, passgate

LIMIT_MB = 150
LIMIT_RATIO = 20


def rows(count: int, tasks: int) -> Iterator[dict]:
    draw = random.Random(0).random
    for number in range(count):
        failed = draw() < 1 / 3
        yield {
            "task": f"task-{number % tasks}",
            "trial": number // tasks,
            "outcome": "fail" if failed else "pass",
            "reason": f"expected a refund of order {number}, and got none" if failed else "",
            "seconds": round(draw() * 60, 2),
            "tokens": int(draw() * 9000),
            "cost": round(draw() / 10, 4),
            "grounded": round(draw(), 4),
        }


def write(path: Path, count: int, tasks: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(next(rows(count, tasks))))
            writer.writeheader()
            writer.writerows(rows(count, tasks))
        else:
            file.writelines(f"{json.dumps(row)}\n" for row in rows(count, tasks))


def reading_seconds(path: Path) -> float:
    started = time.monotonic()
    with path.open(newline="") as file:
        for _ in csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file):
            pass
    return time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--tasks", type=int, help="by default, one for each row")
    parser.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    args, table = parser.parse_args(), Table()
    with TemporaryDirectory() as folder:
        write(file := Path(folder, f"table.{args.format}"), args.rows, args.tasks or args.rows)
        run = passgate(file.parent, f"import {file.name} --out run.jsonl")
        with file.with_name("run.jsonl").open("rb") as written:
            if sum(1 for _ in written) != args.rows + 1:
                sys.exit("not every row became a trial")
        reading = statistics.median(reading_seconds(file) for _ in range(3))
    what = f"Importing {args.rows:,} {args.format.upper()} rows, against reading them"
    table.add(what, [run.seconds / reading], "times", LIMIT_RATIO)
    table.add("Its peak memory", [run.megabytes], "MB", LIMIT_MB)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
