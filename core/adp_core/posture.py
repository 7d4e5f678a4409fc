"""What the sensors say about how the robot stands. It has no sensor in its feet."""

import math
from collections import deque

import numpy as np

from adp_core import g1
from adp_core.g1 import Array
from adp_core.state import RobotState

KNEES = g1.joints_of("knee")
_LEGS = tuple(zip(g1.joints_of("hip_pitch"), KNEES, g1.joints_of("ankle_pitch"), strict=True))
_THIGH, _SHANK = 0.3366, 0.3
"""Metres between the pitch axes of hip, knee and ankle."""
_LEG_MASS = 4.0
"""Kilograms of each leg that rest on the floor without bending the knee."""
_STRAIGHT_KNEE = 0.2
"""A knee bent less than this (rad) has too little lever to show a load."""
_REST_MOTION, _REST_TIME = 0.06, 0.5
"""At rest, no leg joint moves this far (rad) in this time (s)."""


def up_vector(quaternion: Array) -> tuple[float, float, float]:
    """The world's z axis in the pelvis frame."""
    w, x, y, z = quaternion.tolist()
    return 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z


def tilt(quaternion: Array) -> float:
    """Angle (rad) between the pelvis's z axis and the world's."""
    x, y, z = up_vector(quaternion)
    return math.atan2(math.hypot(x, y), z)


def leg_load(state: RobotState) -> float | None:
    """Share of the robot's weight that pushes up through its legs. None if both are straight.

    Each leg is a two-link chain in its own plane. The torques of hip and ankle give the moment that
    a sideways force causes at the knee; the rest of the knee's torque is the force along the leg.
    """
    angles, torques = state.joint_pos.tolist(), state.joint_torque.tolist()
    forces = []
    for hip, knee, ankle in _LEGS:
        if _STRAIGHT_KNEE < angles[knee] < math.pi - _STRAIGHT_KNEE / 2:
            along = _THIGH * _SHANK * math.cos(angles[knee])
            squared_length = _THIGH**2 + _SHANK**2 + 2 * along
            lever = _THIGH * _SHANK * math.sin(angles[knee]) / math.sqrt(squared_length)
            share = (_THIGH**2 + along) / squared_length
            moment = (1 - share) * torques[hip] + share * torques[ankle] - torques[knee]
            forces.append(moment / lever + _LEG_MASS * g1.GRAVITY)
    return sum(forces) / (g1.NOMINAL_MASS * g1.GRAVITY) if forces else None


class MeanLoad:
    """`leg_load` over the last `steps` states.

    On the floor the mean is about 1, however the robot runs or hops. In the air it is about 0,
    however the legs kick.
    """

    def __init__(self, steps: int) -> None:
        self._loads = deque([0.0] * steps, maxlen=steps)
        self._straight = deque([False] * steps, maxlen=steps)

    def add(self, state: RobotState, walking: bool) -> None:
        """A load that cannot be told neither ends a walk nor lets one begin."""
        load = leg_load(state)
        if load is not None or not walking:
            self._loads.append(load or 0.0)
            self._straight.append(any(state.joint_pos[knee] <= _STRAIGHT_KNEE for knee in KNEES))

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

    def __init__(self, state: RobotState, now: float) -> None:
        self._pose, self._since = state.joint_pos[g1.LEG_JOINTS], now

    def reached(self, state: RobotState, now: float) -> bool:
        pose = state.joint_pos[g1.LEG_JOINTS]
        if not np.abs(pose - self._pose).max() < _REST_MOTION:
            self._pose, self._since = pose, now
        return now - self._since >= _REST_TIME
