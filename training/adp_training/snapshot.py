"""Robots at one moment, as references, training and MuJoCo all describe them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, get_type_hints

import torch
from torch import Tensor

from adp_core.build import Build
from adp_core.slots import NUM_SLOTS
from adp_training.frames import heading_of, into_heading, up_of

CONTACT_SHARE = 0.05
"""A foot is in contact when it carries more than this share of the robot's weight."""


@dataclass
class Snapshot:
    """Each tensor has its annotated shape, then the number of samples.

    Units are SI. Vectors are in the floor's frame unless noted, and feet come left first. Joints
    are in their motor slots, with zeros in those that the build lacks.
    """

    build: Build
    command: Annotated[Tensor, 3]
    """Forward m/s, left m/s and yaw rad/s."""
    com_vel: Annotated[Tensor, 3]
    momentum: Annotated[Tensor, 3]
    """Angular, about the centre of mass."""
    momentum_rate: Annotated[Tensor, 3]
    """The mean over the last control period."""
    foot_load: Annotated[Tensor, 2, 3]
    """The floor's mean force on each foot over that period, in body weights."""
    base_pos: Annotated[Tensor, 3]
    base_quat: Annotated[Tensor, 4]
    """w x y z."""
    base_vel: Annotated[Tensor, 3]
    base_ang_vel: Annotated[Tensor, 3]
    """In the pelvis frame."""
    joint_pos: Annotated[Tensor, NUM_SLOTS]
    joint_vel: Annotated[Tensor, NUM_SLOTS]
    foot_pos: Annotated[Tensor, 2, 3]
    """Of each foot link's origin."""

    @classmethod
    def of(cls, build: Build, **values: Any) -> "Snapshot":
        """Picks its fields from `values`: arrays or tensors that have the build's own joints."""
        fields = {name: torch.as_tensor(values[name], dtype=torch.float32) for name in _SHAPES}
        for name in ("joint_pos", "joint_vel") if len(build.joints) < NUM_SLOTS else ():
            spread = torch.zeros(NUM_SLOTS, fields[name].shape[1])
            fields[name] = spread.index_copy_(0, torch.from_numpy(build.slots), fields[name])
        return cls(build, **fields)

    @classmethod
    def from_rows(cls, build: Build, rows: Tensor) -> "Snapshot":
        """`rows` holds the tensors in order, flattened (components x samples)."""
        parts = rows.split([shape.numel() for shape in _SHAPES.values()])
        return cls(build, *map(torch.unflatten, parts, [0] * len(parts), _SHAPES.values()))

    def rows(self) -> Tensor:
        return torch.cat([getattr(self, name).flatten(0, -2) for name in _SHAPES])

    @cached_property
    def heading(self) -> Tensor:
        """The rotation into the pelvis's heading frame."""
        return heading_of(self.base_quat)

    @cached_property
    def up(self) -> Tensor:
        """The floor's normal in the pelvis frame."""
        return up_of(self.base_quat)

    def in_heading(self, vectors: Tensor) -> Tensor:
        """Turn `vectors` (..., 3, samples) from the floor's frame into the heading frame."""
        return into_heading(vectors, self.heading)

    @cached_property
    def error(self) -> Tensor:
        """The command less the planar velocity of the centre of mass and the pelvis's yaw rate."""
        yaw_rate = (self.up * self.base_ang_vel).sum(0, keepdim=True)
        return self.command - torch.cat([self.in_heading(self.com_vel)[:2], yaw_rate])


_HINTS = get_type_hints(Snapshot, include_extras=True)
_SHAPES = {name: torch.Size(hint.__metadata__) for name, hint in _HINTS.items() if name != "build"}
SNAPSHOT_SIZE = sum(shape.numel() for shape in _SHAPES.values())
