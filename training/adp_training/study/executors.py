"""Where a study's runs take place: in local processes, or on a Slurm cluster."""

import multiprocessing
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing import connection
from pathlib import Path
from typing import Any

from adp_core.errors import AdpError
from adp_experiments.workers import stay_with_parent

Task = Callable[[], None]
Executor = Callable[[Sequence[Task]], Iterator[tuple[int, str]]]
"""Starts tasks in order. As each ends, gives its index and why it failed, or an empty text."""

_SLURM_DEFAULTS = {"time": 240, "cpus_per_task": 1, "mem": "3G", "job_name": "adp-study"}


def run_locally(tasks: Sequence[Task], workers: int) -> Iterator[tuple[int, str]]:
    context = multiprocessing.get_context("spawn")
    waiting, running = list(enumerate(tasks)), dict[Any, Any]()
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                index, task = waiting.pop(0)
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_attempt, args=(task, sender))
                process.start()
                sender.close()
                running[receiver] = index, process
            ended: list[Any] = connection.wait(running)
            for ready in ended:
                index, process = running.pop(ready)
                try:
                    failure = ready.recv()
                except EOFError:
                    process.join()
                    failure = f"its process ended with status {process.exitcode}"
                process.join()
                yield index, failure
    finally:
        for _, process in running.values():
            process.kill()


def _attempt(task: Task, sender: connection.Connection) -> None:
    stay_with_parent()
    try:
        task()
    except Exception as error:  # One run's failure must not end the study.
        sender.send(str(error) if isinstance(error, AdpError) else repr(error))
    else:
        sender.send("")


def run_on_slurm(
    tasks: Sequence[Task], folder: Path, options: Mapping[str, object]
) -> Iterator[tuple[int, str]]:
    """`options` are sbatch's, by submitit's names. `folder` must be shared with the nodes."""
    import submitit

    if not shutil.which("sbatch"):
        raise AdpError("sbatch was not found. Run this on the cluster's login node")
    executor = submitit.SlurmExecutor(folder / "slurm")
    try:
        executor.update_parameters(**{**_SLURM_DEFAULTS, **options})
        jobs = executor.submit_array(list(tasks))
    except (ValueError, submitit.core.utils.FailedJobError) as error:
        raise AdpError(f"Slurm did not take the runs: {error}") from None
    for job in submitit.helpers.as_completed(jobs, poll_frequency=2):
        failure = job.exception()
        yield jobs.index(job), str(failure or "")
