"""A project whose command agent asks a model, so that its baseline has recordings.

It passes on the prompt with the workspace's `CLAUDE.md`, and prints the reply. With a prompt in
`review`, or a model that calls for the tool in `world/package`, it asks a second time. It can go
wrong in its code (`broken`), in a service outside the repository (`world/service`), at the provider
(`drifted`), by an outage (`world/down`), and in a copy that lacks the untracked file `built`.
"""

import json

from support.echo import Echo

# It is written for bash, which starts ten times as fast as Python and is run thousands of times.
AGENT = r"""
    listed() { [[ -e $1 && " $(<"$1") " == *[[:space:]]"$2"[[:space:]]* ]]; }

    ask() {
        body='{"model": "any", "messages": [{"role": "user", "content": "'$1'"}]}'
        IFS=/: read -r _ _ _ host port _ <<< "$OPENAI_BASE_URL"
        exec 3<> "/dev/tcp/$host/$port"
        printf '%s\r\n' "POST /v1/chat/completions HTTP/1.0" "Content-Type: application/json" \
            "Authorization: Bearer $OPENAI_API_KEY" "Content-Length: ${#body}" "" >&3
        printf %s "$body" >&3
        read -r -d '' reply <&3
        [[ $reply =~ \"content\":\ ?\"([^\"]*)\" ]] || exit 1
        answer=${BASH_REMATCH[1]}
    }

    root=${0%/*}
    read -r task
    listed "$WORLD/down" "$task" && exit 75
    content=$task
    [[ -e CLAUDE.md ]] && content+=" $(<CLAUDE.md)"
    listed "$WORLD/needs-build" "$task" && [[ ! -e $root/built ]] && content+=" tool-missing"
    ask "$content"
    [[ $answer == use-tool ]] && ask "$task $(<"$WORLD/package")"
    [[ -e $root/review ]] && ask "$task $(<"$root/review")"
    if listed "$root/broken" "$task" || listed "$WORLD/service" "$task"; then answer=wrong; fi
    echo "$answer"
"""


class Courier(Echo):
    def __init__(self, scratch, provider, tasks=8, **config):
        super().__init__(scratch, tasks, **config)
        self.provider, self.drifted = provider, set()
        provider.replies = [self.answer]
        scratch.env |= provider.env()
        scratch.write({"agent.sh": AGENT, ".gitignore": "*.jsonl*\n"})

    def configure(self, **config):
        command = ["bash", "{root}/agent.sh"]
        agent = {"type": "command", "command": command, "env": ["WORLD"]}
        self.scratch.write({"passgate.yaml": {"agent": agent} | config})

    def answer(self, seen):
        task, *more = seen.prompt.split()
        return "sorry" if task in self.drifted or {"HARM", "tool-missing"} & {*more} else task

    def start(self):
        """Give main a baseline, and check out a branch."""
        self.publish()
        self.scratch.write({"built": "yes"})
        assert self.run("baseline", "refresh")[0] == 0
        self.scratch.git("switch", "-q", "-c", "change")
        return self

    def run(self, *arguments):
        """The provider's `requests` are then those of this command."""
        self.provider.requests.clear()
        done = self.scratch.passgate(*arguments)
        assert done.stdout, done.stderr
        return done.returncode, done.stdout

    def gate(self, *more):
        code, output = self.run("gate", "--live", "--base", "main", "--format", "json", *more)
        return code, json.loads(output)


def codes(result):
    return [finding["code"] for finding in result["findings"]]
