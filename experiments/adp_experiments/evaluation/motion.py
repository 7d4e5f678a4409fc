"""The true motion of a simulated robot, and the measures that follow from it."""

from collections.abc import Sequence

import numpy as np

from adp_core.constants import CONTROL_PERIOD, Array
from adp_sim.robot import SimRobot

RECOVERY_WINDOW = 0.5
"""Seconds over which velocity is averaged to tell whether the robot has recovered."""
RECOVERY_TOLERANCE = 0.3
"""m/s."""


class Track:
    """Collects the ground truth, once in each control period."""

    def __init__(self) -> None:
        self._rows: list[tuple[float, ...]] = []

    def add(self, time: float, robot: SimRobot) -> None:
        self._rows.append((time, robot.heading, *robot.com[:2].tolist()))

    def between(self, start: float = -np.inf, end: float = np.inf) -> "Trajectory":
        rows = np.array(self._rows).reshape(-1, 4)
        rows = rows[(rows[:, 0] >= start) & (rows[:, 0] <= end)]
        return Trajectory(rows[:, 0], rows[:, 1], rows[:, 2:])


class Trajectory:
    """A stretch of a track. Velocities are means over each interval between two samples."""

    def __init__(self, time: Array, heading: Array, com: Array) -> None:
        self.time, self.com = time, com
        heading, seconds = np.unwrap(heading), np.diff(time)
        middle = (heading[1:] + heading[:-1]) / 2
        x, y = np.diff(com, axis=0).T / seconds
        cos, sin = np.cos(middle), np.sin(middle)
        self.velocity: Array = np.column_stack(
            [cos * x + sin * y, cos * y - sin * x, np.diff(heading) / seconds]
        )
        """Of the centre of mass in the heading frame, as a command is: m/s, m/s and rad/s."""

    def errors(self, command: Sequence[float]) -> Array:
        """Distance (m/s) of the planar velocity from `command`, in each interval."""
        return np.linalg.norm(self.velocity[:, :2] - command[:2], axis=1)

    def error_of_mean(self, command: Sequence[float]) -> tuple[float, float]:
        """How far the mean planar velocity (m/s) and yaw rate (rad/s) are from `command`."""
        forward, left, yaw = self.velocity.mean(axis=0) - command
        return float(np.hypot(forward, left)), float(abs(yaw))

    def recovery_time(self, command: Sequence[float]) -> float:
        """Seconds from the start to the end of the last window whose mean velocity is off."""
        width = round(RECOVERY_WINDOW / CONTROL_PERIOD)
        means = window_means(self.velocity[:, :2], width)
        off = np.flatnonzero(np.linalg.norm(means - command[:2], axis=1) > RECOVERY_TOLERANCE)
        return float(self.time[off[-1] + width] - self.time[0]) if len(off) else 0.0

    def reach(self, seconds: float) -> float:
        """Furthest (m) that the centre of mass gets from its start within `seconds`."""
        path = self.com[self.time - self.time[0] <= seconds] - self.com[0]
        return float(np.linalg.norm(path, axis=1).max())


def window_means(values: Array, width: int) -> Array:
    """The mean of every run of `width` rows."""
    sums = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])
    return (sums[width:] - sums[:-width]) / width
