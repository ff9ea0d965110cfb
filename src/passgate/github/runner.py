"""Talk to the Actions runner: the log, annotations, the step summary and outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from passgate.errors import RunnerError
from passgate.reporting.inert import for_log, one_line


def annotate(level: Literal["error", "warning"], message: str) -> None:
    print(f"::{level} title=passgate::{for_log(one_line(message)).replace('%', '%25')}")


def write_summary(environ: Mapping[str, str], markdown: str) -> None:
    print(for_log(markdown))
    _append(environ.get("GITHUB_STEP_SUMMARY"), f"{markdown.rstrip()}\n")


def write_outputs(environ: Mapping[str, str], outputs: Mapping[str, object]) -> None:
    lines = (f"{name}={one_line(str(value))}\n" for name, value in outputs.items())
    _append(environ.get("GITHUB_OUTPUT"), "".join(lines))


def _append(path: str | None, text: str) -> None:
    if not path:
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RunnerError(f"cannot write {path}: {error.strerror}") from error
