"""From findings to a verdict and its reasons. Nothing here measures, or does I/O."""
