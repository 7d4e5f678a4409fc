"""AMP's features. They leave the arms free, as the references say nothing about arms."""

import torch
from torch import Tensor

from adp_core.slots import SLOT_NAMES
from adp_training.features import STANDING_HEIGHT, feature
from adp_training.frames import column
from adp_training.snapshot import Snapshot

_JOINTS = SLOT_NAMES.index("left_shoulder_pitch_joint")
"""The slots of the legs and the waist come before it."""


@feature(*[0.35] * _JOINTS)
def joint_angles(s: Snapshot) -> Tensor:
    return s.joint_pos[:_JOINTS] - column(s.build.to_slots(s.build.pose)[:_JOINTS])


@feature(*[6.0] * _JOINTS)
def joint_speeds(s: Snapshot) -> Tensor:
    return s.joint_vel[:_JOINTS]


@feature(0.1, 0.2, 0.2)
def pelvis_pose(s: Snapshot) -> Tensor:
    """Height and tilt."""
    return torch.cat([s.base_pos[2:] - STANDING_HEIGHT, s.up[:2]])


@feature(0.7, 0.4, 0.4, 2.0, 2.0, 2.0)
def pelvis_twist(s: Snapshot) -> Tensor:
    return torch.cat([s.in_heading(s.base_vel), s.base_ang_vel])


@feature(*(0.2, 0.12, 0.1) * 2)
def feet(s: Snapshot) -> Tensor:
    """From a point on the floor below a standing pelvis, in the heading frame."""
    places = s.in_heading(s.foot_pos - s.base_pos)
    places[:, 2] += STANDING_HEIGHT
    return places.flatten(0, 1)
