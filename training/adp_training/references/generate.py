"""Solves strides over the whole command range and keeps their dynamics features."""

import functools
import itertools

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from adp_core.g1 import CONTROL_PERIOD, GRAVITY, Array
from adp_training.config import Commands
from adp_training.features import dynamics_features
from adp_training.references.body import standing_body
from adp_training.references.store import ReferenceSet
from adp_training.references.stride import Stride, StrideSolver, gait_for

_GRID_SPACING = (0.2, 0.25, 0.5)
"""Forward m/s, left m/s and yaw rad/s, at most."""


def command_grid(commands: Commands) -> Array:
    """Commands (n x 3) that span the ranges, with standing and the pure motions among them."""
    axes = [
        np.unique([value for end in ends for value in _from_zero(end, spacing)])
        for ends, spacing in zip(commands.ranges, _GRID_SPACING, strict=True)
    ]
    return np.array(list(itertools.product(*axes)))


def _from_zero(end: float, spacing: float) -> Array:
    return np.linspace(0, end, 1 + int(np.ceil(abs(end) / spacing - 1e-9)))


def stride_features(stride: Stride, mass: float) -> Tensor:
    """Features x knots. As in a rollout, a force goes with the state that it led to."""
    yaw = torch.tensor(stride.yaw[1:])
    return dynamics_features(
        heading=torch.stack([yaw.cos(), yaw.sin()]),
        com_velocity=torch.tensor(stride.velocity[:, 1:]),
        yaw_rate=torch.tensor(stride.yaw_rate[1:]),
        momentum=torch.tensor(stride.momentum[:, 1:]),
        momentum_rate=torch.tensor(np.diff(stride.momentum) / CONTROL_PERIOD),
        foot_force=torch.tensor(stride.force),
        weight=mass * GRAVITY,
        command=torch.tensor(stride.command)[:, None].expand(3, len(yaw)),
    )


def generate_references(commands: Commands) -> ReferenceSet:
    body, grid = standing_body(), command_grid(commands)
    solver = functools.cache(functools.partial(StrideSolver, body))
    clips = [
        stride_features(solver(*gait_for(command)).solve(command), body.mass).T.numpy()
        for command in tqdm(grid, desc="references", unit="stride", disable=None)
    ]
    return ReferenceSet(
        commands=grid.astype(np.float32),
        lengths=np.array([len(clip) for clip in clips]),
        features=np.concatenate(clips).astype(np.float32),
    )
