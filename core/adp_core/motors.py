"""A geared motor, and the torque that it can give at a speed."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from adp_core.constants import Array

T = TypeVar("T", float, Array)


@dataclass(frozen=True)
class Motor(Generic[T]):
    """One motor seen from its joint or, with arrays as fields, those of all joints.

    Driving torque is flat up to `corner_speed` and falls linearly to zero at `no_load_speed`.
    """

    armature: T
    """Reflected rotor inertia, kg m^2."""
    torque_limit: T
    """The URDF's limit, N m."""
    driving_torque: T
    braking_torque: T
    corner_speed: T
    """rad/s."""
    no_load_speed: T
    dry_friction: T
    """N m."""

    @property
    def viscous_friction(self) -> T:
        """N m s/rad."""
        return 0.1 * self.dry_friction


class TorqueEnvelope:
    """The torque-speed curves of `motors`. The simulator evaluates them in every physics step."""

    def __init__(self, motors: Motor[Array]) -> None:
        slope = motors.driving_torque / (motors.no_load_speed - motors.corner_speed)
        self._sides = np.array([[-1.0], [1.0]])
        self._slope, self._stall = slope * self._sides, slope * motors.no_load_speed
        self._driving, self._braking = motors.driving_torque, motors.braking_torque

    def bounds(self, speed: Array) -> Array:
        """N m at `speed` (rad/s; ..., joints): the lowest, then the highest (..., 2, joints)."""
        lost = speed[..., None, :] * self._slope
        driving = np.minimum(np.maximum(self._stall - lost, 0.0), self._driving)
        return np.where(lost < 0, self._braking, driving) * self._sides
