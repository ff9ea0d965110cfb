"""From a baseline and a change to a comparison: the path that every verdict takes."""
