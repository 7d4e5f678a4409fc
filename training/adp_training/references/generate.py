"""Solves strides over the whole command range."""

import itertools

import numpy as np
from tqdm import tqdm

from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD, GRAVITY, Array
from adp_training.config import Commands
from adp_training.references.body import RigidBody
from adp_training.references.solving import solve_strides
from adp_training.references.store import ReferenceSet
from adp_training.references.stride import Stride
from adp_training.snapshot import Snapshot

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


def stride_snapshot(build: Build, stride: Stride, poses: dict[str, Array], mass: float) -> Snapshot:
    """A sample for each knot. As in a rollout, a force goes with the state that it led to."""
    return Snapshot.of(
        build,
        command=np.repeat(stride.command[:, None], stride.force.shape[2], axis=1),
        com_vel=stride.velocity[:, 1:],
        momentum=stride.momentum[:, 1:],
        momentum_rate=np.diff(stride.momentum) / CONTROL_PERIOD,
        foot_load=stride.force / (mass * GRAVITY),
        base_vel=np.diff(poses["base_pos"]) / CONTROL_PERIOD,
        base_ang_vel=stride.ang_vel[:, 1:],
        joint_vel=np.diff(poses["joint_pos"]) / CONTROL_PERIOD,
        **{name: values[..., 1:] for name, values in poses.items()},
    )


def generate_references(commands: Commands, build: Build, workers: int = 0) -> ReferenceSet:
    """Solved by `workers` processes, where 0 takes every core."""
    grid, mass = command_grid(commands), RigidBody(build).mass
    solving = solve_strides(grid, build, workers)
    solved = sorted(tqdm(solving, "strides", len(grid), disable=None), key=lambda one: one[0])
    clips = [stride_snapshot(build, stride, poses, mass).rows().T for _, stride, poses in solved]
    return ReferenceSet(build, np.array(list(map(len, clips))), np.concatenate(clips), True)
