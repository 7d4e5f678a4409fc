"""The velocity of the IMU, from its acceleration and from the feet that stand on the floor."""

import numpy as np
from scipy.linalg import solveh_banded

from adp_core.constants import Array

_DRIFT = 0.1
"""m/s by which the integrated accelerometer strays in one second."""
_FOOT_ERROR = 0.15
"""m/s, of one reading from a foot that carries the whole robot."""
_SLIP_SPEEDS = (1.0, 0.5, 0.3, 0.2, 0.2)
"""m/s of disagreement at which a foot is taken to slide, in each round of reweighting."""


def fuse(
    change: Array, from_feet: Array, contact: Array, period: float, known: np.ndarray
) -> Array:
    """The velocities (row, 3) that best fit all readings, past and future. World frame, m/s.

    `change` is the accelerometer's change of velocity from each row to the next. `from_feet` (row,
    foot, 3) is the velocity if that foot is at rest, and `contact` (row, foot) goes from 0 to 1.
    Rows that are not `known` lie in a gap of the log.
    """
    imu_weight = np.where(known[1:] & known[:-1], 1 / (_DRIFT**2 * period), 1.0)
    weighted_change = imu_weight[:, None] * change
    bands = np.zeros((2, len(contact)))
    bands[0, 1:] = -imu_weight
    weight = base = contact * known[:, None] / _FOOT_ERROR**2
    for slip in _SLIP_SPEEDS:
        # The last term keeps a robot that hangs for minutes from drifting away.
        bands[1] = weight.sum(axis=1) + 0.05
        bands[1, 1:] += imu_weight
        bands[1, :-1] += imu_weight
        right = (weight[..., None] * from_feet).sum(axis=1)
        right[1:] += weighted_change
        right[:-1] -= weighted_change
        velocity = solveh_banded(bands, right)
        error = np.square(from_feet - velocity[:, None]).sum(axis=2)
        weight = base / (1 + error / slip**2) ** 2
    return velocity
