"""Time a trial of ten turns that is reused in full, as a share of a whole refresh.

The builtin agent reads a file in every turn, and its model answers with 2 KB of random hexadecimal
digits. With `--ids` it calls a Python tool instead, which makes an id and a timestamp that the
model repeats, so that each has to be renamed.
"""

import argparse
import json
import os
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Replier, Run, Table, commit, git, passgate, serving, write

LIMIT_MS = 25
GROWTH_LIMIT = 1.05
TURNS, TRIALS = 10, 10
TURN_BYTES = 2048
TOOL = """
import datetime, uuid

def order(path: str):
    return f"{uuid.uuid4()} of {datetime.datetime.now().isoformat()}"
"""


class Model(Replier):
    requests = 0
    turns = TURNS

    def do_POST(self) -> None:
        request = self.request_body()
        messages, tool = request["messages"], request["tools"][0]["function"]["name"]
        Model.requests += 1
        message = {"role": "assistant", "content": os.urandom(TURN_BYTES // 2).hex()}
        if (turn := len(messages) // 2 + 1) < Model.turns:
            path = messages[-1]["content"] if tool == "order" else "a"
            function = {"name": tool, "arguments": json.dumps({"path": path})}
            message["tool_calls"] = [{"id": f"c{turn}", "type": "function", "function": function}]
        self.reply({"choices": [{"message": message}]})


def refresh(root: Path, url: str, tasks: int, tool: str, max_turns: int) -> Run:
    """A new `max_turns` is a change to the agent that touches no request."""
    config = {"agent": {"tools": [tool], "max_turns": max_turns}, "baseline": {"trials": TRIALS}}
    keys = {"files": {"a": "a"}, "outcome": [{"type": "regex", "value": "."}]}
    write(root, config, [{"id": f"t{n}", "prompt": f"Task {n}"} | keys for n in range(tasks)])
    commit(root)
    return passgate(root, "baseline refresh --format json", url)


def bytes_a_turn(url: str, turns: int) -> float:
    """Of a small baseline's recordings."""
    Model.turns = turns
    with TemporaryDirectory() as folder:
        git(root := Path(folder), "init", "-q")
        refresh(root, url, 2, "read_file", 100)
        ref = git(root, "for-each-ref", "--format=%(refname)", "refs/passgate").strip()
        listed = git(root, "ls-tree", "-rl", ref).splitlines()
    return sum(int(line.split()[3]) for line in listed if "recordings" in line) / turns


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=50, help=f"each has {TRIALS} trials")
    parser.add_argument("--ids", action="store_true")
    args, table = parser.parse_args(), Table()
    tool = "tools.py:order" if args.ids else "read_file"
    with (
        serving(ThreadingHTTPServer(("127.0.0.1", 0), Model)) as url,
        TemporaryDirectory() as folder,
    ):
        git(root := Path(folder), "init", "-q")
        (root / "tools.py").write_text(TOOL)
        first, paid = refresh(root, url, args.tasks, tool, 100).json(), Model.requests
        second = refresh(root, url, args.tasks, tool, 101)
        is_free = Model.requests == paid
        growth = bytes_a_turn(url, 5 * TURNS) / bytes_a_turn(url, TURNS)
    if first["cut"] or first["unrecorded"] or not is_free:
        sys.exit("not every trial was stored and reused")
    each = second.seconds / (args.tasks * TRIALS) * 1000
    table.add("A reused trial of ten turns", [each], "ms", None if args.ids else LIMIT_MS)
    table.add(
        "A recording's size for each of 50 turns, against ten", [growth], "times", GROWTH_LIMIT
    )
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
