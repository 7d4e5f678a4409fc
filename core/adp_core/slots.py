"""The vendor's 29 motor slots, which the wire, policy files and logs have for every build.

A slot that a build has no joint in reads zero and gets no command.
"""

_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_WAIST = ("waist_yaw", "waist_roll", "waist_pitch")
_SHOULDER = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw")
_ARM = (*_SHOULDER, "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
_LIMBS = (("left_", _LEG), ("right_", _LEG), ("", _WAIST), ("left_", _ARM), ("right_", _ARM))

SLOT_NAMES = tuple(f"{side}{kind}_joint" for side, limb in _LIMBS for kind in limb)
NUM_SLOTS = len(SLOT_NAMES)


def kind_of(joint: str) -> str:
    """A joint's name without its side, such as `hip_pitch`."""
    return joint.removeprefix("left_").removeprefix("right_").removesuffix("_joint")
