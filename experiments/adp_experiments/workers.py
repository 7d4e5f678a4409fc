"""Runs many short simulations on several cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

from adp_core.errors import AdpError
from adp_core.policy import Policy

MAX_WORKERS = 256

Job = TypeVar("Job")
Result = TypeVar("Result")

_policy: Policy
"""In a worker process, the policy that it runs."""


def worker_count(wanted: int | None) -> int:
    """`wanted` or, if it is None, the number of cores that this process may use."""
    if wanted is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_WORKERS)
    if not 1 <= wanted <= MAX_WORKERS:
        raise AdpError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {wanted}")
    return wanted


class Workers:
    """A context in which `map` runs jobs with one policy. Results never depend on `count`.

    `count` None is all cores. With more than one, a script needs `if __name__ == "__main__"`.
    """

    def __init__(self, policy: Policy, count: int | None = None, progress: bool = False) -> None:
        count = worker_count(count)
        self.policy, self._progress = policy, progress
        # A fork would inherit the locks of the caller's threads.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _start, (policy,)) if count > 1 else None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(
        self, function: Callable[[Policy, Job], Result], jobs: Sequence[Job], label: str
    ) -> list[Result]:
        """`function(policy, job)` for each job, in order."""
        results: Iterable[Result]
        if self._pool:
            results = self._pool.map(partial(_call, function), jobs)
        else:
            results = (function(self.policy, job) for job in jobs)
        hidden = None if self._progress else True
        return list(tqdm(results, label, len(jobs), leave=False, unit="run", disable=hidden))


def _start(policy: Policy) -> None:
    global _policy
    _policy = policy
    stay_with_parent()


def stay_with_parent() -> None:
    """Leave Ctrl-C for the parent process to answer, and end if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(function: Callable[[Policy, Any], Result], job: Any) -> Result:
    return function(_policy, job)
