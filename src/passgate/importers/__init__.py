"""Read the results of other tools as runs."""

from passgate.importers.formats import stream_results
from passgate.importers.options import ImportOptions

__all__ = ["ImportOptions", "stream_results"]
