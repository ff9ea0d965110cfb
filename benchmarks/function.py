"""Time trials of a function whose imports take 2 s, against an instant model on loopback.

They run one at a time, so that none hides behind another. Start-up is the time of a run of one
trial. Exits 1 if a further trial takes more than the limit.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import provider, timed

TRIALS = 300
LIMIT_MS = 15
FILES = {
    "passgate.yaml": json.dumps(
        {
            "python": sys.executable,
            "agent": {"type": "function", "function": "bot.py:reply"},
            "model": {},
        }
    ),
    "tasks/a.yaml": "{id: a, prompt: Say ready., outcome: [{type: contains, value: ready}]}\n",
    "bot.py": """
import os, time
import httpx

time.sleep(2)
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers)

def reply(messages):
    answer = client.post("/chat/completions", json={"model": "gpt-6.1-sol", "messages": messages})
    return answer.json()["choices"][0]["message"]["content"]
""",
}


def seconds(root: Path, url: str, trials: int) -> float:
    arguments = f"-m passgate run --live --trials {trials} --concurrency 1 --format json"
    variables = {"EVAL_BASE_URL": url, "EVAL_API_KEY": "benchmark"}
    cost, output = timed(arguments.split(), root, variables)
    if json.loads(output)["passed"] != trials:
        sys.exit("not every trial passed")
    return cost.seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    repeats = parser.parse_args().repeats
    with TemporaryDirectory() as folder, provider(0) as url:
        root = Path(folder)
        (root / "tasks").mkdir()
        for name, text in FILES.items():
            (root / name).write_text(text)
        pairs = [(seconds(root, url, 1), seconds(root, url, TRIALS)) for _ in range(repeats)]
    start, whole = map(statistics.median, zip(*pairs, strict=True))
    each = (whole - start) / (TRIALS - 1) * 1000
    print(
        f"Start-up {start:.2f} s; {TRIALS} trials {whole:.2f} s; {each:.1f} ms for each beyond it"
    )
    return int(each > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
