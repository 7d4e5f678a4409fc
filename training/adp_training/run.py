"""Starts the workers of a training run: one process for each core, or this one under torchrun.

Nothing here imports torch, so that the workers begin to load it at once.
"""

import functools
import importlib.util
import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from adp_core.errors import AdpError
from adp_experiments.workers import worker_count
from adp_training.config import TrainConfig
from adp_training.processes import ProcessDiedError, run_in_processes
from adp_training.shared_sum import SharedSum

_LEAST_ENVIRONMENTS = 256
"""For each worker, when the number of workers is ours to choose."""
_NETWORK_PATIENCE = timedelta(minutes=10)
"""For a worker on another machine. It covers the wait for references and for the compiler."""
_LOCAL_PATIENCE = timedelta(days=20)
"""On one machine a death is seen at once, so a run may safely be suspended for days."""
_RESUMING = "Any checkpoint is whole, and the same command resumes from it"

Result = TypeVar("Result")


def train(config: TrainConfig, folder: Path, progress: bool = True) -> dict[str, float]:
    """Train until `config.steps`, from any checkpoint in `folder`. Returns the last figures."""
    return on_workers(config, functools.partial(_train, config, folder, progress))


def on_workers(config: TrainConfig, work: Callable[[], Result]) -> Result:
    """Call `work` in every worker. Returns worker 0's result, or under torchrun this worker's.

    With more than one worker, a script needs `if __name__ == "__main__"`.
    """
    if "TORCHELASTIC_RUN_ID" in os.environ:
        _check_count(config, int(os.environ["WORLD_SIZE"]))
        return _under_torchrun(work)
    cores = worker_count(None)
    count = config.threads or min(cores, config.environments // _LEAST_ENVIRONMENTS)
    _check_count(config, count)
    count = min(count, 2 * cores)  # A larger machine's recipe must not exhaust this one's memory.
    if count > 1:
        return _supervise(work, count)
    import torch

    torch.set_num_threads(1)
    return work()


def is_first_worker() -> bool:
    """Whether this process speaks for the run. Under torchrun, all the others stay silent."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def _check_count(config: TrainConfig, count: int) -> None:
    if count > 1 and config.environments // count * config.ppo.rollout < config.ppo.minibatches:
        raise AdpError(
            f"{config.environments} environments are too few for {count} workers: each needs a "
            "sample in every minibatch. Raise `environments`, or start fewer workers"
        )


def _train(config: TrainConfig, folder: Path, progress: bool) -> dict[str, float]:
    from adp_training.worker import work

    return work(config, folder, progress)


def _under_torchrun(work: Callable[[], Result]) -> Result:
    import torch

    from adp_training.parallel import WorkerLostError

    torch.set_num_threads(1)
    try:
        torch.distributed.init_process_group("gloo", timeout=_NETWORK_PATIENCE)
    except RuntimeError as error:
        raise AdpError(
            f"the workers cannot reach each other: {error}\n"
            "On each machine, set GLOO_SOCKET_IFNAME to the interface that leads to the others"
        ) from None
    try:
        return work()
    except WorkerLostError as error:
        raise AdpError(f"{error}. {_RESUMING}") from None
    finally:
        torch.distributed.destroy_process_group()


def _supervise(work: Callable[[], Result], count: int) -> Result:
    if not importlib.util.find_spec("torch"):
        raise ModuleNotFoundError(name="torch")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        common = work, Path(folder, "meeting").as_uri(), SharedSum(count), count
        tasks = [functools.partial(_locally, *common, rank) for rank in range(count)]
        with closing(run_in_processes(tasks, count)) as endings:
            for rank, outcome in endings:
                if isinstance(outcome, ProcessDiedError):
                    raise AdpError(f"worker {rank} of {count} died: {outcome}. {_RESUMING}")
                if isinstance(outcome, AdpError):
                    raise outcome
                results[rank] = outcome
    if results[0] is None:
        raise AdpError(f"the workers have lost each other. {_RESUMING}")
    return results[0]


def _locally(
    work: Callable[[], Result], meeting: str, shared_sum: SharedSum, count: int, rank: int
) -> Result | None:
    import torch

    from adp_training.parallel import WorkerLostError, use_shared_memory

    use_shared_memory(shared_sum)
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # Loopback: no port is exposed.
    torch.distributed.init_process_group("gloo", meeting, _LOCAL_PATIENCE, count, rank)
    try:
        return work()
    except WorkerLostError:
        return None  # The worker that was lost gives the cause.
