"""Show noise that passes, a refactor that is free, and a real break that stays blocked.

It needs no key: a made-up model on loopback answers, and slips at random. It uses the passgate
that is installed for the Python that runs it. Given a file's name, it saves the comment there.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "demo"
SLIPS = 0.15
TOOLS = {"status": "order_status", "delivery": "delivery_day", "refund": "refund_amount"}


class Model(BaseHTTPRequestHandler):
    """It calls the tool that the question is about, and mostly repeats the result."""

    dice = random.Random(6)  # With this seed, the noise of step 2 looks like a drop.
    requests = 0

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers["content-length"]))
        message = self.answer(json.loads(content)["messages"][-1])
        choice = {"message": {"role": "assistant"} | message, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(content) // 4, "completion_tokens": 20}
        Model.requests += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "usage": usage}).encode())

    def answer(self, last: dict) -> dict:
        text = last["content"]
        if last["role"] == "tool":
            return {"content": "I am not sure." if self.dice.random() < SLIPS else f"It is {text}."}
        name = next(tool for word, tool in TOOLS.items() if word in text)
        arguments = json.dumps({"order": re.findall(r"[A-Z]\d", text)[0]})
        function = {"name": name, "arguments": arguments}
        return {"tool_calls": [{"id": "call", "type": "function", "function": function}]}

    def log_message(self, *_: object) -> None:
        pass


class Project:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = shutil.copytree(EXAMPLE, folder)
        self.changes = 0
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("EVAL_", "GIT_"))} | {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "XDG_CACHE_HOME": str(folder.parent),
            "EVAL_PROVIDER": "openai-compatible",
            "EVAL_BASE_URL": f"http://127.0.0.1:{port}/v1",
            "EVAL_MODEL": "made-up-model",
            "EVAL_API_KEY": "none",
            "no_proxy": "127.0.0.1",
        }
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-q", "-m", "Add the agent and its tasks")

    def git(self, *words: str) -> None:
        identity = ("-c", "user.name=demo", "-c", "user.email=demo@localhost")
        subprocess.run(["git", *identity, *words], cwd=self.folder, env=self.env, check=True)

    def change(self, file: str, old: str, new: str) -> None:
        self.changes += 1
        self.git("switch", "-q", "-c", f"change-{self.changes}", "main")
        path = self.folder / file
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        self.git("commit", "-q", "-a", "-m", f"Change {file}")

    def passgate(self, words: str, *, expect: int, is_free: bool = False) -> str:
        print(f"$ passgate {words}", flush=True)
        command, before = [sys.executable, "-m", "passgate", *words.split()], Model.requests
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        if done.returncode != expect:
            sys.exit(f"{done.stdout}{done.stderr}It exited with {done.returncode}, not {expect}.")
        if is_free and Model.requests > before:
            sys.exit(f"{done.stdout}{done.stderr}It called the model, and should not have.")
        print(done.stdout.partition("\n\n")[0])
        if moved := re.search(r"Change in pass rate: \S+ points", done.stdout):
            print(f"{moved[0]}.")
        print(f"(exit code {done.returncode}; {Model.requests - before} requests to the model)")
        return done.stdout


def show(project: Project) -> str:
    print("\n== 1. Store main's baseline: four trials of each of twelve tasks")
    project.passgate("baseline refresh", expect=0)

    print("\n== 2. Noise: reword the prompt. The pass rate moves, but only by chance")
    project.change("passgate.yaml", "Be brief", "Keep it short")
    project.passgate("gate --live", expect=0)

    print("\n== 3. A refactor is free, though the tools make new ids and dates in every trial")
    project.change("tools.py", "ORDERS", "ORDER_BOOK")
    project.passgate("gate --live", expect=0, is_free=True)

    print("\n== 4. A real break: one tool now gives cents as dollars")
    project.change("tools.py", "cents / 100", "cents")
    comment = project.passgate("gate --live --format markdown", expect=1)

    print("\n== 5. An empty commit does not roll the dice again")
    project.git("commit", "-q", "--allow-empty", "-m", "Try again")
    project.passgate("gate --live", expect=1, is_free=True)
    return comment


def main() -> None:
    print(
        f"The model in this demo is made up, and slips in {SLIPS:.0%} of its answers.\n"
        "The tools, the checks, the git branch and the gate are real."
    )
    with HTTPServer(("127.0.0.1", 0), Model) as server, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        comment = show(Project(Path(scratch, "agent"), server.server_port))
        server.shutdown()
    in_sight = comment.partition("<details>")[0]
    print(f"\n== The comment on the break, without what is folded away\n{in_sight.rstrip()}")
    for name in sys.argv[1:]:
        Path(name).write_text(comment, encoding="utf-8")


if __name__ == "__main__":
    main()
