"""Read the results of other tools as runs."""

from passgate.importers.formats import import_results, stream_results
from passgate.importers.options import ImportOptions

__all__ = ["ImportOptions", "import_results", "stream_results"]
