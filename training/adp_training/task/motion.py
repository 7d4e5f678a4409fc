"""What the robots are doing, in the terms that rewards, terminations and the critic use."""

import math

import torch
from torch import Tensor

from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_core.slots import kind_of
from adp_training.config import TrainConfig
from adp_training.engines.table import StateTable
from adp_training.frames import column, heading_of, into_body, into_heading
from adp_training.snapshot import CONTACT_SHARE, Snapshot
from adp_training.symmetry import driven_of
from adp_training.task.disturbances import PushCurriculum

_ERROR_RATE, _TORQUE_RATE, _POWER_RATE = 0.042, 0.14, 0.3
"""Of running means, for each step. They span about 0.5 s, 0.14 s and 0.06 s."""
_REST_SHARPNESS = 8
"""s^2/m^2: `resting` falls to 1/e at 0.35 m/s, where a robot needs a step."""
_FORESIGHT = 0.15
"""Seconds. A shove ends the calm at once, by the speed that it is about to add."""
_LIFTED = 0.02
"""m. A sole that is lower than this has not begun a step."""


class Motion:
    """Components come first and environments last. Attributes are updated by `observe`."""

    fell: Tensor
    """Whether a termination has ended the episode in this step."""

    def __init__(self, config: TrainConfig, table: StateTable, pushes: PushCurriculum) -> None:
        build, targets, self._gating = config.robots.build, config.task.targets, config.task.gating
        self.build, self.table, self.pushes, self.targets = build, table, pushes, targets
        kinds, limits = list(map(kind_of, build.joint_names)), build.motors.torque_limit
        self.pose, self.torque_limit = column(build.pose), column(limits)
        self.range_middle = column((build.upper + build.lower) / 2)
        self.half_range = column((build.upper - build.lower) / 2)
        self.posture_weight = column([targets.posture.get(kind, 0.0) for kind in kinds])
        self.strain_weight = column([1 / targets.walking_torque.get(k, math.inf) for k in kinds])
        lasting = map(targets.lasting_torque.get, kinds, limits * targets.lasting_share)
        self.lasting_torque = column(list(lasting))
        """What a joint can hold for good without overheating, N m."""

        sizes = 3, len(kinds), 1, 2, 2, 1, 3 * len(driven_of(build))
        self._history = torch.zeros(sum(sizes), table.count)
        *means, self.air_time, self.peak_lift, stall_time, actions = self._history.split(sizes)
        self.mean_error, self.mean_torque, self.mean_power = means
        self.stall_time = stall_time[0]
        """Seconds for which the robot has been asked to move and has kept both feet down."""
        self.heading, self.projected_gravity = self._orientation(slice(None))
        self.actions = list(actions.chunk(3))
        """The last three, newest first."""

    def in_heading(self, vectors: Tensor) -> Tensor:
        """Turn `vectors` (..., 3, environments) from the floor's frame into the heading frame."""
        return into_heading(vectors, self.heading)

    def _orientation(self, which: Tensor | slice) -> tuple[Tensor, Tensor]:
        """The rotation into the heading frame, and gravity's direction in the pelvis frame."""
        attitude, gravity = self.table.base_quat[:, which], self.table.gravity[:, which]
        return heading_of(attitude), into_body(gravity / GRAVITY, attitude)

    def observe(self, command: Tensor, action: Tensor, last_momentum: Tensor) -> None:
        """Take in the control step that has just been simulated."""
        table = self.table
        self.snapshot = snapshot = Snapshot.of(
            self.build,
            **vars(table),
            command=command,
            momentum_rate=(table.momentum - last_momentum) / CONTROL_PERIOD,
            foot_load=table.foot_force / table.weight,
        )
        """It shares the table's memory, so it holds only until a robot is reset."""
        self.heading, self.projected_gravity = self._orientation(slice(None))
        self.tilt_squared = self.projected_gravity[:2].square().sum(0)
        snapshot.heading = self.heading
        self.error = snapshot.error
        self.error_squared = self.error[:2].square().sum(0)
        coming = (table.push_force[:2] * (_FORESIGHT / self.build.mass)).square_().sum(0)
        upset = self.error_squared + coming
        self.calm = (upset * -self._gating).exp()
        """Near 1 in ordinary walking and near 0 in a recovery. Without gating it is always 1."""
        self.standing = (command.abs().sum(0) == 0).float()
        self.leisure = 1 / (1 + command[:2].square().sum(0))
        """1 at a zero command, and a half at 1 m/s."""
        self.resting = self.standing * (upset * -_REST_SHARPNESS).exp()
        """Near 1 when the robot is asked to stand and nothing keeps it from doing so."""
        self.load = snapshot.foot_load[:, 2]
        self.contact = (self.load > CONTACT_SHARE).float()
        self.stance = self.in_heading(table.foot_pos[0] - table.foot_pos[1])

        self.landed = self.contact * (self.air_time > 0)
        self.step_height = self.peak_lift.clone()
        """The highest that each sole got in its latest swing, m."""
        airborne = 1 - self.contact
        self.air_time.add_(CONTROL_PERIOD).mul_(airborne)
        lifted = (table.sole_height.amax(0) > _LIFTED).float()
        self.stall_time.add_(CONTROL_PERIOD).mul_((1 - self.standing) * (1 - lifted))
        self.peak_lift.copy_(torch.maximum(self.peak_lift, table.sole_height) * airborne)
        # A recovery is left out of this mean, which would take seconds to forget it.
        self.mean_error.lerp_(self.error.clamp(-1, 1), _ERROR_RATE * self.calm.square())
        self.mean_torque.lerp_(table.torque, _TORQUE_RATE)
        self.mean_power.lerp_(table.power, _POWER_RATE)
        self.actions = [self.actions[2].copy_(action), *self.actions[:2]]

    def reset(self, fallen: Tensor) -> None:
        """Forget the past of the numbered environments, which have just begun an episode."""
        self._history.index_fill_(1, fallen, 0)
        self.heading[..., fallen], self.projected_gravity[:, fallen] = self._orientation(fallen)
