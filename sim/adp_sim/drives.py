"""The G1's 29 motor drives: the PD law and the torque limits, on MuJoCo's actuators."""

import mujoco
import numpy as np

from adp_core import g1
from adp_core.g1 import Array
from adp_core.motors import torque_bounds, variant_of
from adp_core.state import MotorCommand
from adp_sim.conditions import Conditions

_ZEROS = np.zeros(g1.NUM_JOINTS)
LIMP = MotorCommand(_ZEROS, _ZEROS, _ZEROS, _ZEROS)


class Drives:
    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        conditions: Conditions,
        encoder_offsets: Array,
    ) -> None:
        variant = variant_of(conditions.variant)
        self._motors, self._locked = variant.motors, variant.locked_joints
        self._offsets = encoder_offsets
        self._ctrl, self._qvel = data.ctrl, data.qvel
        self._gains = model.actuator_biasprm
        self._range = model.actuator_forcerange.reshape(-1)
        self.limits_follow_speed = conditions.torque_envelope
        # These run over both bounds of each joint, as `actuator_forcerange` does.
        motors = self._motors
        fade = motors.driving_torque / (motors.no_load_speed - motors.corner_speed)
        self._dofs = np.repeat(np.arange(6, model.nv), 2)
        self._sides = np.tile([-1.0, 1.0], g1.NUM_JOINTS)
        self._fade = np.repeat(fade, 2) * self._sides
        self._stall = np.repeat(fade * motors.no_load_speed, 2)
        self._driving = np.repeat(motors.driving_torque, 2)
        self._braking = np.repeat(motors.braking_torque, 2)
        self._zero = np.zeros_like(self._sides)
        self._command = LIMP
        self.set_strength(conditions.strength)

    def set_strength(self, strength: Array) -> None:
        """Scale each motor's torque from now on: 0 is a dead motor."""
        self.strength = np.array(strength, float)
        self._scale = np.repeat(self.strength, 2) * self._sides
        self._range[:] = np.repeat(self._motors.torque_limit, 2) * self._scale
        self.apply(self._command)

    @property
    def powered(self) -> list[int]:
        """The joints that are neither locked nor dead."""
        return [int(i) for i in np.flatnonzero(self.strength) if i not in self._locked]

    def apply(self, command: MotorCommand) -> None:
        """Hold `command` from now on. A drive servoes on its own encoder, offset and all."""
        self._command = command
        stiffness = self.strength * command.stiffness
        self._gains[:, 1] = -stiffness
        self._gains[:, 2] = -self.strength * command.damping
        self._ctrl[:] = (
            stiffness * (command.joint_target - self._offsets) + self.strength * command.torque
        )

    def follow_speed(self) -> None:
        """Set the limits to `bounds` at the present speed, in a third of the time that it takes."""
        lost = self._qvel.take(self._dofs) * self._fade
        bound = np.minimum(np.maximum(self._stall - lost, self._zero), self._driving)
        np.putmask(bound, lost < self._zero, self._braking)
        np.multiply(bound, self._scale, self._range)

    def bounds(self, speed: Array) -> tuple[Array, Array]:
        """Lowest and highest torque (N m) at `speed` (rad/s), which may have leading axes."""
        limit = self._motors.torque_limit
        low, high = (
            torque_bounds(self._motors, speed) if self.limits_follow_speed else (-limit, limit)
        )
        return self.strength * low, self.strength * high
