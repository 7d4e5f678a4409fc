"""Measures both engines, alone and in whole training, on robots that walk."""

import resource
import sys
import time
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from tqdm import tqdm

from adp_core.policy import Policy
from adp_training.config import TrainConfig
from adp_training.references.generate import generate_references
from adp_training.references.store import ReferenceSet
from adp_training.run import use_threads
from adp_training.trainer import Trainer
from adp_training.transfer import policy_step

_WARM_UP_ITERATIONS = 3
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


class _Walker:
    """A trainer whose robots follow a finished policy instead of the untrained actor.

    The actor is still evaluated and updated. The finished policy's own time is not counted.
    """

    def __init__(
        self, config: TrainConfig, references: ReferenceSet | None, policy: Policy
    ) -> None:
        self._trainer, self._policy = Trainer(config, references), policy
        self._engine = engine = self._trainer.task.engine
        self._memory = np.zeros((config.environments, policy.memory_size), np.float32)
        self._step = engine.step
        engine.step = self._steer  # type: ignore[method-assign]
        self._steering_seconds = 0.0
        self._rounds: list[tuple[float, float]] = []

    def _steer(self, targets: Tensor) -> None:
        began, command = time.perf_counter(), self._trainer.task.commands.command
        targets, self._memory = policy_step(self._policy, self._engine, command, self._memory)
        self._steering_seconds += time.perf_counter() - began
        self._step(targets)

    def run(self, iterations: int, timed: bool = True) -> None:
        for _ in range(iterations):
            self._steering_seconds = self._engine.physics_seconds = 0.0
            began = time.perf_counter()
            self._trainer.iterate()
            whole = time.perf_counter() - began - self._steering_seconds
            if timed:
                self._rounds.append((self._engine.physics_seconds, whole))

    def speed(self) -> Speed:
        physics, training = self._trainer.config.steps_per_iteration / np.median(
            self._rounds, axis=0
        )
        mean_speed = self._engine.table.com_vel[:2].norm(dim=0).mean().item()
        return Speed(physics, training, mean_speed, self._trainer.task.falls)


def measure(config: TrainConfig, rounds: int) -> dict[str, Speed]:
    """The median iteration of each engine. They take turns, to share any disturbance."""
    use_threads(config.threads)
    references = (
        generate_references(config.commands, config.robots.build) if config.priors else None
    )
    policy = Policy.load()
    walkers = {
        engine: _Walker(config.model_copy(update={"engine": engine}), references, policy)
        for engine in ("native", "mujoco")
    }
    for turn in tqdm(range(-_WARM_UP_ITERATIONS, rounds), unit="round", disable=None):
        walkers["native"].run(3, timed=turn >= 0)
        walkers["mujoco"].run(1, timed=turn >= 0)
    return {engine: walker.speed() for engine, walker in walkers.items()}


def peak_memory() -> float:
    """Of this process so far, GB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
