"""What the robots are doing, in the terms that rewards and the critic use."""

import torch
from torch import Tensor

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_core.g1 import DEFAULT_VARIANT, VARIANTS
from adp_training.engines.table import Table
from adp_training.features.dynamics import CONTACT_SHARE
from adp_training.frames import heading_of, into_body, into_heading
from adp_training.snapshot import Snapshot
from adp_training.task.chance import Chance
from adp_training.task.observation import column

_FALL_TILT = 0.78
"""The horizontal part of gravity's direction; a little short of the benchmark's."""
_FALL_HEIGHT = 0.33
_SMOOTHING = 0.07
"""Of running means, for each step: a time constant near 0.3 s."""

# How far each kind of joint should stay from its pose in calm walking, as a weight.
_POSTURE = {"hip_pitch": 0.1, "hip_roll": 3, "hip_yaw": 5, "knee": 0.1, "ankle_pitch": 0.1}
_POSTURE |= {"ankle_roll": 1, "waist_yaw": 4, "waist_roll": 8, "waist_pitch": 8}
_POSTURE |= {"shoulder_pitch": 0.7, "shoulder_roll": 2, "shoulder_yaw": 2, "elbow": 1}


class Motion:
    """Components come first and environments last. Attributes are updated by `observe`."""

    def __init__(self, table: Table, weight: Tensor, actions: int, chance: Chance) -> None:
        self.table, self.weight = table, weight

        limit = VARIANTS[DEFAULT_VARIANT].motors.torque_limit
        lasting = limit / 4
        lasting[g1.joints_of("ankle_roll")] = 2.5
        self.pose = column(g1.DEFAULT_POSE)
        self.range_middle = column((g1.JOINT_UPPER + g1.JOINT_LOWER) / 2)
        self.half_range = column((g1.JOINT_UPPER - g1.JOINT_LOWER) / 2)
        self.posture_weight = column([_POSTURE.get(kind, 0.0) for kind in g1.JOINT_KINDS])
        self.torque_limit = column(limit)
        self.lasting_torque = column(lasting)
        """What a joint can hold for good without overheating, N m."""

        sizes = (3, g1.NUM_JOINTS, 1, 2, 2, 1, 3 * actions)
        self._history = chance.zeros(sum(sizes))
        parts = self._history.split(sizes)
        self.mean_error, self.mean_torque, self.mean_power, self.air_time, self.peak_lift = parts[
            :5
        ]
        self.stall_time = parts[5][0]
        """Seconds for which the robot has been asked to move and has kept both feet down."""
        self.actions = parts[6].unflatten(0, (3, actions))
        """The last three, newest first."""

    def orient(self) -> None:
        """Take the attitude from the table."""
        table = self.table
        self.heading = heading_of(table.base_quat)
        self.down = into_body(table.gravity / GRAVITY, table.base_quat)
        self.tilt_squared = self.down[:2].square().sum(0)

    def observe(self, command: Tensor, action: Tensor, last_momentum: Tensor) -> None:
        """Take in the control step that has just been simulated."""
        table = self.table
        self.snapshot = snapshot = Snapshot(
            command=command,
            com_vel=table.com_vel,
            momentum=table.momentum,
            momentum_rate=(table.momentum - last_momentum) / CONTROL_PERIOD,
            foot_load=table.foot_force / self.weight,
            base_pos=table.base_pos,
            base_quat=table.base_quat,
            base_vel=table.base_vel,
            base_spin=table.base_spin,
            joint_pos=table.joint_pos,
            joint_vel=table.joint_vel,
            foot_pos=table.foot_pos,
        )
        """It shares the table's memory, so it holds only until a robot is restarted."""
        self.orient()
        snapshot.heading = self.heading
        self.error = snapshot.error
        self.error_squared = self.error[:2].square().sum(0)
        self.calm = (-self.error_squared).exp()
        """Near 1 in ordinary walking and near 0 in a recovery."""
        self.standing = (command.abs().sum(0) == 0).float()
        self.resting = self.standing * (self.error_squared * -8).exp()
        """Near 1 when the robot is asked to stand and nothing keeps it from doing so."""
        self.load = snapshot.foot_load[:, 2]
        self.contact = (self.load > CONTACT_SHARE).float()
        self.stance = into_heading(table.foot_pos[0] - table.foot_pos[1], self.heading)
        self.fell = (
            (self.tilt_squared > _FALL_TILT**2)
            | (table.base_pos[2] < _FALL_HEIGHT)
            | (table.body_height < 0.01)
        )

        self.landed = self.contact * (self.air_time > 0)
        self.step_height = self.peak_lift.clone()
        """The highest that each sole got in its latest swing, m."""
        airborne = 1 - self.contact
        self.air_time.add_(CONTROL_PERIOD).mul_(airborne)
        lifted = (table.sole_height.amax(0) > 0.02).float()
        self.stall_time.add_(CONTROL_PERIOD).mul_((1 - self.standing) * (1 - lifted))
        self.peak_lift.copy_(torch.maximum(self.peak_lift, table.sole_height) * airborne)
        self.mean_error.lerp_(self.error.clamp(-1, 1), _SMOOTHING)
        self.mean_torque.lerp_(table.torque, 2 * _SMOOTHING)
        self.mean_power.lerp_(table.power, 0.3)
        self.actions[2], self.actions[1] = self.actions[1], self.actions[0]
        self.actions[0] = action

    def forget(self, environments: Tensor) -> None:
        self._history.index_fill_(1, environments, 0)
