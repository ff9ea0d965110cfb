"""Measure what the sandbox adds to a trial, beside a plain one.

The agent is a command that sends one request to the gateway, where a script answers. Trials run one
at a time, with and without the sandbox in turn. Exits 1 if it adds more than the limit.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import timed

TRIALS = 100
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


def milliseconds(root: Path, config: str) -> float:
    """Of a trial from its set-up to its clean-up, beyond passgate's own start."""
    seconds = []
    for trials in (1, TRIALS + 1):
        arguments = f"-m passgate run --config {config} --trials {trials} --concurrency 1"
        cost, output = timed([*arguments.split(), "--format", "json"], root, {})
        if json.loads(output)["passed"] != trials:
            sys.exit("not every trial passed")
        seconds.append(cost.seconds)
    return (seconds[1] - seconds[0]) / TRIALS * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    repeats = parser.parse_args().repeats
    plain = {"agent": {"type": "command", "command": ["bash", "-c", AGENT]}, "model": {}}
    files = {"plain.yaml": plain, "boxed.yaml": plain | {"sandbox": {}}, "tasks/a.yaml": TASK}
    with TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "tasks").mkdir()
        for name, data in files.items():
            (root / name).write_text(json.dumps(data))
        pairs = [
            [milliseconds(root, e) for e in ("plain.yaml", "boxed.yaml")] for _ in range(repeats)
        ]
    without, within = map(statistics.median, zip(*pairs, strict=True))
    print(f"Plain {without:.1f} ms; sandboxed {within:.1f} ms; added {within - without:.1f} ms")
    return int(within - without > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
