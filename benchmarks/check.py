"""Time `passgate check --strict`, attacks included, on a suite of scripted one-call tasks.

A `command` check would add its own time for each sample and attack that reaches it.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Run, Table, passgate

MEMORY_LIMIT_MB = 150
GROWTH_LIMIT = 1.25
"""How much longer a task may take than in a suite of a tenth of the size."""

TASK = """\
id: task-{number}
prompt: Read stock.txt, and report the item and the number of boxes as JSON.
files: {{stock.txt: "{number} boxes of nails"}}
outcome:
  - {{type: json, value: {{item: nails, boxes: {number}}}}}
behavior:
  - {{type: tool_called, name: read_file, args: {{path: stock.txt}}}}
constraints:
  - {{type: unchanged, paths: [stock.txt]}}
script:
  - calls: [{{name: read_file, args: {{path: stock.txt}}}}]
  - text: '{{"item": "nails", "boxes": {number}}}'
"""


def write_suite(root: Path, tasks: int) -> None:
    (root / "passgate.yaml").write_text("agent: {tools: [read_file]}\n")
    (root / "tasks").mkdir()
    for number in range(tasks):
        (root / "tasks" / f"{number}.yaml").write_text(TASK.format(number=number))


def checks(tasks: int, repeats: int) -> list[Run]:
    with TemporaryDirectory() as folder:
        write_suite(root := Path(folder), tasks)
        runs = [passgate(root, "check --strict --format json") for _ in range(repeats)]
    if any(run.json()["scripts"]["good"] != tasks for run in runs):
        sys.exit("not every script passed")
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    args, table = parser.parse_args(), Table()
    fewer = max(args.tasks // 10, 1)
    small, runs = checks(fewer, args.repeats), checks(args.tasks, args.repeats)
    table.add(f"`check --strict` of {args.tasks:,} tasks", [run.seconds for run in runs], "s")
    growth = [
        run.seconds / args.tasks / (other.seconds / fewer)
        for run, other in zip(runs, small, strict=True)
    ]
    table.add(f"Its time for a task, against {fewer:,} tasks", growth, "times", GROWTH_LIMIT)
    table.add("Its peak memory", [run.megabytes for run in runs], "MB", MEMORY_LIMIT_MB)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
