"""A project whose command agent asks a model, so that its baseline has recordings.

It passes on the prompt with the workspace's `CLAUDE.md`, and prints the reply. It can go wrong in
its code (`broken`), in a service outside the repository (`world/service`), at the provider
(`drifted`), by an outage (`world/down`), and in a copy that lacks the ignored file `built`.
"""

import json
import sys

from support.echo import Echo

AGENT = """
    import json, os, socket, sys

    def listed(*path):
        path = os.path.join(*path)
        return open(path).read().split() if os.path.exists(path) else []

    root, world, task = os.path.dirname(__file__), os.environ["WORLD"], input()
    if task in listed(world, "down"):
        sys.exit(75)
    lacks_build = task in listed(world, "needs-build") and not listed(root, "built")
    if lacks_build and listed(world, "without-build") == ["crash"]:
        sys.exit("there is no build")
    if lacks_build and listed(world, "without-build") == ["error"]:
        sys.exit(75)
    content = " ".join([task, *listed("CLAUDE.md"), *["tool-missing"] * lacks_build])
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": content}]})
    host, port = os.environ["OPENAI_BASE_URL"].split("/")[2].split(":")
    with socket.socket() as link:
        link.connect((host, int(port)))
        link.sendall((
            "POST /v1/chat/completions HTTP/1.0\\r\\nContent-Type: application/json\\r\\n"
            f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\\r\\n"
            f"Content-Length: {len(body)}\\r\\n\\r\\n{body}"
        ).encode())
        reply = json.loads(link.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])
    spoilt = task in listed(root, "broken") + listed(world, "service")
    if task in listed(world, "flaky-service"):
        with open(os.path.join(world, f"served-{task}"), "a") as count:
            count.write("x")
            count.flush()
            spoilt = count.tell() % 4 != 1
    print("wrong" if spoilt else reply["choices"][0]["message"]["content"])
"""


class Courier(Echo):
    def __init__(self, scratch, provider, tasks=8, **config):
        super().__init__(scratch, tasks, **config)
        self.drifted = set()
        provider.replies = [self.answer]
        scratch.env |= provider.env()
        scratch.write({"agent.py": AGENT, "built": "yes", ".gitignore": "built\n*.jsonl*\n"})

    def configure(self, **config):
        command = [sys.executable, "-IS", "{root}/agent.py"]
        agent = {"type": "command", "command": command, "env": ["WORLD"]}
        self.scratch.write({"passgate.yaml": {"agent": agent} | config})

    def answer(self, seen):
        task, *more = seen.prompt.split()
        return "sorry" if task in self.drifted or {"HARM", "tool-missing"} & {*more} else task

    def start(self):
        """Give main a baseline, and check out a branch."""
        self.publish()
        assert self.run("baseline", "refresh")[0] == 0
        self.scratch.git("switch", "-q", "-c", "change")
        return self

    def run(self, *arguments):
        done = self.scratch.passgate(*arguments)
        assert done.stdout, done.stderr
        return done.returncode, done.stdout

    def gate(self, *more):
        code, output = self.run("gate", "--live", "--base", "main", "--format", "json", *more)
        return code, json.loads(output)


def codes(result):
    return [finding["code"] for finding in result["findings"]]
