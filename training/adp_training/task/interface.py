"""Between the robot's sensors and the actor's network, and back. The policy file holds this too."""

import numpy as np
import torch
from torch import Tensor

from adp_training.config import TrainConfig
from adp_training.frames import column
from adp_training.symmetry import driven_joints, driven_names, driven_of
from adp_training.task.observations import ACTOR, ObservationGroup, Readings

_TORQUE_SHARE, _LEAST_REACH = 0.25, 0.35
"""An action of 1 asks for this share of a joint's torque, and for at least this angle (rad)."""
_LAST_ACTION_SCALE = 0.5


class ActorInterface:
    """Components come first and environments last.

    The network's inputs are the observations, then the memory. The memory holds the last action,
    then running averages of the traced observations and of the legs' actions.
    """

    def __init__(self, config: TrainConfig) -> None:
        self.build = build = config.robots.build
        self._group = group = ObservationGroup(ACTOR, config.task.actor_observations, build)
        self.action_mirror, driven = driven_joints(build), driven_of(build)
        reach = (build.motors.torque_limit / build.stiffness * _TORQUE_SHARE).clip(_LEAST_REACH)
        self._low, self._high = column(((build.target_range - build.pose) / reach)[:, driven])
        self._reach, self._action_of = torch.tensor(np.diag(reach)[:, driven]).float().max(1)
        """For each joint: its reach, which is 0 if it is held, and the action that drives it."""
        self._pose, rows = column(build.pose), torch.tensor(driven)
        self._driven = lambda values: values.index_select(0, rows)
        self._traced = torch.tensor(group.traced, dtype=torch.long)
        self._keep = column(config.actor.traces)[..., None]

        legs = range(len(driven))[build.legs]
        trace = group.mirror.select(group.traced) + self.action_mirror.select(legs)
        memory = sum([trace] * len(self._keep), self.action_mirror)
        self.input_mirror, self.memory_size = group.mirror + memory, len(memory)
        self.action_names = driven_names(build)
        traces = [f"trace {number}" for number in range(len(trace) * len(self._keep))]
        self.input_names = [*group.names, *self.action_names, *traces]

    def observe(self, *sensed: Tensor) -> Tensor:
        """The observations. `sensed` are the fields of `Readings` from the gyro on."""
        return self._group(Readings(self.build, self._pose, self._driven, *sensed))

    def act(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Targets (rad) for all joints, given the network's `action`, and the next memory."""
        action = torch.minimum(torch.maximum(action, self._low), self._high)
        last_action = action * _LAST_ACTION_SCALE
        now = torch.cat([inputs.index_select(0, self._traced), last_action[self.build.legs]])
        past = inputs[len(self._group.mirror) + len(self.action_mirror) :]
        past = past.unflatten(0, (len(self._keep), now.shape[0]))
        traces = (past - now).mul_(self._keep).add_(now).flatten(0, 1)
        offsets = action.index_select(0, self._action_of) * self._reach[:, None]
        return offsets.add_(self._pose), torch.cat([last_action, traces])
