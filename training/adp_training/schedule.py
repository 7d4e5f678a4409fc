"""What changes in the course of a run, as functions of the steps taken."""

import numpy as np

from adp_training.config import TrainConfig

_LAST_RATE_SHARE = 0.1
_QUIETING_SHARE = 0.6
"""Of the annealing, over which the bound on exploration falls."""


def _ramp(config: TrainConfig, steps: int) -> float:
    return min(steps / config.ramp, 1) ** 2


def warming_up(config: TrainConfig, steps: int) -> bool:
    """Whether a run that started from a policy still leaves its actor as it is."""
    return config.init is not None and steps < config.init.warm_up


def reward_weights(config: TrainConfig, steps: int) -> dict[str, float]:
    task, weights = config.task, {}
    for name, weight in config.rewards:
        first = task.first_shares.get(name, 1 if weight > 0 else task.first_penalty_share)
        weights[name] = weight * (first + (1 - first) * _ramp(config, steps) if task.ramping else 1)
    for stage in config.stages:
        for name, weight in stage.rewards.items():
            weights[name] = float(np.interp(steps, stage.steps, [weights[name], weight]))
    return weights


def learner_values(config: TrainConfig, steps: int) -> tuple[float, float, float]:
    """The discount; the factor on rates, target divergence and entropy; the bound on noise."""
    discount = float(np.interp(_ramp(config, steps), [0, 1], config.ppo.discount))
    annealed = max(1 - (1 - steps / config.steps) / config.ppo.annealing, 0)
    first, last = config.actor.noise, min(config.actor.last_noise, config.actor.noise)
    noise = first * (last / first) ** min(annealed / _QUIETING_SHARE, 1)
    share = config.init.rate_share if config.init and not warming_up(config, steps) else 1
    return discount, share * max(1 - annealed, _LAST_RATE_SHARE), noise


def smoothness(config: TrainConfig, steps: int) -> float:
    return config.ppo.smoothness * (_ramp(config, steps) if config.task.ramping else 1)
