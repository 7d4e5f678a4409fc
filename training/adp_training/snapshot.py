"""Robots at one moment, as references, training and MuJoCo all describe them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, get_type_hints

import torch
from torch import Tensor

from adp_core.g1 import NUM_JOINTS
from adp_training.frames import heading_of, into_heading, up_of


@dataclass
class Snapshot:
    """Each field has its annotated shape, then the number of samples.

    Units are SI. Vectors are in the floor's frame unless noted, and feet come left first.
    """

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
    base_spin: Annotated[Tensor, 3]
    """In the pelvis frame."""
    joint_pos: Annotated[Tensor, NUM_JOINTS]
    joint_vel: Annotated[Tensor, NUM_JOINTS]
    foot_pos: Annotated[Tensor, 2, 3]
    """Of each foot link's origin."""

    @classmethod
    def from_rows(cls, rows: Tensor) -> "Snapshot":
        """`rows` holds the fields in order, flattened (components x samples)."""
        parts = rows.split([shape.numel() for shape in _SHAPES])
        return cls(*(part.unflatten(0, shape) for part, shape in zip(parts, _SHAPES, strict=True)))

    def rows(self) -> Tensor:
        return torch.cat([getattr(self, field.name).flatten(0, -2) for field in fields(self)])

    @cached_property
    def heading(self) -> Tensor:
        """Cosine and sine of the pelvis's yaw."""
        return heading_of(self.base_quat)

    @cached_property
    def up(self) -> Tensor:
        """The floor's normal in the pelvis frame."""
        return up_of(self.base_quat)

    @cached_property
    def turned(self) -> Tensor:
        """In the heading frame: `com_vel`, `momentum`, `momentum_rate` and each foot's load."""
        vectors = [self.com_vel, self.momentum, self.momentum_rate, *self.foot_load]
        return into_heading(torch.stack(vectors), self.heading)

    @cached_property
    def error(self) -> Tensor:
        """The command less the planar velocity of the centre of mass and the pelvis's yaw rate."""
        yaw_rate = (self.up * self.base_spin).sum(0, keepdim=True)
        return self.command - torch.cat([self.turned[0, :2], yaw_rate])


_SHAPES = [
    torch.Size(hint.__metadata__) for hint in get_type_hints(Snapshot, include_extras=True).values()
]
SNAPSHOT_SIZE = sum(shape.numel() for shape in _SHAPES)
