"""What the actor and the critic can observe. The recipe's `task` section chooses among them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from adp_core.build import Build
from adp_core.errors import AdpError
from adp_training.frames import column
from adp_training.symmetry import ANGULAR, COMMAND, SCALAR, VECTOR, Mirror, driven_joints, signs


@dataclass(frozen=True)
class Readings:
    """What the robot can sense, in SI units. Components come first and environments last."""

    build: Build
    pose: Tensor
    """The build's standing pose, as a column."""
    driven: Tensor
    """Indices of the joints that the policy drives."""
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


ACTOR: dict[str, ObservationTerm] = {}
"""Functions of `Readings`. They become part of the policy file."""


def observation(scale: float, mirror: Any, traced: bool = False) -> Callable[[Any], None]:
    """Declare a function as an observation of the actor. See `ObservationTerm`."""
    return lambda f: ACTOR.update({f.__name__: ObservationTerm(scale, mirror, f, traced)})


@observation(scale=0.4, mirror=ANGULAR, traced=True)
def gyro(s: Readings) -> Tensor:
    return s.gyro


@observation(scale=2.0, mirror=VECTOR, traced=True)
def projected_gravity(s: Readings) -> Tensor:
    """Zero when upright."""
    return torch.cat([s.projected_gravity[:2], s.projected_gravity[2:] + 1])


@observation(scale=1.5, mirror=driven_joints, traced=True)
def joint_pos(s: Readings) -> Tensor:
    return (s.joint_pos - s.pose).index_select(0, s.driven)


@observation(scale=0.12, mirror=driven_joints, traced=True)
def joint_vel(s: Readings) -> Tensor:
    return s.joint_vel.index_select(0, s.driven)


@observation(scale=1.0, mirror=COMMAND)
def command(s: Readings) -> Tensor:
    return s.command


@observation(scale=1.0, mirror=SCALAR)
def moving(s: Readings) -> Tensor:
    """0 at a zero command, and 1 from the smallest one that is worth a step, 1/20 m/s."""
    return (s.command.abs().sum(0) * 20).clamp(max=1)


@observation(scale=0.2, mirror=signs(-1))
def handedness(s: Readings) -> Tensor:
    """The network is exactly symmetric. This lets it choose a foot when it stands squarely."""
    return torch.ones_like(s.command[:1])


_Term, _FEET, _FOOT_VECTORS = ObservationTerm, SCALAR.pair(), VECTOR.pair()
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
}
"""Functions of `Motion`: what the critic sees beside the actor's inputs, without noise."""


class ObservationGroup:
    """The terms that are `chosen` among the `declared` ones, scaled and laid end to end."""

    def __init__(
        self, declared: Mapping[str, ObservationTerm], chosen: Mapping[str, bool], build: Build
    ) -> None:
        self._terms, self.mirror, scales = [], signs(), list[float]()
        self.traced: list[int] = []
        """The components of which the actor keeps running averages."""
        for name, term in ((name, declared[name]) for name, used in chosen.items() if used):
            mirror = term.mirror(build) if callable(term.mirror) else term.mirror
            components = range(len(scales), len(scales) + len(mirror))
            if term.traced:
                self.traced += (
                    components[build.legs] if term.mirror is driven_joints else components
                )
            self._terms.append((name, term.function, len(mirror)))
            self.mirror += mirror
            scales += [term.scale] * len(mirror)
        self._scales = column(scales)

    def __call__(self, source: object) -> Tensor:
        """Components x environments."""
        parts = []
        for name, function, size in self._terms:
            parts.append(torch.atleast_2d(function(source)).flatten(0, -2))
            if (given := parts[-1].shape[0]) != size:
                raise AdpError(f"observation '{name}' has {given} components, its mirror {size}")
        return torch.cat(parts) * self._scales
