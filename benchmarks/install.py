"""Time the action's install beside a plain `pip install`, in turn and with no cache.

Both start from no virtual environment and use the same package index.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import REPOSITORY, Table

PYTHON = str(Path(sys.executable).resolve())
LIMIT = 0.25


def with_pip(folder: Path) -> list[list]:
    pip = [
        folder / "bin/python",
        "-I",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        REPOSITORY,
    ]
    return [[PYTHON, "-I", "-m", "venv", folder], pip]


def with_the_action(folder: Path) -> list[list]:
    return [
        [
            REPOSITORY / "action/with-library",
            PYTHON,
            PYTHON,
            "-I",
            REPOSITORY / "action/install.py",
            folder,
        ]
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    pairs = [(timed(with_pip), timed(with_the_action)) for _ in range(parser.parse_args().repeats)]
    table = Table()
    ratios = [action / pip for pip, action in pairs]
    table.add("The action's install, against pip's", ratios, "times", LIMIT)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
