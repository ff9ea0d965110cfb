"""The replies that trials in flight have paid for, so that a run which is killed loses none."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from passgate.records import Exchange
from passgate.running.scrubbing import scrub_exchange, scrub_text


def spool_folder(run_file: Path) -> Path:
    return run_file.with_name(f".{run_file.name}.in-flight")


def clear_spools(run_file: Path) -> None:
    shutil.rmtree(spool_folder(run_file), ignore_errors=True)


class Spool:
    """Of one trial. It only saves money, so whatever goes wrong with its file is let be."""

    def __init__(self, run_file: Path, trial: str, secrets: Sequence[str]) -> None:
        name = hashlib.sha256(trial.encode(errors="replace")).hexdigest()[:16]
        self._path = spool_folder(run_file) / name
        self._secrets = secrets
        self.earlier: list[Exchange] = []
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):
                    self.earlier.append(Exchange.model_validate_json(line))

    def add(self, exchange: Exchange) -> None:
        with suppress(OSError, ValueError):
            whole = exchange.model_dump_json(exclude_defaults=True)
            if (line := scrub_text(whole, self._secrets)) != whole:
                line = scrub_exchange(exchange, self._secrets).model_dump_json(
                    exclude_defaults=True
                )
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                # It starts on a line of its own, whatever a kill left before it.
                file.write(f"\n{line}".encode())

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()
            self._path.parent.rmdir()
