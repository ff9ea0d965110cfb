"""Measure what a clone and a job fetch after many edits to a long prompt.

The builtin agent has 100 KB of this project's manual for a prompt, and takes 30 turns in each of
200 trials. Its model says 40 random words of the manual in each turn. Every edit is refreshed for
real, into a bare repository. Exits 1 if a clone gets a recording, if a job fetches more than 1.2
times one baseline, or if that takes more than 60% of the room of format 2.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import threading
import zlib
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from reuse import Provider, git

DOCS = sorted((Path(__file__).resolve().parents[1] / "docs").glob("*.md"))
PROMPT = "".join(page.read_text(encoding="utf-8") for page in DOCS)[:100_000]
WORDS, TURNS, TASKS = PROMPT.split(), 30, 50


class Model(Provider):
    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        message = {"role": "assistant", "content": " ".join(random.choices(WORDS, k=40))}
        if len(messages) // 2 < TURNS:
            function = {"name": "read_file", "arguments": '{"path": "a"}'}
            call = {"id": os.urandom(12).hex(), "type": "function", "function": function}
            message["tool_calls"] = [call]
        usage = {"prompt_tokens": random.randrange(30_000), "completion_tokens": 50}
        body = json.dumps({"choices": [{"message": message}], "usage": usage}).encode()
        self.reply(body)


def passgate(root: Path, url: str, *words: str) -> None:
    variables = {"EVAL_BASE_URL": url, "EVAL_MODEL": "m", "EVAL_API_KEY": "benchmark"}
    command = [sys.executable, "-m", "passgate", *words]
    subprocess.run(command, cwd=root, env=os.environ | variables, check=True, capture_output=True)


def packed(root: Path, *revisions: str) -> int:
    """The bytes that git sends for them."""
    command = ["git", "pack-objects", "--revs", "--stdout", "--quiet"]
    return len(subprocess.check_output(command, cwd=root, input="\n".join(revisions).encode()))


def refs(root: Path) -> list[str]:
    return git(root, "for-each-ref", "--format=%(refname)", "refs/passgate").split()


def measure(folder: Path, url: str, edits: int) -> bool:
    work, remote, job = folder / "work", folder / "remote.git", folder / "job"
    git(folder, "init", "-q", "-b", "main", "--bare", str(remote))
    git(folder, "init", "-q", "-b", "main", str(work))
    git(work, "remote", "add", "origin", remote.as_uri())
    keys = {"files": {"a": "a"}, "outcome": [{"type": "regex", "value": "."}]}
    (work / "tasks").mkdir()
    tasks = [{"id": f"t{n}", "prompt": f"Task {n}"} | keys for n in range(TASKS)]
    (work / "tasks/all.yaml").write_text(json.dumps(tasks))
    out = folder / "run.jsonl"
    for edit in range(edits):
        agent = {"system": f"Edit {edit}. {PROMPT}", "tools": ["read_file"], "max_turns": 100}
        (work / "passgate.yaml").write_text(json.dumps({"agent": agent}))
        git(work, "add", "-A")
        git(work, "commit", "-qm", "Edit the prompt")
        passgate(work, url, "baseline", "refresh", "--out", str(out), "--overwrite")
    git(work, "push", "-q", "origin", "main")
    git(folder, "clone", "-q", remote.as_uri(), str(job))
    branch, in_clone = packed(job, "origin/passgate-baseline"), refs(job)
    passgate(job, url, "baseline", "show")
    own = packed(job, *refs(job))
    # The recordings beside a run file have the form that format 2 stored, and git deflates them.
    old = len(zlib.compress(out.with_name("run.jsonl.recordings").read_bytes()))
    print(
        f"A clone gets {branch / 1e6:.2f} MB of results, and {len(in_clone)} sets of recordings.\n"
        f"A job fetches {(branch + own) / 1e6:.2f} MB, which is {1 + branch / own:.2f} baselines.\n"
        f"A baseline takes {own / 1e6:.2f} MB, which is {own / old:.0%} of format 2's "
        f"{old / 1e6:.2f} MB of recordings."
    )
    return not in_clone and len(refs(job)) == 1 and branch <= 0.2 * own and own <= 0.6 * old


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=30)
    edits = parser.parse_args().edits
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server, TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        is_met = measure(Path(folder), f"http://127.0.0.1:{server.server_port}/v1", edits)
        server.shutdown()
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
