"""The actor: a network, and Gaussian exploration around it."""

import math

import torch
from torch import Tensor, nn

from adp_training.config import ActorSettings
from adp_training.learning.network import SymmetricMlp
from adp_training.symmetry import Mirror

_OUTPUT_GAIN = 0.1
"""Small, so that the first mean actions are near zero."""


class Actor(nn.Module):
    """The network gives the mean action, then the side task's estimate."""

    def __init__(
        self, config: ActorSettings, inputs: Mirror, action: Mirror, estimate: Mirror
    ) -> None:
        super().__init__()
        self.size, self._other_side = len(action), torch.tensor(action.index)
        self.network = SymmetricMlp(inputs, config.hidden, action + estimate, _OUTPUT_GAIN)
        self.log_noise = nn.Parameter(torch.full((self.size,), math.log(config.noise)))

    def both_sides(self, values: Tensor) -> Tensor:
        """For each action, the mean of its value and its mirror's: exploration is symmetric."""
        return (values + values.index_select(0, self._other_side)) / 2
