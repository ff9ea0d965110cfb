"""A project whose agent looks an order up, and for some tasks cancels it, through a fake provider.

The tasks c0, c1… take three requests and call both tools. The tasks l0, l1… take two.
"""

from support.agents import bot
from support.provider import call

CODE = """
    def look_up():
        return "found"

    def cancel():
        return "cancelled"

    def reply(prompt):
        messages = [{"role": "system", "content": "Help."}, prompt]
        while (said := ask(*messages, temperature=0.5)).get("tool_calls"):
            tool = globals()[said["tool_calls"][0]["function"]["name"]]
            messages += [said, result(said, tool())]
        return said["content"]
"""


def model(seen):
    results = [each.text for each in seen.results]
    if not results:
        return call("look_up")
    if seen.prompt.startswith("c") and len(results) == 1:
        return call("cancel")
    return "no" if "oops" in results else "yes"


def tasks(cancelling=2, looking=6, **keys):
    ids = [f"c{n}" for n in range(cancelling)] + [f"l{n}" for n in range(looking)]
    outcome = [{"type": "contains", "value": "yes"}]
    return [{"id": each, "prompt": each, "outcome": outcome} | keys for each in ids]


class Shop:
    def __init__(self, scratch, provider):
        self.scratch, self.provider = scratch, provider
        self.env = provider.env(model="")
        self.paid = []
        """The requests that reached the provider during the last command."""

    def publish(self, kind="function", code=CODE, suite=None, files=None, trials=6, **config):
        self.scratch.git("init", "-q", "-b", "main")
        config = {"baseline": {"trials": trials}, "run": {"concurrency": 2}} | config
        self.scratch.write(bot(kind, code, **config) | (files or {}))
        self.scratch.commit({"tasks/all.yaml": suite or tasks(), ".gitignore": "__pycache__"})
        return self.refresh()

    def edit(self, old, new, file="bot.py"):
        text = (self.scratch.root / file).read_text()
        assert old in text
        self.scratch.write({file: text.replace(old, new)})

    def run(self, *words, expect=None):
        before = len(self.provider.requests)
        result = self.scratch.json(*words, env=self.env, expect=expect)
        self.paid = self.provider.requests[before:]
        return result

    def gate(self, *flags):
        return self.run("gate", "--live", "--base", "main", *flags)

    def refresh(self, *flags, expect=0):
        self.scratch.commit()
        return self.run("baseline", "refresh", *flags, expect=expect)

    def check(self, expect=0):
        return self.scratch.json("check", expect=expect)

    def comment(self):
        words = ("gate", "--live", "--base", "main", "--format", "markdown")
        return self.scratch.passgate(*words, env=self.env).stdout


def verdict(result):
    return result["verdict"], {finding["code"] for finding in result["findings"]}
