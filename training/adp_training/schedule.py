"""What changes in the course of a run, as functions of the steps taken."""

import numpy as np

from adp_training.config import TrainConfig

_FIRST_SHARES = {"stride": 1.7, "alive": 0.4, "fall": 0.03}
"""Of a term's weight, when a run begins. Other penalties begin at a tenth. A robot that fears
falling before it can stride settles for a wide shuffle."""
_LAST_RATE_SHARE = 0.1
_QUIETING_SHARE = 0.6
"""Of the annealing, over which the bound on exploration falls."""


def _ramp(config: TrainConfig, steps: int) -> float:
    return min(steps / config.ramp, 1) ** 2


def _annealed(config: TrainConfig, steps: int) -> float:
    """0 until the annealing begins, and 1 at the end of the run."""
    return max(1 - (1 - steps / config.steps) / config.ppo.annealing, 0)


def reward_weights(config: TrainConfig, steps: int) -> dict[str, float]:
    weights, ramp = {}, _ramp(config, steps)
    for name, weight in config.rewards:
        first = _FIRST_SHARES.get(name, 1 if weight > 0 else 0.1)
        weights[name] = weight * (first + (1 - first) * ramp)
    for stage in config.stages:
        for name, weight in stage.rewards.items():
            weights[name] = float(np.interp(steps, stage.steps, [weights[name], weight]))
    return weights


def discount(config: TrainConfig, steps: int) -> float:
    return float(np.interp(_ramp(config, steps), [0, 1], config.ppo.discount))


def rate_share(config: TrainConfig, steps: int) -> float:
    """The factor on the critic's learning rate, the target divergence and the entropy bonus."""
    return max(1 - _annealed(config, steps), _LAST_RATE_SHARE)


def most_noise(config: TrainConfig, steps: int) -> float:
    first, last = config.actor.noise, min(config.actor.last_noise, config.actor.noise)
    return float(first * (last / first) ** min(_annealed(config, steps) / _QUIETING_SHARE, 1))
