"""A project whose command agent echoes its prompt, and can be made to get tasks wrong.

The agent is wrong on the tasks listed in the tracked file `broken`, and on those in the file
`world/broken` outside the repository, which stands for a provider that changed. It exits 75 on
those in `world/down`, and notes each call in `world/calls`.
"""

import subprocess
import time

AGENT = """
    read -r task
    root=${0%/*}
    echo "$task" >> "$WORLD/calls"
    while [ -e "$WORLD/hold" ] && [ "$(wc -l < "$WORLD/calls")" -gt "$(cat "$WORLD/hold")" ]; do
        echo $$ >> "$WORLD/held"
        sleep 60
    done
    listed() { [ -s "$1" ] && grep -qsx "$task" "$1"; }
    listed "$WORLD/down" && exit 75
    if listed "$root/broken" || listed "$WORLD/broken"; then echo wrong; else echo "$task"; fi
"""

EDIT = [{"type": "contains", "value": "t"}]
"""A check that changes a task's definition, and that every right answer passes."""


def task(name, **keys):
    return {"id": name, "prompt": name, "outcome": [{"type": "equals", "value": name}]} | keys


def names(count):
    return [f"t{number}" for number in range(count)]


class Echo:
    def __init__(self, scratch, tasks=8, **config):
        self.scratch = scratch
        self.world = scratch.root.with_name("world")
        self.world.mkdir(exist_ok=True)
        scratch.env["WORLD"] = str(self.world)
        scratch.write({"agent.sh": AGENT, "broken": ""})
        self.configure(**config)
        self.tasks(*map(task, names(tasks)))

    def configure(self, **config):
        agent = {"type": "command", "command": ["sh", "{root}/agent.sh"], "env": ["WORLD"]}
        self.scratch.write({"passgate.yaml": {"agent": agent} | config})

    def tasks(self, *tasks):
        self.scratch.write({"tasks/all.yaml": list(tasks)})

    def break_code(self, *tasks):
        self.scratch.write({"broken": "\n".join(tasks) + "\n"})

    def set_world(self, name, *lines):
        (self.world / name).write_text("".join(f"{line}\n" for line in lines))

    def calls(self):
        """The prompts that the agent got since this was last asked."""
        path = self.world / "calls"
        lines = path.read_text().split() if path.exists() else []
        path.write_text("")
        return lines

    def publish(self):
        """Commit and push to a new remote, and return the commit."""
        self.remote = self.scratch.with_remote()
        commit = self.scratch.commit()
        self.scratch.git("push", "-q", "origin", "main")
        return commit


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def alive(pid):
    """A zombie that nobody has collected yet is dead."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def lines_of(path):
    return path.read_text().split() if path.exists() else []
