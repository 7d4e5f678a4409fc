"""The 29-joint Unitree G1: joint order, ranges and standing pose.

Arrays are in motor order, which is also the order of the joints in the vendor's URDF. Angles are in
rad. Frames have x forward, y left and z up.
"""

from importlib import metadata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

CONTROL_PERIOD = 0.02
"""Seconds between two steps of a policy."""
GRAVITY = 9.81
NOMINAL_MASS = 33.34
"""Kilograms, of the URDF. Impulses are quoted for this mass."""

# Kind of joint: (lower limit, upper limit, standing pose), on the left side.
_LEG = {
    "hip_pitch": (-2.5307, 2.8798, -0.312),
    "hip_roll": (-0.5236, 2.9671, 0.0),
    "hip_yaw": (-2.7576, 2.7576, 0.0),
    "knee": (-0.087267, 2.8798, 0.669),
    "ankle_pitch": (-0.87267, 0.5236, -0.363),
    "ankle_roll": (-0.2618, 0.2618, 0.0),
}
_WAIST = {
    "waist_yaw": (-2.618, 2.618, 0.0),
    "waist_roll": (-0.52, 0.52, 0.0),
    "waist_pitch": (-0.52, 0.52, 0.0),
}
_ARM = {
    "shoulder_pitch": (-3.0892, 2.6704, 0.2),
    "shoulder_roll": (-1.5882, 2.2515, 0.2),
    "shoulder_yaw": (-2.618, 2.618, 0.0),
    "elbow": (-1.0472, 2.0944, 0.6),
    "wrist_roll": (-1.972222054, 1.972222054, 0.0),
    "wrist_pitch": (-1.614429558, 1.614429558, 0.0),
    "wrist_yaw": (-1.614429558, 1.614429558, 0.0),
}
_LIMBS = (("left_", _LEG), ("right_", _LEG), ("", _WAIST), ("left_", _ARM), ("right_", _ARM))

JOINT_NAMES = tuple(f"{side}{kind}_joint" for side, limb in _LIMBS for kind in limb)
JOINT_KINDS = tuple(kind for _, limb in _LIMBS for kind in limb)
"""Names without the side, such as `hip_pitch`."""
NUM_JOINTS = len(JOINT_NAMES)
LEG_JOINTS = slice(0, 2 * len(_LEG))

_OTHER_SIDE = {"left_": "right_", "right_": "left_", "": ""}
MIRROR_INDEX = np.array(
    [JOINT_NAMES.index(f"{_OTHER_SIDE[s]}{kind}_joint") for s, limb in _LIMBS for kind in limb]
)
MIRROR_SIGN = np.array([-1.0 if kind.endswith(("roll", "yaw")) else 1.0 for kind in JOINT_KINDS])
"""`MIRROR_SIGN * q[MIRROR_INDEX]` is `q` reflected in the robot's plane of symmetry."""

_table = np.array([row for _, limb in _LIMBS for row in limb.values()])
_table[[name.startswith("right_") for name in JOINT_NAMES] & (MIRROR_SIGN < 0)] *= -1
JOINT_LOWER: Array = _table[:, :2].min(axis=1)
JOINT_UPPER: Array = _table[:, :2].max(axis=1)
DEFAULT_POSE: Array = _table[:, 2] + 0.0

TARGET_MARGIN = 0.6
"""How far a target may lie past its range: soft gains need that to make torque near a stop."""
TARGET_LOWER: Array = JOINT_LOWER - TARGET_MARGIN
TARGET_UPPER: Array = JOINT_UPPER + TARGET_MARGIN

BASE_LINK = "pelvis"
TORSO_LINK = "torso_link"
FOOT_LINKS = ("left_ankle_roll_link", "right_ankle_roll_link")
HAND_LINKS = ("left_wrist_yaw_link", "right_wrist_yaw_link")


def joints_of(*kinds: str) -> list[int]:
    """Indices of the joints whose kind starts with one of `kinds`, on both sides."""
    return [index for index, kind in enumerate(JOINT_KINDS) if kind.startswith(kinds)]


def urdf_path() -> Path:
    """The vendor's URDF of variant 5, which the `example-robot-data` distribution ships."""
    path = "cmeel.prefix/share/example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf"
    return Path(str(metadata.distribution("example-robot-data").locate_file(path)))
