"""What a prior compares between references and rollouts. Every file here may declare features."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from adp_training.snapshot import Snapshot

Feature = Callable[[Snapshot], Tensor]

_MOTION, _TASK = ("com_velocity", "momentum", "momentum_rate"), ("command", "error")
DYNAMICS = (*_MOTION, "foot_force", "contact", *_TASK)
"""The paper's 22 numbers."""
KINEMATICS = ("joint_angles", "joint_speeds", "pelvis_pose", "pelvis_twist", "feet", *_TASK)
"""AMP's, conditioned on the command in the same way."""
STANDING_HEIGHT = 0.75
"""m, of the pelvis. It only brings heights near zero, for references and rollouts alike."""
_LARGEST = 10.0
"""A bound on scaled features, whose forces spike in a crash."""

FEATURES: dict[str, tuple[Feature, Sequence[float]]] = {}


def feature(*scales: float) -> Callable[[Feature], Feature]:
    """Declare a function that gives components x samples, with a size to divide each by.

    The sizes are fixed. The references' own spread is some fifty times too small to serve.
    """

    def declare(function: Feature) -> Feature:
        FEATURES[function.__name__] = function, scales
        return function

    return declare


class Features:
    """The named features end to end, scaled."""

    def __init__(self, names: Sequence[str]) -> None:
        self._functions = [FEATURES[name][0] for name in names]
        self.scales = torch.tensor([[size] for name in names for size in FEATURES[name][1]])

    def __call__(self, snapshot: Snapshot) -> Tensor:
        """Features x samples."""
        values = torch.cat([function(snapshot) for function in self._functions])
        return values.div_(self.scales).clamp_(-_LARGEST, _LARGEST)


def import_features() -> None:
    for found in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{found.name}")


import_features()
