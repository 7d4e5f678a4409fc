"""The G1's motors, the variants that combine them, and the gains that follow from them."""

import math
from dataclasses import astuple, dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from adp_core import g1
from adp_core.errors import AdpError
from adp_core.g1 import Array

T = TypeVar("T", float, Array)


@dataclass(frozen=True)
class Motor(Generic[T]):
    """One motor seen from its joint or, with arrays as fields, all of them in motor order.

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


_7520_22 = Motor(0.025101925, 139.0, 111.0, 131.0, 14.5, 22.7, 2.4)
_7520_14 = Motor(0.01017752, 88.0, 71.0, 83.3, 22.63, 35.52, 1.6)
_5020 = Motor(0.003609725, 25.0, 24.8, 25.0, 30.86, 40.13, 0.6)
_4010 = Motor(0.00425, 5.0, 4.8, 5.0, 15.3, 24.76, 0.6)
# Two 5020 in a linkage, taken as one motor for each axis.
_LINKAGE = replace(
    _5020, armature=2 * _5020.armature, torque_limit=35.0, driving_torque=35.0, braking_torque=35.0
)
# Only the torque and top speed of this wrist motor are published. The rest is the 4010's.
_5010 = replace(
    _4010, torque_limit=13.4, driving_torque=13.4, braking_torque=13.4, no_load_speed=27.0
)
# A locked joint is modelled as a heavy, stiff, unpowered one with almost no range.
_LOCKED = replace(
    _LINKAGE, armature=0.5, driving_torque=1e-3, braking_torque=1e-3, dry_friction=30.0
)
LOCKED_RANGE = 1e-3


@dataclass(frozen=True)
class Variant:
    """A build of the G1, which the robot reports as `mode_machine`."""

    mode_machine: int
    strong_hip_pitch: bool = False
    strong_wrists: bool = False
    locked_waist: bool = False

    @property
    def locked_joints(self) -> list[int]:
        return g1.joints_of("waist_roll", "waist_pitch") if self.locked_waist else []

    @property
    def extra_wrist_mass(self) -> float:
        """Kilograms more than the URDF has, in each wrist."""
        return 0.2 if self.strong_wrists else 0.0

    @property
    def motors(self) -> Motor[Array]:
        wrist = _5010 if self.strong_wrists else _4010
        waist = _LOCKED if self.locked_waist else _LINKAGE
        by_kind = {
            "hip_pitch": _7520_22 if self.strong_hip_pitch else _7520_14,
            "hip_roll": _7520_22,
            "hip_yaw": _7520_14,
            "knee": _7520_22,
            "ankle_pitch": _LINKAGE,
            "ankle_roll": _LINKAGE,
            "waist_yaw": _7520_14,
            "waist_roll": waist,
            "waist_pitch": waist,
            "wrist_pitch": wrist,
            "wrist_yaw": wrist,
        }
        table = np.array([astuple(by_kind.get(kind, _5020)) for kind in g1.JOINT_KINDS])
        return Motor(*table.T.copy())


VARIANTS = {
    variant.mode_machine: variant
    for variant in (
        Variant(5),
        Variant(6, locked_waist=True),
        Variant(11, strong_hip_pitch=True),
        Variant(12, strong_hip_pitch=True, locked_waist=True),
        Variant(13, strong_wrists=True),
        Variant(14, strong_wrists=True, locked_waist=True),
        Variant(15, strong_hip_pitch=True, strong_wrists=True),
        Variant(16, strong_hip_pitch=True, strong_wrists=True, locked_waist=True),
    )
}
DEFAULT_VARIANT = 5


def variant_of(mode_machine: int) -> Variant:
    if mode_machine not in VARIANTS:
        raise AdpError(
            f"G1 variant (mode_machine) {mode_machine} is not supported. "
            f"The supported ones have 29 joints: {', '.join(map(str, VARIANTS))}"
        )
    return VARIANTS[mode_machine]


def torque_bounds(motors: Motor[Array], speed: Array) -> tuple[Array, Array]:
    """Lowest and highest torque (N m) that the motors can give at `speed` (rad/s)."""
    share = (motors.no_load_speed - np.abs(speed)) / (motors.no_load_speed - motors.corner_speed)
    driving = motors.driving_torque * np.clip(share, 0.0, 1.0)
    forward = speed >= 0
    return (
        -np.where(forward, motors.braking_torque, driving),
        np.where(forward, driving, motors.braking_torque),
    )


# Each rotor is a 10 Hz oscillator with a damping ratio of 2. All variants get the gains of variant
# 5: owners report that the stiffer gains of the stronger hip motor overheat it.
_FREQUENCY = 2 * math.pi * 10
POLICY_STIFFNESS: Array = VARIANTS[DEFAULT_VARIANT].motors.armature * _FREQUENCY**2
POLICY_DAMPING: Array = VARIANTS[DEFAULT_VARIANT].motors.armature * 4 * _FREQUENCY
