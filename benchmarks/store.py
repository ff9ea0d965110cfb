"""Measure what a clone and a job fetch after many edits to a long prompt.

The builtin agent has 50 KB of this project's manual for a prompt, and takes ten turns in each
trial. Its model says 40 random words of the prompt in each turn. Every edit is refreshed for real,
into a bare repository. Two limits were set for 30 edits of 100 KB with 50 tasks of 30 turns, which
`--full` measures in about an hour.
"""

import argparse
import os
import random
import subprocess
import sys
import zlib
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import REPOSITORY, Replier, Table, commit, git, passgate, serving, write

DOCS = sorted((REPOSITORY / "docs").glob("*.md"))
MANUAL = "".join(page.read_text(encoding="utf-8") for page in DOCS)
WORDS = MANUAL.split()
FETCH_LIMIT, ROOM_LIMIT = 1.2, 0.6


class Model(Replier):
    received = 0
    turns = 10

    def do_POST(self) -> None:
        Model.received += int(self.headers["content-length"])
        message = {"role": "assistant", "content": " ".join(random.choices(WORDS, k=40))}
        if len(self.request_body()["messages"]) // 2 < Model.turns:
            function = {"name": "read_file", "arguments": '{"path": "a"}'}
            call = {"id": os.urandom(12).hex(), "type": "function", "function": function}
            message["tool_calls"] = [call]
        usage = {"prompt_tokens": random.randrange(30_000), "completion_tokens": 50}
        self.reply({"choices": [{"message": message}], "usage": usage})


def packed(root: Path, *revisions: str) -> int:
    """The bytes that git sends for them."""
    command = ["git", "pack-objects", "--revs", "--stdout", "--quiet"]
    return len(subprocess.check_output(command, cwd=root, input="\n".join(revisions).encode()))


def refs(root: Path) -> list[str]:
    return git(root, "for-each-ref", "--format=%(refname)", "refs/passgate").split()


def measure(folder: Path, url: str, edits: int, tasks: int, *, is_full: bool) -> Table:
    work, remote, job = folder / "work", folder / "remote.git", folder / "job"
    git(folder, "init", "-q", "-b", "main", "--bare", str(remote))
    git(folder, "init", "-q", "-b", "main", str(work))
    git(work, "remote", "add", "origin", remote.as_uri())
    keys = {"files": {"a": "a"}, "outcome": [{"type": "regex", "value": "."}]}
    suite = [{"id": f"t{n}", "prompt": f"Task {n}"} | keys for n in range(tasks)]
    prompt, out = (MANUAL * 2)[: 100_000 if is_full else 50_000], folder / "run.jsonl"
    for edit in range(edits):
        agent = {"system": f"Edit {edit}. {prompt}", "tools": ["read_file"], "max_turns": 100}
        write(work, {"agent": agent}, suite)
        commit(work)
        passgate(work, f"baseline refresh --out {out} --overwrite", url)
    git(work, "push", "-q", "origin", "main")
    git(folder, "clone", "-q", remote.as_uri(), str(job))
    branch, in_clone, table = packed(job, "origin/passgate-baseline"), refs(job), Table()
    passgate(job, "baseline show", url)
    if in_clone or len(refs(job)) != 1:
        sys.exit("a clone got recordings, or a job did not fetch those of just one baseline")
    table.add(f"What a clone gets of {edits} baselines of {tasks} tasks", [branch / 1e3], "KB")
    what = f"What a job adds for one, which sent {Model.received / edits / 1e6:.0f} MB to the model"
    table.add(what, [(own := packed(job, *refs(job))) / 1e3], "KB")
    if is_full:
        # The recordings beside a run file have format 2's form, and git deflates them.
        old = len(zlib.compress(out.with_name("run.jsonl.recordings").read_bytes()))
        table.add("What a job fetches", [1 + branch / own], "baselines", FETCH_LIMIT)
        table.add("A baseline, against format 2's recordings", [own / old], "times", ROOM_LIMIT)
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int)
    parser.add_argument("--tasks", type=int)
    parser.add_argument("--full", action="store_true")
    args = parser.parse_args()
    edits, tasks, Model.turns = (30, 50, 30) if args.full else (8, 12, 10)
    with (
        serving(ThreadingHTTPServer(("127.0.0.1", 0), Model)) as url,
        TemporaryDirectory() as folder,
    ):
        sizes = args.edits or edits, args.tasks or tasks
        return measure(Path(folder), url, *sizes, is_full=args.full).exit_code


if __name__ == "__main__":
    sys.exit(main())
