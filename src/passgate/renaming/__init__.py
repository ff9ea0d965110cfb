"""The ids, dates and durations that differ between two runs of one agent, and their new names."""
