"""Works the gantry when no scenario does, as a person would who watches the robot."""

import numpy as np

from adp_core.modes import STAND_STIFFNESS
from adp_core.state import MotorCommand
from adp_sim.robot import SimRobot

_STEADY_TIME = 0.2


class Attendant:
    """Lowers a robot that stands, gives rope to one that walks, and hoists one that is soft."""

    def __init__(self, robot: SimRobot) -> None:
        self._robot = robot
        self._target, self._steady_since = np.zeros(0), 0.0

    def watch(self, command: MotorCommand | None) -> None:
        gantry, now = self._robot.gantry, self._robot.time
        if command is None or not command.stiffness.any():
            if gantry.state != "hoist":
                gantry.do("hoist")
            return
        if not np.array_equal(command.joint_target, self._target):
            self._target, self._steady_since = command.joint_target, now
        if np.array_equal(command.stiffness, STAND_STIFFNESS):
            if gantry.state != "lower" and now - self._steady_since > _STEADY_TIME:
                gantry.do("lower")
        elif gantry.state == "lower":
            gantry.do("slacken")
