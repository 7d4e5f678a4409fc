"""The motors' drives: the PD law and the torque limits, on MuJoCo's actuators."""

from typing import Any

import mujoco
import numpy as np

from adp_core.constants import Array
from adp_core.motors import TorqueEnvelope
from adp_core.slots import NUM_SLOTS
from adp_core.state import MotorCommand
from adp_sim.conditions import Conditions

LIMP = MotorCommand(*np.zeros((4, NUM_SLOTS)))


class Drives:
    """Commands have the motor slots. All other arrays have the build's joints."""

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        conditions: Conditions,
        encoder_offsets: Array,
    ) -> None:
        self._motors, self._slots = conditions.build.motors, conditions.build.slots
        self._offsets = encoder_offsets
        self.__setstate__({"_model": model, "_data": data})
        self.limits_follow_speed = conditions.torque_envelope
        self._damping = conditions.damping
        friction = conditions.for_each_joint(conditions.joint_friction)
        model.dof_frictionloss[6:] *= friction
        model.dof_damping[6:] *= friction
        self._command = LIMP
        self.set_strength(conditions.strength)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Views of MuJoCo's arrays are made anew for a deep copy."""
        vars(self).update(state)
        model, data = state["_model"], state["_data"]
        self._ctrl, self._speed = data.ctrl, data.qvel[6:]
        self._gains, self._range = model.actuator_biasprm, model.actuator_forcerange.T

    def set_strength(self, strength: Array) -> None:
        """Scale each motor's torque from now on: 0 is a dead motor."""
        self.strength = np.array(strength, float)
        self._envelope = TorqueEnvelope(self._motors, self.strength)
        self._range[:] = self._flat_limits = np.outer([-1, 1], self._motors.torque_limit * strength)
        self.apply(self._command)

    def apply(self, command: MotorCommand) -> None:
        """Hold `command` from now on. A drive servoes on its own encoder, offset and all."""
        self._command, slots = command, self._slots
        stiffness = self.strength * command.stiffness[slots]
        self._gains[:, 1] = -stiffness
        self._gains[:, 2] = -self.strength * self._damping * command.damping[slots]
        spring = stiffness * (command.joint_target[slots] - self._offsets)
        self._ctrl[:] = spring + self.strength * command.torque[slots]

    def follow_speed(self) -> None:
        """Set MuJoCo's limits to the `bounds` at the present speed."""
        self._range[...] = self._envelope.bounds(self._speed)

    def bounds(self, speed: Array) -> Array:
        """As `TorqueEnvelope.bounds`, for these motors under these conditions."""
        return self._envelope.bounds(speed) if self.limits_follow_speed else self._flat_limits
