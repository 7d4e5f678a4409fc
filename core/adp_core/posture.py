"""What the sensors say about how the robot stands. It has no sensor in its feet."""

import math
from collections import deque

import numpy as np

from adp_core.build import Build
from adp_core.constants import GRAVITY
from adp_core.state import RobotState

_PITCH_JOINTS = ("hip_pitch", "knee", "ankle_pitch")
_STRAIGHT_KNEE = 0.2
"""A knee bent less than this (rad) has too little lever to show a load."""
_REST_MOTION, _REST_TIME = 0.06, 0.5
"""At rest, no leg joint moves this far (rad) in this time (s)."""


def leg_load(build: Build, state: RobotState) -> float | None:
    """Share of the robot's weight that pushes up through its legs. None if both are straight.

    Each leg is a two-link chain in its own plane. The torques of hip and ankle give the moment that
    a sideways force causes at the knee; the rest of the knee's torque is the force along the leg.
    """
    angles, torques = state.joint_pos.tolist(), state.joint_torque.tolist()
    thigh, shank, forces = build.thigh_length, build.shank_length, []
    for hip, knee, ankle in zip(*map(build.joints_of, _PITCH_JOINTS), strict=True):
        if _STRAIGHT_KNEE < angles[knee] < math.pi - _STRAIGHT_KNEE / 2:
            along = thigh * shank * math.cos(angles[knee])
            squared_length = thigh**2 + shank**2 + 2 * along
            lever = thigh * shank * math.sin(angles[knee]) / math.sqrt(squared_length)
            share = (thigh**2 + along) / squared_length
            moment = (1 - share) * torques[hip] + share * torques[ankle] - torques[knee]
            forces.append(moment / lever + build.lower_leg_mass * GRAVITY)
    return sum(forces) / (build.mass * GRAVITY) if forces else None


class MeanLoad:
    """`leg_load` over the last `steps` states.

    On the floor the mean is about 1, however the robot runs or hops. In the air it is about 0,
    however the legs kick.
    """

    def __init__(self, steps: int) -> None:
        self._loads = deque([0.0] * steps, maxlen=steps)
        self._straight = deque([False] * steps, maxlen=steps)

    def add(self, build: Build, state: RobotState, walking: bool) -> None:
        """A load that cannot be told neither ends a walk nor lets one begin."""
        load = leg_load(build, state)
        if load is not None or not walking:
            self._loads.append(load or 0.0)
            self._straight.append(state.joint_pos[build.joints_of("knee")].min() <= _STRAIGHT_KNEE)

    def assume_standing(self) -> None:
        self._loads.extend([1.0] * len(self._loads))

    @property
    def mean(self) -> float:
        return sum(self._loads) / len(self._loads)

    @property
    def unseen(self) -> float:
        """What `mean` lacks if each knee that was straight carried the whole weight."""
        return sum(self._straight) / len(self._straight)

    @property
    def latest(self) -> float:
        """The mean over the last quarter of the window."""
        recent = list(self._loads)[-max(1, len(self._loads) // 4) :]
        return sum(recent) / len(recent)


class Rest:
    """Tells when the legs have stopped moving. It watches angles, as speeds are noisy."""

    def __init__(self, build: Build, state: RobotState, now: float) -> None:
        self._legs, self._pose, self._since = build.legs, state.joint_pos[build.legs], now

    def reached(self, state: RobotState, now: float) -> bool:
        pose = state.joint_pos[self._legs]
        if not np.abs(pose - self._pose).max() < _REST_MOTION:
            self._pose, self._since = pose, now
        return now - self._since >= _REST_TIME
