"""Where a study's runs take place: in local processes, or on a Slurm cluster."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from adp_core.errors import AdpError
from adp_training.processes import run_in_processes

Task = Callable[[], None]
Executor = Callable[[Sequence[Task]], Iterator[tuple[int, str]]]
"""Starts tasks in order. As each ends, gives its index and why it failed, or an empty text."""

_SLURM_DEFAULTS = {"time": 240, "cpus_per_task": 1, "mem": "3G", "job_name": "adp-study"}


def run_locally(tasks: Sequence[Task], workers: int) -> Iterator[tuple[int, str]]:
    with closing(run_in_processes(tasks, workers)) as endings:
        for index, outcome in endings:
            yield index, str(outcome) if isinstance(outcome, AdpError) else ""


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
