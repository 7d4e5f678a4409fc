"""Works the gantry when no scenario does, as a person would who watches the robot."""

import numpy as np

from adp_core.state import MotorCommand
from adp_sim.gantry import GantryAction
from adp_sim.robot import SimRobot

_STEADY_TIME = 0.2


class Attendant:
    """Lowers a robot that stands, gives rope to one that walks, and hoists one that is soft."""

    def __init__(self, robot: SimRobot) -> None:
        self._robot = robot
        self._target, self._steady_since = np.zeros(0), 0.0
        self._last: GantryAction = "hoist"

    def watch(self, command: MotorCommand | None) -> None:
        """Acts only when the robot changes its ways, so someone else may work the gantry too."""
        if (action := self._wanted(command)) != self._last:
            self._last = action
            self._robot.gantry.do(action)

    def _wanted(self, command: MotorCommand | None) -> GantryAction:
        build = self._robot.build
        if command is None or not command.stiffness.any():
            return "hoist"
        if not np.array_equal(command.joint_target, self._target):
            self._target, self._steady_since = command.joint_target, self._robot.time
        if np.array_equal(command.stiffness[build.slots], build.stand_stiffness):
            return "lower" if self._robot.time - self._steady_since > _STEADY_TIME else self._last
        return "slacken" if self._last == "lower" else self._last
