"""The formats that can be imported, told apart by content."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from passgate.errors import InputError
from passgate.importers import deepeval, harbor, inspect_log, junit, promptfoo, table
from passgate.importers.imported import Imported, Streamed
from passgate.importers.options import ImportOptions
from passgate.importers.reading import Results
from passgate.records import RunHeader, Trial


class Importer(Protocol):
    """A module that reads one format."""

    NAME: str
    DESCRIPTION: str

    def recognises(self, results: Results) -> bool: ...

    def read(self, results: Results, options: ImportOptions) -> Imported | Streamed: ...


# A table comes first: to tell other JSON apart, the whole file is read into memory.
IMPORTERS: tuple[Importer, ...] = (table, promptfoo, deepeval, inspect_log, harbor, junit)


def stream_results(path: Path, options: ImportOptions) -> tuple[RunHeader, Iterator[Trial]]:
    """The whole file is checked first. Each task's trials come together."""
    results = Results(path)
    for importer in IMPORTERS:
        if importer.recognises(results):
            read = importer.read(results, options)
            streamed = read.streamed() if isinstance(read, Imported) else read
            return streamed.header(importer.NAME), streamed.trials
    unknown = "the format is unknown" + ("" if path.is_dir() else ", or the file is not UTF-8 text")
    problem = unknown if results.head or path.is_dir() else "the file is empty"
    known = "; ".join(importer.DESCRIPTION for importer in IMPORTERS)
    raise InputError(path, f"{problem}. passgate reads its own run files; {known}")
