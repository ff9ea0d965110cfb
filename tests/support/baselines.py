"""A history of baselines, on a branch in memory."""

import hashlib

from passgate.gating.trend import read_history, save
from support.gates import memory_store, run_of


def commit_id(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


class Baselines:
    def __init__(self, *counts):
        self.store, self._stored = memory_store(), 0
        for each in counts:
            self.add(each)

    def add(self, counts, held_out=(), paid=None, **header):
        """It gives the decline that the refresh would warn of."""
        tasks = {task: {"split": "holdout"} for task in held_out}
        run = run_of(counts, tasks=tasks, **{"commit": commit_id(self._stored)} | header)
        self._stored += 1
        return save(self.store, run, [], 0.05, paid=paid)

    def history(self):
        return read_history(self.store, 0.05)
