"""Works the gantry when no scenario does, as a person would who watches the robot."""

from typing import Literal

import numpy as np

from adp_core.build import Build
from adp_core.state import MotorCommand
from adp_sim.gantry import GantryAction
from adp_sim.robot import SimRobot

Behaviour = Literal["soft", "stiff", "balancing"]

_STEADY_TIME = 0.2
"""Seconds without a new target, after which a ramp has ended."""
_ANSWERS: dict[tuple[Behaviour, Behaviour], GantryAction] = {
    ("soft", "stiff"): "lower",
    ("stiff", "balancing"): "slacken",
    ("stiff", "soft"): "hoist",
    ("balancing", "soft"): "hoist",
}


def behaviour(build: Build, command: MotorCommand | None) -> Behaviour:
    """What an onlooker sees of a robot whose motors follow `command`."""
    if command is None or not command.stiffness.any():
        return "soft"
    stiff = np.array_equal(command.stiffness[build.slots], build.stand_stiffness)
    return "stiff" if stiff else "balancing"


class Attendant:
    """Lowers a robot that has stood up, gives rope to one that walks, and hoists a soft one."""

    def __init__(self, robot: SimRobot) -> None:
        self._robot = robot
        self._target, self._steady_since = np.zeros(0), 0.0
        self._seen: Behaviour = "soft"

    def watch(self, command: MotorCommand | None) -> None:
        """Acts only on a change of behaviour, so someone else may work the gantry too."""
        robot, seen = self._robot, behaviour(self._robot.build, command)
        if command is not None and not np.array_equal(command.joint_target, self._target):
            self._target, self._steady_since = command.joint_target, robot.time
        if seen == "stiff" and robot.time - self._steady_since <= _STEADY_TIME:
            return
        if action := _ANSWERS.get((self._seen, seen)):
            robot.gantry.do(action)
        self._seen = seen
