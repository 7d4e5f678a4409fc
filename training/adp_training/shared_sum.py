"""Sums vectors over the workers of one machine, through shared memory.

A run sums a dozen times in each iteration. Over loopback, gloo takes about a millisecond for each,
mostly to wake its threads, and this takes a twentieth of that.
"""

import multiprocessing
import os
import time

import numpy as np
from numpy.typing import NDArray

_CAPACITY = 2**17
"""Numbers in one exchange. Longer vectors take several."""
_POLLING_TIME = 0.01
"""Seconds for which a waiting worker stays awake. Most waits are shorter, and waking is slow."""


class SharedSum:
    """Make it before the workers start, and hand it to each as it starts."""

    def __init__(self, workers: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._memory = context.RawArray("f", (workers + 1) * _CAPACITY)
        self._arrivals = [context.Semaphore(0) for _ in range(workers)]

    def __call__(self, rank: int, vector: NDArray[np.float32]) -> None:
        """Replace worker `rank`'s `vector` by the sum of all workers'. All get the same bits."""
        rows = np.frombuffer(self._memory, np.float32).reshape(-1, _CAPACITY)
        given, total, workers = rows[:-1], rows[-1], len(self._arrivals)
        for first in range(0, len(vector), _CAPACITY):
            part = vector[first : first + _CAPACITY]
            given[rank, : len(part)] = part
            self._meet(rank)
            own = slice(len(part) * rank // workers, len(part) * (rank + 1) // workers)
            with np.errstate(all="ignore"):  # The trainer reports numbers that are not finite.
                given[:, own].sum(axis=0, out=total[own])
            self._meet(rank)
            part[:] = total[: len(part)]

    def _meet(self, rank: int) -> None:
        """Wait until every worker has come here."""
        for arrivals in self._arrivals:
            arrivals.release()
        sleep_at = time.monotonic() + _POLLING_TIME
        for _ in self._arrivals:
            while not self._arrivals[rank].acquire(block=time.monotonic() > sleep_at):
                os.sched_yield()
