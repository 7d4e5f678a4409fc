"""The table through which the task and an engine talk: one column for each environment."""

import math
from typing import Annotated, get_type_hints

import torch
from torch import Tensor

from adp_core.g1 import NUM_JOINTS
from adp_sim.model import SOLE_GEOMS

NUM_BODIES = NUM_JOINTS + 1
NUM_TARGETS = 3
"""Targets remembered, so a command can be up to two control steps late."""
ABSURD = 1e6
"""An environment has blown up when the magnitudes of its results add up to this."""
_WIDEST_VECTOR = 16


class Table:
    """Named views of one tensor. Each has its annotated shape, then the number of environments.

    Units are SI. Vectors are in the floor's frame, where the floor is z = 0, unless noted; a slope
    is a tilted `gravity`. Feet come left first. Body 0 is the pelvis; joint j carries body j + 1.
    """

    # State
    base_pos: Annotated[Tensor, 3]
    base_quat: Annotated[Tensor, 4]
    """w x y z."""
    base_vel: Annotated[Tensor, 3]
    base_spin: Annotated[Tensor, 3]
    """In the pelvis frame."""
    joint_pos: Annotated[Tensor, NUM_JOINTS]
    joint_vel: Annotated[Tensor, NUM_JOINTS]
    sole_impulse: Annotated[Tensor, 2, len(SOLE_GEOMS[0]), 3]
    """The contact solver's first guess."""

    # Outputs, as they were when the last physics step began
    com_pos: Annotated[Tensor, 3]
    com_vel: Annotated[Tensor, 3]
    momentum: Annotated[Tensor, 3]
    """Angular, about the centre of mass."""
    torso_up: Annotated[Tensor, 3]
    foot_pos: Annotated[Tensor, 2, 3]
    foot_vel: Annotated[Tensor, 2, 3]
    foot_up: Annotated[Tensor, 2, 3]
    sole_height: Annotated[Tensor, 2]
    """Of each foot's lowest point."""
    body_height: Annotated[Tensor, ()]
    """Of the lowest point of anything but a foot."""

    # Outputs, over the control step
    foot_force: Annotated[Tensor, 2, 3]
    """The floor's mean force on each foot."""
    torque: Annotated[Tensor, NUM_JOINTS]
    """The motors' mean torque."""
    power: Annotated[Tensor, ()]
    """The mean of the motors' summed positive mechanical power."""
    self_overlap: Annotated[Tensor, ()]
    """The deepest overlap of two of the robot's capsules, or 0."""
    blown: Annotated[Tensor, ()]
    """1 where the simulation blew up. State and outputs are then zeros, and it must be reset."""

    # Inputs
    targets: Annotated[Tensor, NUM_TARGETS, NUM_JOINTS]
    """Newest first."""
    push_force: Annotated[Tensor, 3]
    """On the torso's centre of mass."""

    # Parameters
    mass: Annotated[Tensor, NUM_BODIES]
    centre: Annotated[Tensor, NUM_BODIES, 3]
    """Of mass, in each body's frame."""
    stiffness: Annotated[Tensor, NUM_JOINTS]
    damping: Annotated[Tensor, NUM_JOINTS]
    armature: Annotated[Tensor, NUM_JOINTS]
    driving_torque: Annotated[Tensor, NUM_JOINTS]
    braking_torque: Annotated[Tensor, NUM_JOINTS]
    corner_speed: Annotated[Tensor, NUM_JOINTS]
    no_load_speed: Annotated[Tensor, NUM_JOINTS]
    dry_friction: Annotated[Tensor, NUM_JOINTS]
    viscous_friction: Annotated[Tensor, NUM_JOINTS]
    gravity: Annotated[Tensor, 3]
    friction: Annotated[Tensor, ()]
    softness: Annotated[Tensor, ()]
    """The share of its speed that a sole keeps in each step into the floor. MuJoCo has its own."""
    delay: Annotated[Tensor, ()]
    """Of targets, in physics steps."""

    def __init__(self, count: int, dtype: torch.dtype = torch.float32) -> None:
        self.count = count
        # Whole vectors, and an odd number of them, or all rows would share a few cache sets.
        stride = (math.ceil(count / _WIDEST_VECTOR) | 1) * _WIDEST_VECTOR
        self.data = torch.zeros(NUM_ROWS, stride, dtype=dtype)
        for name, shape in _SHAPES.items():
            rows = self.data[FIRST_ROW[name] : FIRST_ROW[name] + math.prod(shape), :count]
            setattr(self, name, rows.view(*shape, count))
        self.results = self.data[:RESULT_ROWS, :count]
        """State and outputs together."""


_SHAPES = {
    name: tuple(size for size in hint.__metadata__ if size)
    for name, hint in get_type_hints(Table, include_extras=True).items()
}
_SIZES = [math.prod(shape) for shape in _SHAPES.values()]
FIRST_ROW = {name: sum(_SIZES[:i]) for i, name in enumerate(_SHAPES)}
NUM_ROWS = sum(_SIZES)
STATE_ROWS = FIRST_ROW["com_pos"]
RESULT_ROWS = FIRST_ROW["targets"]
