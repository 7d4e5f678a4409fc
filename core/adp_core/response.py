"""Tells whether the leg motors do as they are told: a dead motor or a cut cable reports nothing."""

import math
from collections import deque

import numpy as np

from adp_core import g1
from adp_core.g1 import LEG_JOINTS, Array
from adp_core.motors import DEFAULT_VARIANT, VARIANTS
from adp_core.state import MotorCommand, RobotState

TELLING_TORQUE, LEAST_RESPONSE = 12.0, 0.3
"""A leg motor that is asked for this much (N m) gives at least this share of it."""
PATIENCE = 0.15
"""Seconds."""
IN_TRANSIT = 4
"""The motors may be following any of this many latest commands."""

_MOTORS = VARIANTS[DEFAULT_VARIANT].motors


class MotorResponse:
    def __init__(self) -> None:
        self._sent: deque[MotorCommand] = deque(maxlen=IN_TRANSIT)
        self._weak_since = np.full(LEG_JOINTS.stop, math.inf)

    def forget(self) -> None:
        self._sent.clear()
        self._weak_since.fill(math.inf)

    def check(self, state: RobotState, sent: MotorCommand, now: float) -> str | None:
        """Call on each step with the command before it. Returns what is wrong, or None."""
        self._sent.appendleft(sent)
        # Past its corner speed, a healthy motor's torque fades to nothing.
        weak = np.abs(state.joint_vel[LEG_JOINTS]) < _MOTORS.corner_speed[LEG_JOINTS]
        for command in self._sent:
            asked = _asked(command, state)
            possible = np.minimum(np.abs(asked), _MOTORS.driving_torque[LEG_JOINTS])
            given = state.joint_torque[LEG_JOINTS] * np.sign(asked)
            weak &= (possible > TELLING_TORQUE) & (given < LEAST_RESPONSE * possible)
            if not weak.any():
                self._weak_since.fill(math.inf)
                return None
        self._weak_since = np.where(weak, np.minimum(self._weak_since, now), math.inf)
        worst = self._weak_since.argmin()
        if now - self._weak_since[worst] < PATIENCE:
            return None
        return (
            f"{g1.JOINT_NAMES[worst]} gives {state.joint_torque[worst]:.0f} N m "
            f"when asked for {_asked(sent, state)[worst]:.0f}"
        )


def _asked(command: MotorCommand, state: RobotState) -> Array:
    spring = command.stiffness * (command.joint_target - state.joint_pos)
    return (spring - command.damping * state.joint_vel)[LEG_JOINTS]
