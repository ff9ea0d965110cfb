"""The table of trials, estimators and exact tests. Nothing here reads, writes or waits."""
