"""The paper's dynamics features, built by one function for references and rollouts alike."""

import torch
from torch import Tensor

from adp_training.frames import into_heading

CONTACT_SHARE = 0.05
"""A foot is in contact when it carries more than this share of the robot's weight."""

FEATURE_SCALES = {
    "com_velocity": (0.7, 0.4, 0.25),
    "momentum": (1.5, 1.5, 0.8),
    "momentum_rate": (20.0, 20.0),
    "foot_force": (0.2, 0.2, 0.55) * 2,
    "contact": (0.5, 0.5),
    "command": (0.7, 0.4, 0.8),
    "error": (0.5, 0.5, 0.8),
}
"""The features in order, with the sizes that the discriminator divides them by.

These are fixed. The references' own spread is some fifty times too small to serve.
"""
NUM_FEATURES = sum(map(len, FEATURE_SCALES.values()))


def dynamics_features(
    *,
    heading: Tensor,
    com_velocity: Tensor,
    yaw_rate: Tensor,
    momentum: Tensor,
    momentum_rate: Tensor,
    foot_force: Tensor,
    weight: Tensor | float,
    command: Tensor,
) -> Tensor:
    """The 22 features (features x samples), in the heading frame.

    Vectors (3 x samples) come in the floor's frame: m/s, then centroidal angular momentum in N m s
    and its rate in N m, and `foot_force` (2 x 3 x samples, left first) in N, as is `weight`.
    `heading` is the yaw's cosine and sine. `command` is forward m/s, left m/s and yaw rad/s.
    """
    vectors = torch.stack([com_velocity, momentum, momentum_rate, *(foot_force / weight)])
    velocity, spin, spin_rate, left, right = turned = into_heading(vectors, heading)
    contact = (turned[3:, 2] > CONTACT_SHARE).to(turned.dtype)
    error = command - torch.cat([velocity[:2], yaw_rate[None]])
    return torch.cat([velocity, spin, spin_rate[:2], left, right, contact, command, error])
