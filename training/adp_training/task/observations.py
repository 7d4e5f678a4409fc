"""What the actor and the critic can observe. The recipe's `task` section chooses among them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from adp_core.build import Build
from adp_core.errors import AdpError
from adp_training.frames import column
from adp_training.symmetry import (
    ANGULAR,
    COMMAND,
    SCALAR,
    VECTOR,
    Mirror,
    driven_joints,
    driven_names,
    signs,
)


@dataclass(frozen=True)
class Readings:
    """What the robot can sense, in SI units. Components come first and environments last."""

    build: Build
    pose: Tensor
    """The build's standing pose, as a column."""
    driven: Callable[[Tensor], Tensor]
    """Picks the joints that the policy drives from values for all joints."""
    gyro: Tensor
    projected_gravity: Tensor
    """Gravity's direction. Like the gyro, it is in the pelvis frame."""
    joint_pos: Tensor
    joint_vel: Tensor
    command: Tensor


@dataclass(frozen=True)
class ObservationTerm:
    scale: float
    """The factor that brings its values to a size near 1."""
    mirror: Mirror | Callable[[Build], Mirror]
    """How it is reflected from left to right, which also gives its size."""
    function: Callable[[Any], Tensor]
    traced: bool = False
    """Whether the actor keeps running averages of it: of the legs only, if it is by joint."""


_Term, _FEET, _FOOT_VECTORS = ObservationTerm, SCALAR.pair(), VECTOR.pair()
_UP = column([0, 0, 1])
ACTOR = {
    "gyro": _Term(0.4, ANGULAR, lambda s: s.gyro, traced=True),
    "projected_gravity": _Term(2.0, VECTOR, lambda s: s.projected_gravity + _UP, traced=True),
    "joint_pos": _Term(1.5, driven_joints, lambda s: s.driven(s.joint_pos - s.pose), traced=True),
    "joint_vel": _Term(0.12, driven_joints, lambda s: s.driven(s.joint_vel), traced=True),
    "command": _Term(1.0, COMMAND, lambda s: s.command),
    # 1 from the smallest command that is worth a step, 1/20 m/s.
    "moving": _Term(1.0, SCALAR, lambda s: (s.command.abs().sum(0) * 20).clamp(max=1)),
    # The network is exactly symmetric. This lets it choose a foot when it stands squarely.
    "handedness": _Term(0.2, signs(-1), lambda s: torch.ones_like(s.command[:1])),
}
"""Functions of `Readings`. They become part of the policy file."""
CRITIC = {
    "com_vel": _Term(0.7, VECTOR, lambda m: m.in_heading(m.table.com_vel)),
    "momentum": _Term(0.3, ANGULAR, lambda m: m.in_heading(m.table.momentum)),
    "torso_up": _Term(2.0, VECTOR, lambda m: m.in_heading(m.table.torso_up)),
    "push_force": _Term(0.003, VECTOR, lambda m: m.in_heading(m.table.push_force)),
    "foot_force": _Term(0.003, _FOOT_VECTORS, lambda m: m.in_heading(m.table.foot_force)),
    "foot_vel": _Term(0.4, _FOOT_VECTORS, lambda m: m.in_heading(m.table.foot_vel)),
    "feet": _Term(2.0, _FOOT_VECTORS, lambda m: m.in_heading(m.table.foot_pos - m.table.com_pos)),
    "projected_gravity": _Term(2.0, VECTOR, lambda m: m.projected_gravity),
    "mean_error": _Term(2.0, COMMAND, lambda m: m.mean_error),
    "sole_height": _Term(8.0, _FEET, lambda m: m.table.sole_height),
    "air_time": _Term(3.0, _FEET, lambda m: m.air_time),
    "peak_lift": _Term(8.0, _FEET, lambda m: m.peak_lift),
    "mean_power": _Term(0.001, SCALAR, lambda m: m.mean_power),
    "friction": _Term(1.5, SCALAR, lambda m: m.table.friction),
    "delay": _Term(0.25, SCALAR, lambda m: m.table.delay),
    "push_nearness": _Term(1.0, SCALAR, lambda m: m.pushes.nearness),
    "force_left": _Term(5.0, SCALAR, lambda m: m.pushes.force_left),
    "push_torque": _Term(0.02, ANGULAR, lambda m: m.in_heading(m.table.push_torque)),
}
"""Functions of `Motion`: what the critic sees beside the actor's inputs, without noise."""


class ObservationGroup:
    """The `declared` terms that are `chosen`, scaled and laid end to end in order."""

    def __init__(
        self, declared: Mapping[str, ObservationTerm], chosen: Mapping[str, bool], build: Build
    ) -> None:
        self._terms, self.mirror, scales = [], signs(), list[float]()
        self.traced: list[int] = []
        """The components of which the actor keeps running averages."""
        self.names: list[str] = []
        """Of each component. They are the same for every build that has it."""
        for name, term in ((name, term) for name, term in declared.items() if chosen.get(name)):
            mirror = term.mirror(build) if callable(term.mirror) else term.mirror
            kept = build.legs if term.mirror is driven_joints else slice(None)
            if term.traced:
                self.traced += range(len(scales), len(scales) + len(mirror))[kept]
            parts = driven_names(build) if term.mirror is driven_joints else range(len(mirror))
            self.names += [f"{name} {part}" for part in parts]
            self._terms.append((name, term.function, len(mirror)))
            self.mirror += mirror
            scales += [term.scale] * len(mirror)
        self._scales = column(scales)

    def __call__(self, source: object) -> Tensor:
        """Components x environments."""
        parts = []
        for name, function, size in self._terms:
            values = function(source)
            parts.append(values.flatten(0, -2) if values.dim() > 1 else values[None])
            if (given := parts[-1].shape[0]) != size:
                raise AdpError(f"observation '{name}' has {given} components, its mirror {size}")
        return torch.cat(parts).mul_(self._scales)
