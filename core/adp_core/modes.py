"""The motor commands of stand and walk. Neither begins with a jump in torque."""

import math

import numpy as np

from adp_core import g1
from adp_core.g1 import Array
from adp_core.policy import Policy
from adp_core.state import MotorCommand, RobotState, Velocity

# Stiffness (N m/rad) and damping (N m s/rad). A policy's gains cannot hold the robot up alone.
_STAND_GAINS = {
    "hip": (250.0, 6.0),
    "knee": (300.0, 8.0),
    "ankle": (250.0, 5.0),
    "waist": (200.0, 5.0),
    "shoulder": (40.0, 2.0),
    "elbow": (40.0, 2.0),
    "wrist": (20.0, 1.0),
}
STAND_STIFFNESS, STAND_DAMPING = np.array(
    [_STAND_GAINS[kind.partition("_")[0]] for kind in g1.JOINT_KINDS]
).T.copy()
RAMP_SPEED = 1.0
"""No target moves faster than this (rad/s) in stand."""
BLEND_TIME = 0.3
"""Seconds over which the policy takes the torque over from stand."""


def bounded(target: Array) -> Array:
    return np.minimum(np.maximum(target, g1.TARGET_LOWER), g1.TARGET_UPPER)


def stand_target(state: RobotState, sent: MotorCommand | None) -> Array:
    """The target at which stand's springs give the torque that those of `sent` give now."""
    if sent is None:
        return state.joint_pos
    share = sent.stiffness / STAND_STIFFNESS
    return state.joint_pos + share * (sent.joint_target - state.joint_pos)


class Stand:
    """Moves stiff joints smoothly from `start` to `goal` in at least `least_time` seconds."""

    def __init__(self, start: Array, goal: Array, least_time: float) -> None:
        self._start, self._goal = bounded(start), bounded(goal)
        # The smooth step's top speed is 1.5 times its mean.
        needed = 1.5 * float(np.abs(self._goal - self._start).max()) / RAMP_SPEED
        self._duration, self._elapsed = max(least_time, needed), 0.0

    @property
    def finished(self) -> bool:
        return self._elapsed >= self._duration

    def step(self, period: float) -> MotorCommand:
        phase = 1.0 if self.finished else self._elapsed / self._duration
        self._elapsed += period
        target = self._start + phase * phase * (3 - 2 * phase) * (self._goal - self._start)
        return MotorCommand(bounded(target), STAND_STIFFNESS, STAND_DAMPING)


class Walk:
    """Runs the policy, fading its torque in over that of `previous`."""

    def __init__(self, policy: Policy, previous: MotorCommand | None) -> None:
        self._policy, self._previous = policy, previous
        self._memory = policy.initial_memory()
        self._elapsed = 0.0

    def step(self, state: RobotState, velocity: Velocity) -> MotorCommand:
        policy = self._policy
        target, self._memory = policy.step(
            state.quaternion,
            state.gyro,
            state.joint_pos,
            state.joint_vel,
            velocity,
            self._memory,
        )
        # Bounding must not turn an infinite target into a valid one.
        target = bounded(target) if math.isfinite(sum(target.tolist())) else target * math.nan
        share = self._elapsed / BLEND_TIME
        self._elapsed += policy.control_period
        if self._previous is None or share >= 1:
            return MotorCommand(target, policy.stiffness, policy.damping)
        # Two springs side by side are one spring, whose rest angle lies between theirs.
        old, new = (1 - share) * self._previous.stiffness, share * policy.stiffness
        return MotorCommand(
            bounded((old * self._previous.joint_target + new * target) / (old + new)),
            old + new,
            (1 - share) * self._previous.damping + share * policy.damping,
        )
