"""Measure what the sandbox adds to a trial, beside a plain one.

The agent is a command that sends one request to the gateway, where a script answers. Trials run one
at a time, with and without the sandbox in turn.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Table, passing, write

LIMIT_MS = 50
AGENT = """
body='{"messages": [{"role": "user", "content": "a"}]}'
exec 3<>"/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}"
printf 'POST /v1/chat/completions HTTP/1.0\\r\\n' >&3
printf 'Authorization: Bearer %s\\r\\n' "$OPENAI_API_KEY" >&3
printf 'Content-Length: %d\\r\\n\\r\\n%s' "${#body}" "$body" >&3
cat <&3
"""
TASK = {
    "id": "a",
    "prompt": "a",
    "outcome": [{"type": "contains", "value": "ready"}],
    "script": [{"text": "ready"}],
}


def milliseconds(root: Path, trials: int, *, sandbox: bool) -> float:
    """Of a trial from its set-up to its clean-up, beyond passgate's own start."""
    agent = {"type": "command", "command": ["bash", "-c", AGENT]}
    write(root, {"agent": agent, "model": {}, "sandbox": sandbox}, [TASK])
    one, more = (passing(root, f"--trials {n} --concurrency 1", n) for n in (1, trials + 1))
    return (more.seconds - one.seconds) / trials * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trials", type=int, default=100)
    args, table = parser.parse_args(), Table()
    with TemporaryDirectory() as folder:
        added = [
            milliseconds(Path(folder), args.trials, sandbox=True)
            - milliseconds(Path(folder), args.trials, sandbox=False)
            for _ in range(args.repeats)
        ]
    table.add("The sandbox's part of a trial", added, "ms", LIMIT_MS)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
