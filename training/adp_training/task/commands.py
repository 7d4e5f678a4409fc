"""The velocity that each robot is asked for."""

import torch
from torch import Tensor

from adp_core.constants import CONTROL_PERIOD
from adp_training.config import Commands
from adp_training.task.chance import Chance

_AXIS_SHARE = 0.7
"""Each axis takes part in this share of commands, so that pure motions are practised too."""


class CommandSchedule:
    def __init__(self, config: Commands, chance: Chance) -> None:
        self._config, self._chance = config, chance
        self.command = chance.zeros(3)
        """Forward m/s, left m/s, yaw rad/s."""
        self._time_left = chance.zeros()

    def advance(self, restart: Tensor) -> None:
        config = self._config
        (due,) = ((self._time_left.sub_(CONTROL_PERIOD) <= 0) | restart).nonzero(as_tuple=True)
        chance = self._chance.for_some(len(due))
        drawn = torch.stack([chance.uniform(bounds) for bounds in config.ranges])
        drawn *= chance.happens(_AXIS_SHARE, 3) & ~chance.happens(config.standing_share)
        self.command[:, due] = drawn
        self._time_left[due] = chance.uniform(config.hold)
