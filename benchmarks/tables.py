"""Measure the time and peak memory of `passgate import` on tables of 200,000 rows.

Each row has a trial number, a duration, tokens, a cost and a score. A third fail, each with a
reason of its own. Exits 1 if an import takes more than 150 MB, or more than 20 times as long as
`csv` or `json` takes to read the file. The import's time includes its start.
"""

import csv
import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import timed

ROWS = 200_000
LIMIT_MB = 150
LIMIT_RATIO = 20
TASKS = (1, 20_000, 200_000)


def rows(tasks: int) -> Iterator[dict]:
    draw = random.Random(0).random
    for number in range(ROWS):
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


def write(path: Path, tasks: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(next(rows(tasks))))
            writer.writeheader()
            writer.writerows(rows(tasks))
        else:
            file.writelines(f"{json.dumps(row)}\n" for row in rows(tasks))


def reading_seconds(path: Path) -> float:
    started = time.monotonic()
    with path.open(newline="") as file:
        for _ in csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file):
            pass
    return time.monotonic() - started


def main() -> None:
    print("| File | Tasks | Size | Time | Reading | Ratio | Peak memory |\n" + "|---" * 7 + "|")
    is_over = False
    with TemporaryDirectory() as folder:
        root = Path(folder)
        for name in ("table.csv", "table.jsonl"):
            for tasks in TASKS:
                write(root / name, tasks)
                arguments = ["import", name, "--out", "run.jsonl", "--overwrite"]
                cost, _ = timed(["-m", "passgate", *arguments], root, {})
                with (root / "run.jsonl").open("rb") as written:
                    if sum(1 for _ in written) != ROWS + 1:
                        sys.exit("not every row became a trial")
                size = (root / name).stat().st_size / 1024**2
                reading = statistics.median(reading_seconds(root / name) for _ in range(3))
                ratio = cost.seconds / reading
                times = f"{cost.seconds:.1f} s | {reading:.2f} s | {ratio:.1f}"
                figures = f"{size:.0f} MB | {times} | {cost.megabytes:.0f} MB"
                print(f"| {name} | {tasks:,} | {figures} |", flush=True)
                is_over |= cost.megabytes > LIMIT_MB or ratio > LIMIT_RATIO
    sys.exit(is_over)


if __name__ == "__main__":
    main()
