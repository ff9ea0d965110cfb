"""The replies that an unfinished trial has paid for, so that no kill or outage loses them.

Each line of its file is an exchange, after those parts of its request that are new.
"""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from passgate.recordings.packed import with_parts, with_parts_named
from passgate.records import Exchange, Usage
from passgate.storage.scrubbing import scrub_exchange


def in_flight_folder(run_file: Path) -> Path:
    return run_file.with_name(f".{run_file.name}.in-flight")


def clear_in_flight(run_file: Path) -> None:
    shutil.rmtree(in_flight_folder(run_file), ignore_errors=True)


class InFlight:
    """Of all attempts at one trial. It only saves money, so a mishap with its file is let be."""

    def __init__(
        self, run_file: Path, trial: str, secrets: Sequence[str], *, is_retry: bool = False
    ) -> None:
        self._path = in_flight_folder(run_file) / _digest(trial.encode(errors="replace"))
        self._secrets = secrets
        self._is_continuable = True
        self.earlier: list[Exchange] = []
        parts: dict[str, Any] = {}
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, LookupError, TypeError):
                    new, exchange = json.loads(line)
                    parts |= new
                    self.earlier.append(with_parts(exchange, parts))
        self._written = set(parts)
        self.billed = self.earlier if is_retry else []
        """Those whose cost an earlier attempt has on the bill."""
        self.paid: list[Usage | None] = []
        """For the replies of this attempt."""

    def add(self, exchange: Exchange) -> None:
        new: dict[str, Any] = {}

        def name(part: Any) -> str:
            if (digest := _digest(to_json(part))) not in self._written:
                new[digest] = part
            return digest

        self.paid.append(exchange.usage)
        # A refusal would only be repeated.
        self._is_continuable &= exchange.status == 200
        with suppress(OSError, ValueError):
            line = with_parts_named(scrub_exchange(exchange, self._secrets), name)
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                # It starts on a line of its own, whatever a kill left before it.
                file.write(b"\n[%s,%s]" % (to_json(new), line))
            self._written.update(new)

    def close(self, *, goes_on: bool) -> None:
        """Once the attempt is in the run file. `goes_on` keeps its replies for the next one."""
        with suppress(OSError):
            if not (goes_on and self._is_continuable):
                self._path.unlink()
                self._path.parent.rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
