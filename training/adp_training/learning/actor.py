"""The actor: a network, exploration around it, and the module that becomes the policy file."""

import math

import torch
from torch import Tensor, nn

from adp_training.config import TrainConfig
from adp_training.frames import into_body
from adp_training.learning.network import Network
from adp_training.symmetry import VECTOR
from adp_training.task.observation import Observation


class Actor(nn.Module):
    """The network gives the mean action, then an estimate of the centre of mass's velocity."""

    _other_side: Tensor

    def __init__(self, config: TrainConfig) -> None:
        super().__init__()
        self.observation = Observation(config.robots.variants[0], config.actor.traces)
        actions = self.observation.action_mirror
        self.size = len(actions)
        self.network = Network(self.observation.mirror, config.actor.hidden, actions + VECTOR, 0.1)
        self.log_noise = nn.Parameter(torch.full((self.size,), math.log(config.actor.noise)))
        self.register_buffer("_other_side", torch.tensor(actions.index), persistent=False)

    def both_sides(self, values: Tensor) -> Tensor:
        """For each action, the mean of its value and its mirror's: exploration is symmetric."""
        return (values + values.index_select(0, self._other_side)) / 2

    def forward(
        self,
        quaternion: Tensor,
        gyro: Tensor,
        joint_pos: Tensor,
        joint_vel: Tensor,
        command: Tensor,
        memory: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """From raw sensors to joint targets and the next memory, batch first, without exploring."""
        attitude = quaternion.T / quaternion.square().sum(1).sqrt()
        zero = torch.zeros_like(attitude[0])
        down = into_body(torch.stack([zero, zero, zero - 1]), attitude)
        inputs = self.observation.sense(gyro.T, down, joint_pos.T, joint_vel.T, command.T, memory.T)
        target, memory = self.observation.act(inputs, self.network(inputs.T).T[: self.size])
        return target.T, memory.T
