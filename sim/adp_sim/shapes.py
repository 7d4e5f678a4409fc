"""Collision shapes: capsules that stand in for the G1's meshes, and which of them can meet.

Feet touch the floor through the URDF's own four spheres each, not through their capsules.
"""

from dataclasses import dataclass
from itertools import product

from adp_core import g1

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Capsule:
    """End points and radius in metres, in the frame of `link`."""

    link: str
    start: Point
    end: Point
    radius: float


_SIDES = ("left", "right")
_LIMB = {
    "hip": Capsule("hip_roll_link", (0.02, 0, 0), (0.025, 0, -0.1), 0.048),
    "thigh": Capsule("hip_yaw_link", (0, 0, -0.03), (-0.07, 0, -0.17), 0.052),
    "shin": Capsule("knee_link", (0.01, 0, -0.02), (0.005, 0, -0.25), 0.042),
    "foot": Capsule("ankle_roll_link", (-0.03, 0, -0.005), (0.11, 0, -0.005), 0.035),
    "upper_arm": Capsule("shoulder_yaw_link", (0, 0, 0.03), (0.005, 0, -0.07), 0.032),
    "forearm": Capsule("elbow_link", (0, 0, -0.01), (0.16, 0, -0.01), 0.032),
    "hand": Capsule("wrist_yaw_link", (0.03, 0, 0), (0.13, 0, 0), 0.032),
}

CAPSULES = {
    "pelvis": Capsule(g1.BASE_LINK, (0, -0.04, -0.08), (0, 0.04, -0.08), 0.07),
    "torso": Capsule(g1.TORSO_LINK, (0.005, 0, 0.09), (0.005, 0, 0.22), 0.1),
    "head": Capsule(g1.TORSO_LINK, (0.01, 0, 0.38), (0.01, 0, 0.42), 0.065),
} | {
    f"{side}_{name}": Capsule(f"{side}_{shape.link}", shape.start, shape.end, shape.radius)
    for side in _SIDES
    for name, shape in _LIMB.items()
}

_LEG = ("thigh", "shin", "foot")
_LOWER_ARM = ("forearm", "hand")
PAIRS = (
    *((f"left_{a}", f"right_{b}") for a, b in product(_LEG, _LEG)),
    *((f"{s}_{arm}", "torso") for s, arm in product(_SIDES, ("upper_arm", *_LOWER_ARM))),
    *(
        (f"{s}_{arm}", f"{s}_{leg}")
        for s, arm, leg in product(_SIDES, _LOWER_ARM, ("hip", "thigh"))
    ),
    *((f"{s}_hand", "pelvis") for s in _SIDES),
    ("left_hand", "right_hand"),
)
"""Capsules that collide with each other, without friction."""
