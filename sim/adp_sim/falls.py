"""The test for a fall, for the simulator, the analysis of logs and training alike."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class FallLimits:
    """The defaults are the benchmark's.

    The methods take floats, NumPy arrays or torch tensors, and return booleans of the same kind.
    """

    height: float = 0.30
    """m, of the pelvis above the floor."""
    tilt: float = 0.8
    """The horizontal part of the unit gravity vector in the pelvis frame."""

    def too_low(self, height: Any) -> Any:
        """A height that is not a number is too low: its simulation has diverged."""
        return (height < self.height) | (height != height)

    def too_tilted(self, up_z: Any) -> Any:
        """`up_z` is the cosine of the pelvis's tilt."""
        return up_z < math.sqrt(1 - self.tilt**2)

    def fallen(self, height: Any, up_z: Any, contact: Any) -> Any:
        """`contact` is whether anything but a foot touches the floor."""
        return self.too_low(height) | self.too_tilted(up_z) | contact


FALL = FallLimits()
