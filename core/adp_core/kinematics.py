"""Where a build's links are, from its URDF. It is plain NumPy, for the robot's side."""

import functools
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from adp_core.build import Build
from adp_core.constants import Array
from adp_core.urdf import sole_points, urdf_tree

_NO_TURN = np.array([1.0, 0.0, 0.0, 0.0])


@dataclass(frozen=True)
class Joints:
    """Some joints of the URDF, one in each row. Quaternions are w x y z."""

    parents: list[str]
    children: list[str]
    """The links' names."""
    origins: Array
    """m, of each child in its parent's frame."""
    at_zero: Array
    """The attitude of each child in its parent's frame, at an angle of 0."""
    at_half_turn: Array
    """The same at an angle of pi."""

    def quaternions(self, angles: Array) -> Array:
        """The attitude of each child in its parent's frame, at `angles` (rad)."""
        half = angles[:, None] / 2
        return np.cos(half) * self.at_zero + np.sin(half) * self.at_half_turn


class Kinematics:
    def __init__(self, build: Build) -> None:
        joints = {joint.attrib["name"]: joint for joint in urdf_tree(build).findall("joint")}
        moving = [joints.pop(name) for name in build.joint_names]
        self.moving, self.fixed = _read(moving), _read(list(joints.values()))
        self._legs = _read(moving[build.legs])
        left = sole_points(build)
        self._soles = np.array([left, left * [1, -1, 1]])

    def soles(self, quaternion: Array, leg_angles: Array) -> Array:
        """(foot, corner, 3): m from the pelvis to the corners of the soles, along the world's axes.

        `quaternion` is the pelvis's attitude, and `leg_angles` are those of `Build.legs`.
        """
        turns = rotation_matrices(self._legs.quaternions(leg_angles)).reshape(2, -1, 3, 3)
        origins, points = self._legs.origins.reshape(2, -1, 1, 3), self._soles
        for joint in reversed(range(turns.shape[1])):
            points = points @ turns[:, joint].transpose(0, 2, 1) + origins[:, joint]
        return points @ rotation_matrices(quaternion).T


@functools.cache
def kinematics_of(build: Build) -> Kinematics:
    return Kinematics(build)


def _product(a: Array, b: Array) -> Array:
    vector = a[0] * b[1:] + b[0] * a[1:] + np.cross(a[1:], b[1:])
    return np.array([a[0] * b[0] - a[1:] @ b[1:], *vector])


_ROTATION_TERMS = np.array(
    [
        np.transpose(
            [_product(_product(a, axis), b * [1, -1, -1, -1])[1:] for axis in np.eye(4)[1:]]
        )
        for a in np.eye(4)
        for b in np.eye(4)
    ]
).reshape(16, 9)
"""A rotation matrix is linear in the 16 products of two of its quaternion's numbers."""


def rotation_matrices(quaternions: Array) -> Array:
    """(..., 3, 3) from unit quaternions (..., 4)."""
    products = quaternions[..., :, None] * quaternions[..., None, :]
    return (products.reshape(-1, 16) @ _ROTATION_TERMS).reshape(*quaternions.shape[:-1], 3, 3)


def _read(joints: list[Element]) -> Joints:
    def text(joint: Element, part: str, key: str) -> str:
        found = joint.find(part)
        return "0 0 0" if found is None else found.get(key, "0 0 0")

    def numbers(part: str, key: str) -> Array:
        return np.array([text(joint, part, key).split() for joint in joints], float)

    def attitude(roll_pitch_yaw: Array) -> Array:
        turn = _NO_TURN
        for angle, axis in zip(roll_pitch_yaw, np.eye(4)[1:], strict=True):
            turn = _product(np.cos(angle / 2) * _NO_TURN + np.sin(angle / 2) * axis, turn)
        return turn

    at_zero = [attitude(angles) for angles in numbers("origin", "rpy")]
    axes = np.pad(numbers("axis", "xyz"), ((0, 0), (1, 0)))
    return Joints(
        parents=[text(joint, "parent", "link") for joint in joints],
        children=[text(joint, "child", "link") for joint in joints],
        origins=numbers("origin", "xyz"),
        at_zero=np.array(at_zero),
        at_half_turn=np.array([_product(*pair) for pair in zip(at_zero, axes, strict=True)]),
    )
