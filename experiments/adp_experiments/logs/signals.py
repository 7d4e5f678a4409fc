"""The robot's readings on an even grid of times, with their derivatives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from adp_core.build import Build
from adp_core.constants import Array
from adp_recording.states import States

PERIOD = 0.01
"""Seconds between two rows."""
LONGEST_GAP = 0.035
"""Seconds without a state that are bridged."""

_SPEED_FROM_ANGLES = 0.03
"""Seconds. Over longer times the angles tell a joint's speed with less noise than its speeds."""


@dataclass(frozen=True)
class Sensed:
    """One row each `PERIOD`. Vectors are in the pelvis frame, and joints are the build's own."""

    time: Array
    known: NDArray[np.bool_]
    """False in a gap of the log."""
    quaternion: Array
    rotation: Array
    """From the pelvis frame to the world's."""
    gyro: Array
    gyro_rate: Array
    accelerometer: Array
    joint_pos: Array
    joint_vel: Array
    joint_acc: Array
    joint_torque: Array

    def rows(self, rows: slice) -> "Sensed":
        return Sensed(*(values[rows] for values in vars(self).values()))


def smooth(values: Array, seconds: float) -> Array:
    """The mean over a window that is centred on each row.

    The ends are mirrored. Repeating the first row would let its noise fill half a window.
    """
    return uniform_filter1d(values, round(seconds / PERIOD) | 1, axis=0, mode="reflect")


def resample(states: States, build: Build) -> Sensed:
    time = states.time[0] + PERIOD * np.arange((states.time[-1] - states.time[0]) // PERIOD + 1)
    after = np.clip(np.searchsorted(states.time, time), 1, len(states.time) - 1)
    spacing = states.time[after] - states.time[after - 1]
    share = ((time - states.time[after - 1]) / spacing)[:, None]

    def resampled(values: np.ndarray) -> Array:
        return (1 - share) * values[after - 1] + share * values[after]

    def derivative(values: Array) -> Array:
        return np.gradient(values, PERIOD, axis=0)

    def filtered(values: Array) -> Array:
        """Smoothed as much as by `derivative`, so that torques and accelerations match."""
        return (3 * smooth(values, 3 * PERIOD) + values) / 4

    earlier, later = states.quaternion[after - 1], states.quaternion[after]
    later = np.where((earlier * later).sum(axis=1, keepdims=True) < 0, -later, later)
    attitude = Rotation.from_quat(np.roll((1 - share) * earlier + share * later, -1, axis=1))
    gyro, slots = resampled(states.gyro), build.slots
    angles, speeds = resampled(states.joint_pos[:, slots]), resampled(states.joint_vel[:, slots])
    noise = filtered(speeds) - derivative(angles)
    speeds -= smooth(smooth(noise, _SPEED_FROM_ANGLES), _SPEED_FROM_ANGLES)
    return Sensed(
        time=time,
        known=spacing <= LONGEST_GAP,
        quaternion=np.roll(attitude.as_quat(), 1, axis=1),
        rotation=attitude.as_matrix(),
        gyro=gyro,
        gyro_rate=derivative(gyro),
        accelerometer=filtered(resampled(states.accelerometer)),
        joint_pos=angles,
        joint_vel=speeds,
        joint_acc=derivative(speeds),
        joint_torque=filtered(resampled(states.joint_torque[:, slots])),
    )
