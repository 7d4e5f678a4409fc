"""Measures both engines, alone and in whole training, on robots that walk."""

import resource
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from adp_core.policy import Policy
from adp_training import parallel
from adp_training.config import TrainConfig
from adp_training.references.cache import references_for
from adp_training.trainer import Trainer
from adp_training.transfer import policy_targets

_TURNS = {"native": 3, "mujoco": 1}
"""Each engine's iterations in a round."""
_WARM_UP_ROUNDS = 3
"""Until the robots have left their starting pose and are in their stride."""


@dataclass(frozen=True)
class Speed:
    physics: float
    """Control steps a second, counting only the time inside the engine's own stepping call."""
    training: float
    """Control steps a second through rollout, task, prior and update."""
    mean_speed: float
    """Of the robots' centres of mass, m/s: evidence that they walked."""
    falls: int


def _walk(trainer: Trainer, policy: Policy) -> Iterator[tuple[float, float]]:
    """Iterations in which the robots follow a finished `policy` instead of the untrained actor.

    Yields each one's seconds in physics and in all, without the policy's own. The actor is still
    evaluated and updated.
    """
    engine, step = trainer.task.engine, trainer.task.engine.step
    targets = policy_targets(policy, engine, trainer.task.commands.command)
    steering: list[float] = []

    def steer(_: Tensor) -> None:
        began, wanted = time.perf_counter(), next(targets)
        steering.append(time.perf_counter() - began)
        step(wanted)

    engine.step = steer  # type: ignore[method-assign, assignment]
    while True:
        steering.clear()
        engine.physics_seconds, began = 0.0, time.perf_counter()
        trainer.iterate()
        yield engine.physics_seconds, time.perf_counter() - began - sum(steering)


def measure(config: TrainConfig, rounds: int) -> dict[str, Any]:
    """A worker's part in measuring. The engines take turns, to share any disturbance.

    Speeds are those of each engine's median iteration, over all workers.
    """
    clips = references_for(config.commands, config.robots.build, 1) if config.priors else None
    trainers = {name: Trainer(config.model_copy(update={"engine": name}), clips) for name in _TURNS}
    policy = Policy.load(variant=config.robots.variants[0])
    walks = {name: _walk(trainer, policy) for name, trainer in trainers.items()}
    seconds = [
        {name: list(islice(walks[name], count)) for name, count in _TURNS.items()}
        for _ in trange(_WARM_UP_ROUNDS + rounds, unit="round", disable=parallel.rank() > 0 or None)
    ][_WARM_UP_ROUNDS:]
    speeds = {}
    for name, trainer in trainers.items():
        medians = torch.tensor(np.median([s[name] for s in seconds], (0, 1)))
        mean_speed = trainer.task.engine.table.com_vel[:2].norm(dim=0).mean()
        falls = torch.tensor(float(trainer.task.falls * parallel.size()))
        parallel.average(medians, mean_speed, falls)
        physics, whole = (config.steps_per_iteration / medians).tolist()
        speeds[name] = Speed(physics, whole, mean_speed.item(), round(falls.item()))
    return {
        "physics_ratio": speeds["native"].physics / speeds["mujoco"].physics,
        "training_ratio": speeds["native"].training / speeds["mujoco"].training,
        **{engine: asdict(speed) for engine, speed in speeds.items()},
        "peak_memory_gb": _peak_memory() * parallel.size(),
        "environments": config.environments,
        "threads": parallel.size(),
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "mujoco_version": mujoco.__version__,
    }


def _peak_memory() -> float:
    """Of this process so far, GB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
