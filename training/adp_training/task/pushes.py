"""Pushes that grow as the policy learns to survive them."""

import math

import torch
from torch import Tensor

from adp_core.constants import CONTROL_PERIOD
from adp_core.g1 import NOMINAL_MASS
from adp_training.config import Pushes
from adp_training.engines.table import Table
from adp_training.task.chance import Chance

SECTORS = 5
"""Forward, obliquely forward, sideways, obliquely back and back. Left and right share a level."""
_SURVIVAL_TIME = 2.5
_TESTING_SIZES = (0.75, 1.15)
"""As shares of the level."""
_FIRST_PUSH = (1.0, 3.5)
"""Seconds into an episode."""


class PushCurriculum:
    def __init__(self, config: Pushes, table: Table, chance: Chance) -> None:
        self._config, self._table, self._chance = config, table, chance
        self.levels = torch.full((2 * SECTORS,), config.first_level)
        """m/s, by sector: for changes of velocity, then for forces (impulse over mass)."""
        self.time_left = chance.uniform(_FIRST_PUSH)
        """Until the next push, s."""
        self.force_left = chance.zeros()
        """Until the force ends, s."""
        self._test_left = chance.zeros()
        self._level = chance.zeros().long()

    def advance(self, heading: Tensor, fell: Tensor) -> None:
        """Judge the pushes under way, and start those that are due."""
        self._judge(fell)
        self.time_left.sub_(CONTROL_PERIOD)
        self.time_left[fell] = self._chance.for_some(int(fell.sum())).uniform(_FIRST_PUSH)
        self.force_left.sub_(CONTROL_PERIOD).clamp_(min=0).masked_fill_(fell, 0)
        self._table.push_force.mul_(self.force_left > CONTROL_PERIOD / 2)
        self._start(heading, (self.time_left <= 0).nonzero()[:, 0])

    def _judge(self, fell: Tensor) -> None:
        config, testing = self._config, self._test_left > 0
        self._test_left.sub_(CONTROL_PERIOD).masked_fill_(fell, 0)
        ended = testing & (self._test_left <= 0)
        outcome = ((~fell).float() - config.success) * ended
        rate = config.pace / self._chance.count
        self.levels.index_add_(0, self._level, outcome, alpha=rate)
        self.levels.clamp_(min(config.first_level, config.top_level), config.top_level)

    def _start(self, heading: Tensor, due: Tensor) -> None:
        config, chance, table = self._config, self._chance.for_some(len(due)), self._table
        angle, as_force = chance.within(math.pi), chance.happens(config.force_share)
        level = (angle.abs() * ((SECTORS - 1) / math.pi)).round().long() + SECTORS * as_force
        testing = chance.happens(config.testing_share)
        share = chance.uniform(_TESTING_SIZES).where(
            testing, chance.uniform((0, _TESTING_SIZES[0]))
        )
        # A floor that grips allows more, so that every floor has pushes near its own limit.
        size = self.levels[level] * share * (0.72 + 0.35 * table.friction[due])
        angle += torch.atan2(heading[1, due], heading[0, due])
        change = torch.stack([angle.cos(), angle.sin()]) * size

        duration = (chance.uniform(config.force_duration) / CONTROL_PERIOD).ceil() * CONTROL_PERIOD
        table.base_vel[:2, due] += change * ~as_force
        table.push_force[:2, due] += change * as_force * (NOMINAL_MASS / duration)
        self.force_left[due] = duration.where(as_force, self.force_left[due])
        self._level[due] = level
        self._test_left[due] = testing * _SURVIVAL_TIME
        self.time_left[due] = chance.uniform(config.interval)
