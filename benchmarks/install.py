"""Time the action's install beside a plain `pip install`, in turn and with no cache.

Both start from no virtual environment and use the same package index. Exits 1 if the action takes
more than a quarter of pip's time.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
PYTHON = str(Path(sys.executable).resolve())
LIMIT = 0.25


def with_pip(folder: Path) -> list[list]:
    pip = [folder / "bin/python", "-I", "-m", "pip", "install", "--quiet", "--no-compile", ROOT]
    return [[PYTHON, "-I", "-m", "venv", folder], pip]


def with_the_action(folder: Path) -> list[list]:
    return [
        [ROOT / "action/with-library", PYTHON, PYTHON, "-I", ROOT / "action/install.py", folder]
    ]


def timed(commands) -> float:
    environ = os.environ | {"PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    with TemporaryDirectory() as scratch:
        folder, started = Path(scratch, "venv"), time.monotonic()
        for command in commands(folder):
            if (done := subprocess.run(command, env=environ, capture_output=True)).returncode:
                sys.exit(done.stderr.decode()[-2000:])
        seconds = time.monotonic() - started
        subprocess.run([folder / "bin/python", "-I", "-c", "import passgate.github.ci"], check=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    pairs = [(timed(with_pip), timed(with_the_action)) for _ in range(parser.parse_args().repeats)]
    medians = []
    for name, seconds in zip(("pip", "the action"), zip(*pairs, strict=True), strict=True):
        medians.append(statistics.median(seconds))
        print(f"{name}: {medians[-1]:.1f} s ({min(seconds):.1f} to {max(seconds):.1f})")
    ratio = medians[1] / medians[0]
    print(f"ratio: {ratio:.2f}; the limit is {LIMIT}")
    sys.exit(ratio > LIMIT)


if __name__ == "__main__":
    main()
