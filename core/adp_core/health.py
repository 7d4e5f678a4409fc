"""Checks that need only one state. Each returns what is wrong, or None."""

import functools
import math
from collections.abc import Collection

import numpy as np

from adp_core import g1
from adp_core.g1 import Array
from adp_core.motors import DEFAULT_VARIANT, VARIANTS
from adp_core.state import RobotState

ARMS = slice(g1.joints_of("shoulder_pitch")[0], g1.NUM_JOINTS)
LEGS_AND_WAIST = slice(0, ARMS.start)

_READINGS = ("quaternion", "gyro", "accelerometer", "joint_pos", "joint_vel", "joint_torque")
_ABSURD = 1e4
"""No sensor reads this much, in any of their units."""
_MIDDLE = (g1.JOINT_UPPER + g1.JOINT_LOWER) / 2
_HALF_RANGE = (g1.JOINT_UPPER - g1.JOINT_LOWER) / 2


def bad_numbers(state: RobotState) -> str | None:
    if not np.abs(np.concatenate([getattr(state, name) for name in _READINGS])).max() < _ABSURD:
        for name in _READINGS:
            for index, value in enumerate(getattr(state, name)):
                if not abs(value) < _ABSURD:
                    where = g1.JOINT_NAMES[index] if name.startswith("joint") else "the IMU"
                    return f"{name} of {where} reads {value:g}"
    length = math.hypot(*state.quaternion.tolist())
    return None if abs(length - 1) < 0.1 else f"the IMU's quaternion has length {length:.2f}"


def variant(state: RobotState, trained_for: Collection[int]) -> str | None:
    if state.variant in trained_for:
        return None
    problem = (
        f"the robot is variant (mode_machine) {state.variant}, and the policy is for "
        f"{', '.join(map(str, trained_for))}"
    )
    if state.variant not in VARIANTS:
        return (
            f"{problem}. Only the 29-joint variants {', '.join(map(str, VARIANTS))} can be trained"
        )
    return f"{problem}. Train one for it: adp train 'robots.variants=[{state.variant}]'"


def joint_position(state: RobotState, margin: float) -> str | None:
    excess = np.abs(state.joint_pos - _MIDDLE) - _HALF_RANGE
    worst = excess.argmax()
    if excess[worst] > margin:
        return f"{g1.JOINT_NAMES[worst]} is {excess[worst]:.2f} rad past its range"
    return None


@functools.cache
def _no_load_speed(mode_machine: int) -> Array:
    return VARIANTS.get(mode_machine, VARIANTS[DEFAULT_VARIANT]).motors.no_load_speed


def joint_speed(state: RobotState, factor: float) -> str | None:
    share = np.abs(state.joint_vel) / _no_load_speed(state.variant)
    worst = share.argmax()
    if share[worst] > factor:
        return f"{g1.JOINT_NAMES[worst]} turns at {abs(state.joint_vel[worst]):.0f} rad/s"
    return None


def motor_fault(state: RobotState, harmless: int, joints: slice = slice(None)) -> str | None:
    for name, bits in zip(g1.JOINT_NAMES[joints], state.motor_fault[joints].tolist(), strict=True):
        if bits & ~harmless:
            return f"{name} reports fault {bits:#010x}"
    return None


def heat(state: RobotState, casing: float, winding: float) -> str | None:
    for part, values, limit in (
        ("casing", state.casing_temperature, casing),
        ("winding", state.winding_temperature, winding),
    ):
        worst = values.argmax()
        if not values[worst] < limit:
            return f"the {part} of {g1.JOINT_NAMES[worst]} is at {values[worst]:.0f} C"
    return None


def battery(state: RobotState, least: float) -> str | None:
    if state.battery is None or state.battery > least:
        return None
    return f"the battery is at {state.battery:.0f} %"
