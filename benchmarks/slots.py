"""Time whole gates against a provider with skewed latency, beside the least that they could take.

That least is the time of all requests with every slot busy, plus the slowest one. The gate is
timed as a whole process, from its start to its verdict. The runs are a harmless change, a broken
task and a fallen suite, in turn.
"""

import argparse
import random
import sys
import time
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Replier, Table, commit, git, passgate, serving, write

SLOTS, LIMIT = 16, 1.5
SIGMA = 1.0
"""Of the logarithm of the latency. One request in twenty takes five times the median."""
CHANGES = ("reworded", "broken", "fallen")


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


class Handler(Replier):
    def do_POST(self) -> None:
        change, task = (each["content"] for each in self.request_body()["messages"])
        message = {"role": "assistant", "content": self.server.answer(change, int(task[1:]))}
        usage = {"prompt_tokens": 12, "completion_tokens": 1}
        self.reply({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


def configure(root: Path, tasks: int, system: str) -> None:
    config = {"agent": {"system": system, "tools": []}, "run": {"concurrency": SLOTS}}
    outcome = [{"type": "equals", "value": "yes"}]
    write(
        root, config, [{"id": f"t{n}", "prompt": f"t{n}", "outcome": outcome} for n in range(tasks)]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="of each change")
    parser.add_argument("--tasks", type=int, default=50)
    parser.add_argument("--latency", type=float, default=1.0, help="the median, in seconds")
    args, table, ratios = parser.parse_args(), Table(), []
    with TemporaryDirectory() as folder, serving(provider := Provider()) as url:
        git(root := Path(folder), "init", "-q", "-b", "main")
        configure(root, args.tasks, "main")
        commit(root)
        passgate(root, "baseline refresh", url)
        provider.median, waits = args.latency, provider.latencies
        for change in CHANGES * args.repeats:
            configure(root, args.tasks, change)
            waits.clear()
            # Without `--fresh`, a repeated change would take its earlier gate's trials for free.
            gate = passgate(root, "gate --live --fresh", url, exits=(0, 1))
            if not waits:
                sys.exit(f"the gate asked the model nothing:\n{gate.output.decode()}")
            ratios.append(gate.seconds / (sum(waits) / SLOTS + max(waits)))
    what = f"A gate of {args.tasks} tasks, against its requests with no idle slot"
    table.add(what, ratios, "times", LIMIT)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
