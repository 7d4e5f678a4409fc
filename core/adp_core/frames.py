"""Attitudes and changes of frame. A quaternion is w x y z, and angles are in rad.

The world's z axis points up. The heading frame is the world's, turned about z by the body's yaw.
Functions of one quaternion work on plain floats: they run in every physics and control step, where
NumPy's and SciPy's overhead on three numbers would be most of the cost.
"""

import math
from collections.abc import Sequence

import numpy as np

from adp_core.constants import Array

Vector = tuple[float, float, float]


def up_vector(quaternion: Array) -> Vector:
    """The world's z axis in the body's frame: projected gravity with its sign turned."""
    w, x, y, z = quaternion.tolist()
    return 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z


def tilt(quaternion: Array) -> float:
    """The angle between the body's z axis and the world's."""
    x, y, z = up_vector(quaternion)
    return math.atan2(math.hypot(x, y), z)


def heading(quaternion: Array) -> float:
    """The yaw of the body's x axis, anticlockwise from the world's."""
    w, x, y, z = quaternion.tolist()
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def roll_pitch_yaw(quaternion: Array) -> Vector:
    x, y, z = up_vector(quaternion)
    return math.atan2(y, z), math.atan2(-x, math.hypot(y, z)), heading(quaternion)


def headings_and_tilts(rotations: Array) -> tuple[Array, Array]:
    """`heading` and `tilt` of many rotation matrices (..., 3, 3) from body to world."""
    tilts = np.arccos(np.clip(rotations[..., 2, 2], -1, 1))
    return np.arctan2(rotations[..., 1, 0], rotations[..., 0, 0]), tilts


def in_body_frame(vector: Sequence[float], quaternion: Array) -> Vector:
    """A world-frame `vector` in the frame of the body."""
    w, *axis = quaternion.tolist()
    once = cross(axis, vector)
    twice = cross(axis, once)
    x, y, z = (vector[i] + 2 * (twice[i] - w * once[i]) for i in range(3))
    return x, y, z


def in_heading_frame(vectors: Array, headings: Array | float) -> Array:
    """The forward and left parts (..., 2) of world-frame `vectors` (..., 2 or 3)."""
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], np.cos(headings), np.sin(headings)
    return np.stack([cos * x + sin * y, cos * y - sin * x], axis=-1)


def cross(a: Sequence[float], b: Sequence[float]) -> Vector:
    # On three numbers this is twenty times as fast as NumPy's.
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
