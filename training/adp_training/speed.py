"""Measures both engines, alone and in whole training, on robots that walk."""

import resource
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from torch import Tensor
from tqdm import trange

from adp_core.policy import Policy
from adp_training.config import TrainConfig
from adp_training.references.generate import generate_references
from adp_training.run import use_threads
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


def measure(config: TrainConfig, rounds: int) -> dict[str, Speed]:
    """The median iteration of each engine. They take turns, to share any disturbance."""
    use_threads(config.threads)
    clips = generate_references(config.commands, config.robots.build) if config.priors else None
    trainers = {name: Trainer(config.model_copy(update={"engine": name}), clips) for name in _TURNS}
    policy = Policy.load(variant=config.robots.variants[0])
    walks = {name: _walk(trainer, policy) for name, trainer in trainers.items()}
    seconds = [
        {name: list(islice(walks[name], count)) for name, count in _TURNS.items()}
        for _ in trange(_WARM_UP_ROUNDS + rounds, unit="round", disable=None)
    ][_WARM_UP_ROUNDS:]
    speeds = {}
    for name, trainer in trainers.items():
        physics, whole = config.steps_per_iteration / np.median([s[name] for s in seconds], (0, 1))
        mean_speed = trainer.task.engine.table.com_vel[:2].norm(dim=0).mean().item()
        speeds[name] = Speed(physics, whole, mean_speed, trainer.task.falls)
    return speeds


def peak_memory() -> float:
    """Of this process so far, GB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
